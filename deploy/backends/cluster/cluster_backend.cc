#include "deploy/backends/cluster/cluster_backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "deploy/backends/cluster/steward_client.h"
#include "deploy/job/admission.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/launch_context.h"
#include "deploy/job/path_checks.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

constexpr int kMostAttempts = 4;
// The default of --give-up-after. Kubernetes waits up to ten minutes before it replaces a pod, and
// YARN takes as long to miss a silent node. Then the new process has to start.
constexpr Duration kLongestRestart = 15min;

// What a command with --detach says.
Outcome detached(const std::string& job) {
  return {
      Status::kDone,
      fmt::format("Job {} is running. The same command without --detach attaches to it.\n", job)};
}

// More than the steward gives the leader to commit.
constexpr Duration kStopLimit = 40s;

// A launcher that follows one running submission: it shows the events, takes requests to stop, and
// clears up after the end.
class AttachedJob {
 public:
  enum class As { kSubmitter, kObserver };

  // `library` is sent if the steward asks for it.
  AttachedJob(As role, LaunchContext& context, Scheduler& scheduler, const SubmissionRecord& record,
              const std::string& library)
      : role_(role),
        context_(context),
        scheduler_(scheduler),
        record_(record),
        steward_(scheduler, record, client_options(library)),
        stops_(context, steward_.loop(), [this](Outcome why) {
          stop_request_ = std::move(why);
          steward_.wake();
        }) {}

  Outcome run() { return role_ == As::kSubmitter ? as_submitter() : as_observer(); }

  // After that: the job was done before this submission, which has had nothing to run.
  bool was_done_already() const { return is_done() && !steward_.is_admitted(); }
  // And for an observer: it is done, but perhaps with input that has changed since.
  bool ended_before_input_check() const { return is_done() && !steward_.answer(input_check_); }

 private:
  Outcome as_submitter() {
    steward_.await([this] { return stop_request_ || may_detach(); });
    if (steward_.outcome()) return conclude();
    if (const auto stop_request = std::exchange(stop_request_, std::nullopt))
      return withdraw(*stop_request);
    if (!steward_.timed_out_problem())
      return may_detach() ? detached(record_.job) : without_outcome();
    Outcome why = steward_.why_no_answer();
    why.message = fmt::format("the job has not started in {} s (--start-timeout): {}",
                              to_seconds(request_.target.start_timeout), why.message);
    return withdraw(why);
  }

  Outcome as_observer() {
    input_check_ = steward_.send({StewardRequest::kCheckInput});
    const auto check = [this] { return steward_.answer(input_check_).value_or(Outcome()); };
    const auto is_refused = [&] { return check().status == Status::kBadInput; };
    steward_.await([&] { return stop_request_ || is_refused() || may_detach(); });
    if (steward_.outcome()) {
      const Outcome outcome = conclude();
      return is_refused() ? check() : outcome;
    }
    if (is_refused()) return check();
    if (stop_request_) return {stop_request_->status, stop_request_->message + "; the job goes on"};
    if (may_detach()) return detached(record_.job);
    if (!steward_.timed_out_problem()) return without_outcome();
    Outcome outcome = steward_.why_no_answer();
    outcome.message +=
        fmt::format("; the job is left waiting, and `bsp-run cancel {}` ends it", record_.job);
    return outcome;
  }

  // Ends a submission of this launcher's own, and leaves its job resumable.
  Outcome withdraw(const Outcome& why) {
    const bool has_timed_out = steward_.timed_out_problem().has_value();
    const bool has_no_state = record_.is_first && steward_.has_timed_out_before_planning();
    steward_.ignore_start_problems();
    if (steward_.is_admitted()) {
      steward_.send({StewardRequest::kStop, static_cast<uint32_t>(why.status), why.message});
      steward_.await([this] { return stop_request_.has_value(); }, kStopLimit);
    }
    const auto& outcome = steward_.outcome();
    if (outcome && (!has_timed_out || outcome->status == Status::kDone)) return conclude();
    // Processes that have not started would otherwise wait for ever.
    scheduler_.remove(record_.job, record_.id);
    if (outcome ? !steward_.has_state() : has_no_state) forget_job(scheduler_, record_);
    return has_timed_out ? why : with_resume_advice(why);
  }

  Outcome conclude() {
    Outcome outcome = steward_.outcome().value_or(Outcome());
    const bool is_over = outcome.is_final();
    // A command that came at once would otherwise find the job running.
    steward_.await_end();
    try {
      if (is_over) {
        forget_job(scheduler_, record_, outcome);
        forget_old_successes(scheduler_);
        forget_old_jobs(/*ensemble_in_use=*/"", context_.client.warning);
      } else {
        context_.client.notice("the logs stay: " + scheduler_.log_advice(record_.job));
      }
    } catch (const Error& error) {
      context_.client.notice(fmt::format("the job's resources stay: {}", error.what()));
    }
    return !is_over && steward_.is_admitted() ? with_resume_advice(std::move(outcome)) : outcome;
  }

  Outcome without_outcome() {
    Outcome outcome = steward_.why_no_answer();
    try {
      // Masters and workers would wait in vain to be admitted.
      const auto status = steward_.is_admitted() ? std::nullopt : scheduler_.find(record_.job);
      if (status && status->state == SubmissionStatus::State::kFailed)
        scheduler_.remove(record_.job, record_.id);
    } catch (const Error& error) {
      context_.client.notice(error.what());
    }
    outcome.message += "; the same command takes the job up again";
    return outcome;
  }

  bool is_done() const {
    const auto& outcome = steward_.outcome();
    return outcome && outcome->status == Status::kDone;
  }

  // Until the job is admitted, its steward may yet ask for the plugin.
  bool may_detach() const { return request_.target.detach && steward_.is_admitted(); }

  StewardClient::Options client_options(const std::string& library) {
    const auto heard = [this](const coord::Event& event, std::string_view line) {
      const auto* admitted = event.as<event::Admitted>();
      if (admitted != nullptr && admitted->resumes && role_ == As::kSubmitter) {
        context_.client.notice(
            fmt::format("{} job {}", *admitted->resumes ? "resuming" : "starting", record_.job));
      }
      if (!event.is<event::Waiting, event::Wanting, event::Answer>())
        context_.forward_event(event, line);
    };
    return {request_.target.start_timeout, library, heard, context_.client.notice};
  }

  const As role_;
  LaunchContext& context_;
  const JobRequest& request_ = context_.request;
  Scheduler& scheduler_;
  const SubmissionRecord& record_;
  StewardClient steward_;
  std::string input_check_;
  std::optional<Outcome> stop_request_;
  LaunchContext::StopListener stops_;
};

// Decides between a new submission and one that is there already.
class ClusterLaunch {
 public:
  ClusterLaunch(LaunchContext& context, SubmissionDraft draft, Scheduler& scheduler)
      : context_(context), draft_(std::move(draft)), scheduler_(scheduler) {}

  Outcome run() {
    context_.set_planned(job(), /*logs=*/"");
    draft_.record.settings = scheduler_.settings();
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      const auto status = scheduler_.find(job());
      const bool is_running = status && status->state == SubmissionStatus::State::kRunning;
      if (status && !is_running) clear_away(*status);
      // Whether a new submission starts or resumes the job, only its steward can tell.
      const auto old = is_running ? SubmissionRecord::parse(status->record) : SubmissionRecord();
      const Action action = decide(job(), is_running ? RunState::kSupervised : RunState::kOver,
                                   difference_from(old), request_.fresh);
      const auto outcome = action == Action::kAttach ? attach(old) : submit();
      if (outcome) return *outcome;
    }
    return {Status::kUnavailable, fmt::format("other commands keep submitting job {}", job())};
  }

 private:
  const std::string& job() const { return draft_.record.job; }

  std::optional<std::string> difference_from(const SubmissionRecord& old) const {
    const SubmissionRecord& ours = draft_.record;
    if (old.identity != ours.identity) return "another plugin, other options or other input";
    if (old.output != ours.output) return "--output " + old.output;
    if (old.zk != ours.zk) return "--zk " + old.zk;
    return std::nullopt;
  }

  // Only a new steward can tell what the job's state and output mean for this command.
  void clear_away(const SubmissionStatus& ended) {
    const SubmissionRecord old = SubmissionRecord::parse(ended.record);
    if (ended.state == SubmissionStatus::State::kSucceeded && !difference_from(old)) {
      StewardClient steward(scheduler_, old, {});
      steward.await_end();
      earlier_ = steward.outcome();
    }
    scheduler_.remove(job(), old.id);
    if (ended.state == SubmissionStatus::State::kSucceeded && !request_.process.secret_file.empty())
      scheduler_.remove_secret(job());
  }

  // Returns the secret that the job has now.
  std::string settle_secret() {
    const std::string& file = request_.process.secret_file;
    if (!file.empty()) io::Secret::read(file);
    const std::string ours = file.empty() ? io::to_hex(io::random_bytes(io::kKeyBytes))
                                          : io::local_storage().read_all(file).value_or("");
    const std::optional<std::string> earlier = scheduler_.keep_secret(job(), ours);
    draft_.record.is_first = !earlier;
    if (!earlier || earlier == ours || file.empty()) return earlier.value_or(ours);
    refuse(
        "the cluster keeps another secret for job {0}; leave out --secret-file, "
        "or `bsp-run cancel {0}` first",
        job());
  }

  // None if another launcher has been quicker.
  std::optional<Outcome> submit() {
    // A request that the cluster cannot express is refused before anything is made.
    scheduler_.render(submission_of(request_, draft_));
    const std::string secret = settle_secret();
    const SubmissionRecord& record = draft_.record;
    try {
      if (!scheduler_.submit(submission_of(request_, draft_))) return std::nullopt;
    } catch (const Error&) {
      if (record.is_first && !scheduler_.find(job())) scheduler_.remove_secret(job());
      throw;
    }
    // A launcher that was clearing up after the last submission may have taken it away.
    scheduler_.keep_secret(job(), secret);
    record.remember();
    context_.set_admitted();
    context_.client.notice(fmt::format("submitted job {} to {}", job(), record.backend));
    if (may_leave_at_once()) return detached(job());

    AttachedJob attached_job = attend(AttachedJob::As::kSubmitter, record);
    const Outcome outcome = attached_job.run();
    return earlier_ && attached_job.was_done_already() ? finished_already(request_, earlier_)
                                                       : outcome;
  }

  // None if the job is done, but only a new submission can tell whether its input has changed.
  std::optional<Outcome> attach(const SubmissionRecord& record) {
    if (!request_.process.secret_file.empty()) settle_secret();
    record.remember();
    context_.set_admitted();
    if (may_leave_at_once()) return detached(job());
    context_.client.notice(fmt::format("attaching to job {}, which is running", job()));

    AttachedJob attached_job = attend(AttachedJob::As::kObserver, record);
    Outcome outcome = attached_job.run();
    if (!attached_job.ended_before_input_check()) return outcome;
    earlier_ = std::move(outcome);
    std::ranges::replace(draft_.arguments, std::string("--fresh=true"),
                         std::string("--fresh=false"));
    return std::nullopt;
  }

  bool may_leave_at_once() const { return request_.target.detach && draft_.library.empty(); }

  AttachedJob attend(AttachedJob::As role, const SubmissionRecord& record) {
    // A local job of the same name keeps its feed.
    if (const JobFolder folder(job());
        folder.has(JobFolder::kCluster) && !folder.has(runtime::kSpecFile)) {
      FeedWriter::clear(folder);
      context_.open_feed(folder);
    }
    return {role, context_, scheduler_, record, draft_.library};
  }

  LaunchContext& context_;
  const JobRequest& request_ = context_.request;
  SubmissionDraft draft_;
  Scheduler& scheduler_;

  std::optional<Outcome> earlier_;  // Of this same job, which has succeeded unwatched.
};

}  // namespace

void ClusterBackend::check(const JobRequest& request) const {
  if (request.process.zk.empty())
    refuse("--on {} needs --zk, a ZooKeeper that the cluster reaches", name);
  if (request.target.detach && (request.metrics || request.settings.trace()))
    refuse("--metrics and --trace are the launcher's work, so they cannot go with --detach");
  if (request.masters == 0) refuse("--masters: a job on a cluster needs one");
}

Outcome ClusterBackend::run(LaunchContext& context) const {
  JobRequest& request = context.request;
  const auto scheduler = make_scheduler(request.target.settings);
  if (std::ranges::count(request.target.arguments, "--give-up-after") == 0)
    request.settings.set_give_up_us(
        std::max(request.settings.give_up_us(), kLongestRestart.count()));
  SubmissionDraft draft = draft_submission(request, context.plugin);
  check_paths(request, context.plugin, draft.record.job, /*input_plan=*/"");
  if (request.target.dry_run)
    return {Status::kDone, scheduler->render(submission_of(request, draft))};
  return ClusterLaunch(context, std::move(draft), *scheduler).run();
}

}  // namespace bsp::deploy
