#include "deploy/backends/cluster/cluster_backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "deploy/backends/cluster/attached_job.h"
#include "deploy/backends/cluster/cluster_commands.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/job/admission.h"
#include "deploy/job/path_checks.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

constexpr int kMostAttempts = 4;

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
      const auto outcome =
          is_running ? attach(SubmissionRecord::parse(status->record)) : submit();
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
    if (const auto differs = difference_from(record)) refuse_running(job(), *differs);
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

  bool may_leave_at_once() const { return request_.placement.detach && draft_.library.empty(); }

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
  if (request.placement.detach && (request.metrics || request.settings.trace()))
    refuse("--metrics and --trace are the launcher's work, so they cannot go with --detach");
  if (request.masters == 0) refuse("--masters: a job on a cluster needs one");
}

Outcome ClusterBackend::run(LaunchContext& context) const {
  JobRequest& request = context.request;
  const auto scheduler = make_scheduler(request.placement.settings);
  if (std::ranges::count(request.placement.arguments, "--give-up-after") == 0) {
    request.settings.set_give_up_us(
        std::max(request.settings.give_up_us(), scheduler->longest_restart().count()));
  }
  SubmissionDraft draft = draft_submission(request, context.plugin);
  check_paths(request, context.plugin, draft.record.job, /*input_plan=*/"");
  if (request.placement.dry_run)
    return {Status::kDone, scheduler->render(submission_of(request, draft))};
  return ClusterLaunch(context, std::move(draft), *scheduler).run();
}

std::unique_ptr<JobControl> ClusterBackend::find(const std::string& job,
                                                 const BackendSettings& settings,
                                                 const Warn&) const {
  return std::make_unique<ClusterJobControl>(*this, settings, job);
}

std::optional<std::vector<JobInfo>> ClusterBackend::list(const BackendSettings& settings) const {
  static constexpr std::array kStates{"running", "done", "failed"};
  std::vector<JobInfo> jobs;
  for (const SubmissionStatus& job : make_scheduler(settings)->list()) {
    const char* state = kStates.at(static_cast<size_t>(job.state));
    jobs.push_back(describe_submission(SubmissionRecord::parse(job.record), {}, state));
  }
  return jobs;
}

}  // namespace bsp::deploy
