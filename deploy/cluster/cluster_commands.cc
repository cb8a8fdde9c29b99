#include "deploy/cluster/cluster_commands.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "deploy/cluster/follower.h"
#include "deploy/cluster/submission.h"
#include "deploy/job/job_folder.h"
#include "deploy/job/line_buffer.h"
#include "io/secret.h"
#include "runtime/job/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr Duration kAnswerLimit = 60s;
constexpr Duration kStatusLimit = 15s;
// For a job that is already known to be waiting.
constexpr Duration kShortPatience = 3s;
constexpr int kForgottenAtOnce = 4;

bool never() { return false; }

}  // namespace

ClusterJob::ClusterJob(const Backend& backend, const Scheduler::Settings& settings,
                       const std::string& job)
    : backend_(backend), scheduler_(backend.make(settings)) {
  const auto remembered = Record::recall(job);
  if (const auto deployed = scheduler_->find(job)) {
    record_ = Record::parse(deployed->record);
    state_ = deployed->state;
  } else if (remembered && remembered->backend == backend.name) {
    record_ = *remembered;
  } else {
    throw Error(Status::kBadInput,
                fmt::format("there is no job {0} on {1}; `bsp-run status --on {1}` lists them", job,
                            backend.name));
  }
}

std::string ClusterJob::describe(watch::JobView& view) {
  if (!state_) return "removed";
  const auto heard = [&view](const nlohmann::json& event, std::string_view) { view.add(event); };
  Follower follower(*scheduler_, record_, {.patience = kShortPatience, .heard = heard});
  const std::string order = is_running() ? follower.send({Order::kStatus}) : "";
  if (follower.await([&] { return follower.answer(order).has_value(); }, kStatusLimit) &&
      follower.answer(order)->status == Status::kDone) {
    const double now = view.last_event_at;
    LineBuffer().add(follower.answer(order)->message, [&](std::string_view line) {
      view.add(nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false));
    });
    view.last_event_at = now;
    return "running";
  }
  const Outcome outcome = follower.outcome().value_or(follower.why_silent());
  view.message = outcome.message;
  if (follower.outcome()) return runtime::outcome_name(outcome.status);
  if (is_running()) return "waiting";
  return state_ == Deployed::State::kSucceeded ? "done" : "failed";
}

std::string ClusterJob::ask(const Order& order, std::optional<Duration> limit) {
  if (!is_running())
    throw Error(Status::kBadInput, fmt::format("job {} is not running", record_.job));
  Follower follower(*scheduler_, record_, {});
  const std::string name = follower.send(order);
  const auto is_answered = [&] { return follower.answer(name).has_value(); };
  // Workers that cannot start are no reason not to ask for others.
  while (!follower.await(is_answered, limit) && follower.stuck() && follower.is_admitted())
    follower.stop_minding_obstacles();
  if (!is_answered() && follower.outcome()) throw Error(Status::kFailed, "the job has ended");
  const Outcome answer = follower.answer(name).value_or(follower.why_silent());
  if (answer.status != Status::kDone) throw Error(answer.status, answer.message);
  return answer.message;
}

void ClusterJob::scale(uint32_t workers) {
  ask({Order::kScale, workers}, kAnswerLimit);
  scheduler_->resize(record_.job, record_.id, workers);
}

std::string ClusterJob::checkpoint(const std::string& folder) {
  return ask({Order::kCheckpoint, 0, folder}, /*limit=*/std::nullopt);
}

std::string ClusterJob::use_store(const std::string& order, Duration timeout) {
  return ask({Order::kStore, 0, order}, timeout + kAnswerLimit);
}

bool ClusterJob::cancel() {
  std::optional<Outcome> outcome;
  bool has_state = true;
  if (state_) {
    Follower follower(*scheduler_, record_, {.patience = kShortPatience});
    if (is_running()) follower.send({Order::kCancel});
    follower.await(never, kAnswerLimit);
    if (follower.stuck() && follower.is_admitted()) {
      follower.stop_minding_obstacles();
      follower.await(never, kAnswerLimit);
    }
    outcome = follower.outcome();
    // What has kept the job from starting would keep a steward from discarding it, too.
    const bool has_never_run =
        record_.is_first && follower.is_stuck_at_the_start() && follower.has_seen_all();
    has_state = follower.has_state() && !has_never_run;
    // A launcher that is attached must have its chance to read the outcome.
    if (outcome) follower.await_end();
  }
  const bool is_done =
      outcome ? outcome->status == Status::kDone : state_ == Deployed::State::kSucceeded;
  if (has_state && !is_done) {
    discard_state();
  } else {
    forget_job(*scheduler_, record_, outcome);
  }
  return !is_done;
}

// Only a process in the cluster reaches ZooKeeper and the job's files.
void ClusterJob::discard_state() {
  scheduler_->remove(record_.job, record_.id);
  Record errand = record_;
  errand.settings = overlaid(record_.settings, scheduler_->settings());
  const auto scheduler = backend_.make(errand.settings);
  scheduler->keep_secret(errand.job, io::to_hex(io::random_bytes(io::kKeyBytes)));
  if (!scheduler->submit(cancellation_of(errand)))
    throw Error(Status::kFailed, fmt::format("job {} has just been submitted again", errand.job));
  Follower follower(*scheduler, errand, {});
  follower.await(never, 2 * kAnswerLimit);
  const Outcome outcome = follower.outcome().value_or(follower.why_silent());
  if (follower.outcome()) follower.await_end();
  if (outcome.status == Status::kCancelled) return forget_job(*scheduler, errand, outcome);
  scheduler->remove(errand.job, errand.id);
  throw Error(
      outcome.status,
      fmt::format("the processes of job {} are gone, but its secret and any state stay: {}; "
                  "cancel it again, with options under which a process can start",
                  errand.job, outcome.message));
}

void forget_job(Scheduler& scheduler, const Record& record, const std::optional<Outcome>& end) {
  scheduler.remove(record.job, record.id);
  // Another launcher may have submitted it again by now.
  if (scheduler.find(record.job)) return;
  scheduler.remove_secret(record.job);
  Record::forget(record.job, end);
}

void forget_old_successes(Scheduler& scheduler) {
  int left = kForgottenAtOnce;
  for (const Deployed& deployed : scheduler.list()) {
    if (deployed.state != Deployed::State::kSucceeded) continue;
    const Record record = Record::parse(deployed.record);
    if (runtime::unix_seconds() - record.submitted_at < to_seconds(kRememberedFor)) continue;
    forget_job(scheduler, record);
    if (--left == 0) return;
  }
}

}  // namespace bsp::deploy
