// What is wrong with a job, and what to do about it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "runtime/watch/job_view.h"
#include "runtime/watch/text.h"

namespace bsp::watch {
namespace {

using Severity = Finding::Severity;
using event::Sample;
using event::WorkerSample;

constexpr double kNoticeableWait = 2;
constexpr double kUnusual = 3;  // Times the usual.
constexpr size_t kMostSilentNamed = 3;
constexpr uint64_t kEnoughTimings = 8;
constexpr char kCommitAdvice[] = "ZooKeeper or the checkpoint folder is slow or out of reach.";

const char* remedy_for(const coord::Failure& failure) {
  if (std::ranges::count(std::array{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL}, failure.signal) > 0)
    return "The app's code has crashed. Mend it, and run the job again with --fresh.";
  if (failure.signal == SIGKILL || failure.kind == ErrorKind::kOutOfMemory) {
    return "Memory has probably run out. Run the job again with a lower --memory or fewer "
           "--workers or --threads, or with --fresh and more --partitions.";
  }
  if (failure.kind == ErrorKind::kStepTimeout)
    return "If the app is only slow, run the job again with a longer --step-timeout.";
  return "Mend the cause, and run the job again: it goes on from its last commit. With another "
         "app or other options, add --fresh.";
}

Finding find_failure(const JobView& view) {
  coord::Failure failure = view.failure.value_or(coord::Failure{.cause = view.message});
  if (failure.kind == ErrorKind::kAllTrialsFailed) {
    // Its message quotes the first trial.
    if (const Trial* first = view.trials.first(); first != nullptr && first->failure)
      failure = *first->failure;
  } else if (view.failure && failure.process.pid == 0) {
    failure.role = "master";
    failure.process = view.leader;
  }
  Finding finding{.severity = Severity::kFailed,
                  .kind = "failure",
                  .text = view.message,
                  .cause = failure.first_cause(),
                  .role = failure.role,
                  .process = failure.process,
                  .partition = failure.partition};
  if (const coord::Event* loss = failure.lost ? view.loss_of(failure.process) : nullptr) {
    const event::Lost& lost = *loss->as<event::Lost>();
    failure.add_exit(lost);
    finding.cause = view.name_of(lost.role, lost.process) + " " + lost.cause;
    finding.time = loss->time();
  }
  finding.advice = remedy_for(failure);
  return finding;
}

// While one of these holds, the last sample says nothing about the present.
std::optional<Finding> find_absent_leader(const JobView& view, double now) {
  if (!view.queued.empty()) {
    return Finding{Severity::kStuck, "queued", "waiting for a slot: " + view.queued,
                   "`bsp-run status --on pool` shows the queues."};
  }
  if (view.leaderless_since > 0) {
    if (now - view.leaderless_since < kUnusual * kNoticeableWait) return std::nullopt;
    return Finding{Severity::kStuck, "no_leader",
                   "no master has led for " + time_text(now - view.leaderless_since),
                   "Masters may still be starting, or may not reach ZooKeeper."};
  }
  const double silence = now - view.sampled_at;
  if (view.sampled_at == 0 || silence <= kNoticeableWait + 2 * view.sample.interval_seconds)
    return std::nullopt;
  return Finding{.severity = Severity::kStuck,
                 .kind = "silent_leader",
                 .text = fmt::format("the leader, {}, has not been heard for {}",
                                     view.name_of("master", view.leader), time_text(silence)),
                 .advice = "If it is frozen, a standby takes over after --peer-timeout.",
                 .role = "master",
                 .process = view.leader};
}

// Steps go on beside a commit, so they need not show that it is stuck.
std::optional<Finding> find_stuck_commit(const JobView& view) {
  // A commit that was held up says nothing about the next, but a large one may take long.
  constexpr double kLeastBytesPerSecond = 1e6;
  const auto& last = view.last_commit;
  const double usual =
      last ? std::min(last->seconds, static_cast<double>(last->bytes) / kLeastBytesPerSecond) : 0;
  const double age = view.sample.committing_seconds;
  if (age < std::max(kNoticeableWait, kUnusual * usual)) return std::nullopt;
  return Finding{
      last ? Severity::kStuck : Severity::kSlow, "commit",
      fmt::format("{}: one has been under way for {}, and no step after {} would survive a crash",
                  last ? "commits are stuck" : "commits are slow", time_text(age),
                  view.committed_step),
      kCommitAdvice};
}

std::optional<Finding> find_long_wait(const JobView& view, bool are_all_alive) {
  const Sample& sample = view.sample;
  const std::optional<double> step = view.seconds_per_step();
  if (sample.waiting_seconds < std::max(kNoticeableWait, kUnusual * step.value_or(0)))
    return std::nullopt;
  // A long step is not stuck while it gets further.
  if (view.sampled_at - view.advanced_at < kNoticeableWait / 2) return std::nullopt;
  Finding wait{.severity = Severity::kStuck, .kind = "waiting", .text = describe_wait(view)};
  if (sample.waiting.pid != 0) {
    wait.role = "worker";
    wait.process = sample.waiting;
    wait.partition = sample.waiting_partition;
    // With no step to compare it to, a long call of a live worker may be all right.
    if (!step && are_all_alive) wait.severity = Severity::kSlow;
  }
  if (sample.phase == "stepping" && are_all_alive &&
      (sample.waiting.pid != 0 || sample.waiting_for == "master"))
    wait.advice = "That process is alive. If the app's code hangs, --step-timeout ends it.";
  if (sample.waiting_for == "commit") wait.advice = kCommitAdvice;
  return wait;
}

void find_stuck(const JobView& view, double now, std::vector<Finding>& found) {
  if (const auto absent = find_absent_leader(view, now)) return found.push_back(*absent);
  if (view.leaderless_since > 0 || view.sampled_at == 0) return;
  const std::optional<Finding> commit = find_stuck_commit(view);
  if (commit) found.push_back(*commit);
  size_t silent = 0;
  for (const WorkerSample& worker : view.sample.workers) {
    if (!worker.is_silent() || ++silent > kMostSilentNamed) continue;
    found.push_back({.severity = Severity::kStuck,
                     .kind = "silent_worker",
                     .text = fmt::format("{} is frozen or cut off: no heartbeat for {}",
                                         view.name_of("worker", worker.process),
                                         time_text(worker.heartbeat_age_seconds)),
                     .advice = "After --peer-timeout the job goes on without it.",
                     .role = "worker",
                     .process = worker.process});
  }
  if (commit && view.sample.waiting_for == "commit") return;
  if (const auto wait = find_long_wait(view, silent == 0)) found.push_back(*wait);
}

// A partition, or a whole worker, that steps wait for.
std::optional<Finding> find_skew(const JobView& view) {
  const Sample& sample = view.sample;
  if (sample.slowest.empty()) return std::nullopt;
  const event::SlowPartition& slow = sample.slowest.front();
  const double median = sample.median_partition_seconds.value_or(0);
  const auto holder = std::ranges::find(sample.workers, slow.process, &WorkerSample::process);
  const bool is_whole_worker = holder != sample.workers.end() && holder->partitions > 2 &&
                               2 * holder->median_partition_seconds > slow.seconds;
  const double excess = (slow.seconds - median) * (is_whole_worker ? holder->partitions : 1);
  // It must matter, and be more than a busy machine does to a few short calls.
  const bool is_certain = slow.timings >= 3 ? excess * static_cast<double>(slow.timings) >= 0.2
                                            : excess >= kNoticeableWait;
  // A new leader's first timings are of calls that restore their caches.
  const bool is_typical = slow.timings >= kEnoughTimings || 2 * (slow.timings + 1) >= sample.step;
  if (slow.seconds < kUnusual * median || excess < view.seconds_per_step().value_or(0) / 4 ||
      !is_certain || !is_typical)
    return std::nullopt;
  const std::string worker =
      slow.process.pid == 0 ? "" : " on " + view.name_of("worker", slow.process);
  Finding skew{Severity::kSlow, "skew",
               fmt::format("skew: {}{} takes {} a step, against a median of {}", slow.description,
                           worker, time_text(slow.seconds), time_text(median)),
               "Steps wait for it. More --partitions cut it smaller."};
  if (is_whole_worker) {
    skew = {Severity::kSlow, "slow_worker",
            fmt::format("partitions{} take {} a step, against a median of {}", worker,
                        time_text(holder->median_partition_seconds), time_text(median)),
            "Its machine is slow or busy, or its part of the input is heavy."};
  }
  skew.role = "worker";
  skew.process = slow.process;
  skew.partition = slow.partition;
  return skew;
}

void find_slow(const JobView& view, std::vector<Finding>& found) {
  if (const auto skew = find_skew(view)) found.push_back(*skew);
  const event::JobSeconds& seconds = view.sample.seconds;
  if (seconds.update > 1 && seconds.update > seconds.steps / 2) {
    found.push_back({Severity::kSlow, "update",
                     fmt::format("update() on the master takes {} of the steps' time",
                                 percent_text(seconds.update, seconds.steps)),
                     "Workers wait meanwhile, so more of them would not help."});
  }
  if (view.sample.spilled_bytes > 0) {
    found.push_back({Severity::kSlow, "spill",
                     size_text(view.sample.spilled_bytes) + " have spilled to disk",
                     "A higher --memory, or more machines, would keep that in memory."});
  }
}

}  // namespace

const char* severity_name(Severity severity) {
  static constexpr std::array kNames{"failed", "stuck", "slow", "recovered"};
  return kNames.at(static_cast<size_t>(severity));
}

std::string describe_wait(const JobView& view) {
  const Sample& sample = view.sample;
  const std::string worker = view.name_of("worker", sample.waiting);
  const uint32_t partition = sample.waiting_partition.value_or(0);
  std::string what = "a transfer between workers";
  if (sample.waiting_for == "partition")
    what = fmt::format("partition {} on {}", partition, worker);
  if (sample.waiting_for == "worker") what = "a worker to join";
  if (sample.waiting_for == "worker" && sample.waiting.pid != 0) {
    what = fmt::format("{}, which cannot join until the app's call for partition {} returns",
                       worker, partition);
  }
  if (sample.waiting_for == "commit") what = "its commit";
  if (sample.waiting_for == "master") what = view.name_of("master", view.leader);
  return fmt::format(
      "{} has waited {} for {}",
      sample.phase == "stepping" ? fmt::format("step {}", sample.step) : sample.phase,
      time_text(sample.waiting_seconds), what);
}

std::vector<Finding> findings_of(const JobView& view, double now) {
  std::vector<Finding> found;
  if (view.state == "failed") found.push_back(find_failure(view));
  if (!view.is_over()) find_stuck(view, now, found);
  find_slow(view, found);
  std::ranges::stable_sort(found, {}, &Finding::severity);
  for (Finding& finding : found) {
    if (finding.time == 0) finding.time = view.last_event_at;
  }
  return found;
}

}  // namespace bsp::watch
