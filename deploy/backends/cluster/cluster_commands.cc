// The commands for a job on a cluster.

#include "deploy/backends/cluster/cluster_backend.h"
#include "deploy/backends/cluster/steward_client.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/job/job.h"
#include "deploy/job/job_folder.h"
#include "deploy/job/line_buffer.h"
#include "deploy/job/run_commands.h"
#include "io/net/secret.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr Duration kAnswerLimit = 60s;
constexpr Duration kStatusLimit = 15s;
// For a job that is already known to be waiting.
constexpr Duration kShortStartTimeout = 3s;
constexpr int kForgottenAtOnce = 4;

bool never() { return false; }

// Commands for a job on a cluster, which its steward carries out.
class ClusterJobControl final : public JobControl {
 public:
  // Throws Error if neither the cluster nor this machine knows of the job.
  ClusterJobControl(const ClusterBackend& backend, const BackendSettings& settings,
                    const std::string& job)
      : backend_(backend), scheduler_(backend.make_scheduler(settings)) {
    const auto remembered = SubmissionRecord::recall(job);
    if (const auto status = scheduler_->find(job)) {
      record_ = SubmissionRecord::parse(status->record);
      state_ = status->state;
    } else if (remembered && remembered->backend == backend.name) {
      record_ = *remembered;
    } else {
      refuse("there is no job {0} on {1}; `bsp-run status --on {1}` lists them", job, backend.name);
    }
  }

  JobInfo status() override {
    watch::JobView view;
    const std::string state = ask_state(view);
    return describe_submission(record_, std::move(view), state);
  }

  void scale(uint32_t workers) override {
    ask({StewardRequest::kScale, workers}, kAnswerLimit);
    scheduler_->resize(record_.job, record_.id, workers);
  }

  uint64_t checkpoint(const std::string& folder) override {
    return std::stoull(ask({StewardRequest::kCheckpoint, 0, folder}, /*limit=*/std::nullopt));
  }

  std::optional<std::string> cancel() override {
    std::optional<Outcome> outcome;
    bool has_state = true;
    if (state_) {
      StewardClient steward(*scheduler_, record_, {.start_timeout = kShortStartTimeout});
      if (is_running()) steward.send({StewardRequest::kCancel});
      steward.await(never, kAnswerLimit);
      if (steward.timed_out_problem() && steward.is_admitted()) {
        steward.ignore_start_problems();
        steward.await(never, kAnswerLimit);
      }
      outcome = steward.outcome();
      // What has kept the job from starting would keep a steward from discarding it, too.
      const bool has_never_run =
          record_.is_first && steward.has_timed_out_before_planning() && steward.has_seen_all();
      has_state = steward.has_state() && !has_never_run;
      // A launcher that is attached must have its chance to read the outcome.
      if (outcome) steward.await_end();
    }
    const bool is_done =
        outcome ? outcome->status == Status::kDone : state_ == SubmissionStatus::State::kSucceeded;
    if (has_state && !is_done) {
      discard_state();
    } else {
      forget_job(*scheduler_, record_, outcome);
    }
    return is_done ? std::optional<std::string>("done") : std::nullopt;
  }

  proto::StoreAnswer call_store(const proto::StoreRequest& request) override {
    const StoreRelay relay(request);
    const Duration limit = Duration(request.timeout_us()) + kAnswerLimit;
    return relay.open(ask({StewardRequest::kStore, 0, relay.text()}, limit));
  }

 private:
  bool is_running() const { return state_ == SubmissionStatus::State::kRunning; }

  // Returns "running", "waiting" or the name of an outcome, and fills in the rest of `view`.
  std::string ask_state(watch::JobView& view) {
    if (!state_) return "removed";
    const auto heard = [&view](const coord::Event& event, std::string_view) { view.add(event); };
    StewardClient steward(*scheduler_, record_,
                          {.start_timeout = kShortStartTimeout, .on_event = heard});
    const std::string request = is_running() ? steward.send({StewardRequest::kStatus}) : "";
    if (steward.await([&] { return steward.answer(request).has_value(); }, kStatusLimit) &&
        steward.answer(request)->status == Status::kDone) {
      const double now = view.last_event_at;
      LineBuffer().add(steward.answer(request)->message, [&](std::string_view line) {
        if (const auto event = coord::Event::parse(line)) view.add(*event);
      });
      view.last_event_at = now;
      return "running";
    }
    const Outcome outcome = steward.outcome().value_or(steward.why_no_answer());
    view.message = outcome.message;
    if (steward.outcome()) return runtime::outcome_name(outcome.status);
    if (is_running()) return "waiting";
    return state_ == SubmissionStatus::State::kSucceeded ? "done" : "failed";
  }

  std::string ask(const StewardRequest& request, std::optional<Duration> limit) {
    if (!is_running()) refuse("job {} is not running", record_.job);
    StewardClient steward(*scheduler_, record_, {});
    const std::string name = steward.send(request);
    const auto is_answered = [&] { return steward.answer(name).has_value(); };
    // Workers that cannot start are no reason not to ask for others.
    while (!steward.await(is_answered, limit) && steward.timed_out_problem() &&
           steward.is_admitted())
      steward.ignore_start_problems();
    if (!is_answered() && steward.outcome()) throw Error(Status::kFailed, "the job has ended");
    const Outcome answer = steward.answer(name).value_or(steward.why_no_answer());
    if (answer.status != Status::kDone) throw Error(answer.status, answer.message);
    return answer.message;
  }

  // Only a process in the cluster reaches ZooKeeper and the job's files.
  void discard_state() {
    scheduler_->remove(record_.job, record_.id);
    SubmissionRecord cancellation = record_;
    cancellation.settings = overlaid(record_.settings, scheduler_->settings());
    const auto scheduler = backend_.make_scheduler(cancellation.settings);
    scheduler->keep_secret(cancellation.job, io::to_hex(io::random_bytes(io::kKeyBytes)));
    if (!scheduler->submit(cancellation_of(cancellation)))
      throw Error(Status::kFailed, "job {} has just been submitted again", cancellation.job);
    StewardClient steward(*scheduler, cancellation, {});
    steward.await(never, 2 * kAnswerLimit);
    const Outcome outcome = steward.outcome().value_or(steward.why_no_answer());
    if (steward.outcome()) steward.await_end();
    if (outcome.status == Status::kCancelled) return forget_job(*scheduler, cancellation, outcome);
    scheduler->remove(cancellation.job, cancellation.id);
    throw Error(outcome.status,
                "the processes of job {} are gone, but its secret and any state stay: {}; "
                "cancel it again, with options under which a process can start",
                cancellation.job, outcome.message);
  }

  const ClusterBackend& backend_;
  std::unique_ptr<Scheduler> scheduler_;
  SubmissionRecord record_;
  std::optional<SubmissionStatus::State> state_;  // None if it has no submission now.
};

}  // namespace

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

JobInfo describe_submission(const SubmissionRecord& record, watch::JobView view,
                            const std::string& state) {
  view.job = record.job;
  view.app = record.app;
  view.output = record.output;
  const double now = view.last_event_at;
  JobInfo info{std::move(view), now, record.backend, record.zk};
  info.set_state(state);
  if (info.view.is_resumable())
    info.view.message = with_resume_advice({Status::kUnavailable, info.view.message}).message;
  return info;
}

void forget_job(Scheduler& scheduler, const SubmissionRecord& record,
                const std::optional<Outcome>& end) {
  scheduler.remove(record.job, record.id);
  // Another launcher may have submitted it again by now.
  if (scheduler.find(record.job)) return;
  scheduler.remove_secret(record.job);
  SubmissionRecord::forget(record.job, end);
}

void forget_old_successes(Scheduler& scheduler) {
  int left = kForgottenAtOnce;
  for (const SubmissionStatus& status : scheduler.list()) {
    if (status.state != SubmissionStatus::State::kSucceeded) continue;
    const SubmissionRecord record = SubmissionRecord::parse(status.record);
    if (runtime::unix_seconds() - record.submitted_at < to_seconds(kRememberedFor)) continue;
    forget_job(scheduler, record);
    if (--left == 0) return;
  }
}

}  // namespace bsp::deploy
