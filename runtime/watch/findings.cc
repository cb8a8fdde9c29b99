// What the view makes of a job: how far it is, and what is wrong with it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/watch/job_view.h"
#include "runtime/watch/text.h"

namespace bsp::watch {
namespace {

using Severity = Finding::Severity;

constexpr double kNoticeableWait = 2;
constexpr double kUnusual = 3;  // Times the usual.
constexpr size_t kMostSilentNamed = 3;
constexpr uint64_t kEnoughTimings = 8;
constexpr char kCommitAdvice[] = "ZooKeeper or the checkpoint folder is slow or out of reach.";

bool mentions(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(phrases,
                             [&](const char* each) { return text.find(each) != text.npos; });
}

std::string remedy_for(const std::string& cause) {
  if (mentions(cause, {"SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL"}))
    return "The app's code has crashed. Mend it, and run the job again with --fresh.";
  if (mentions(cause, {"SIGKILL", "out of memory"})) {
    return "Memory has probably run out. Run the job again with a lower --memory or fewer "
           "--workers or --threads, or with --fresh and more --partitions.";
  }
  if (mentions(cause, {"--step-timeout"}))
    return "If the app is only slow, run the job again with a longer --step-timeout.";
  if (cause.starts_with("--")) return "Mend that option, and run the job again with --fresh.";
  return "Mend the cause, and run the job again: it goes on from its last commit. With another "
         "app or other options, add --fresh.";
}

}  // namespace

const char* severity_name(Severity severity) {
  static constexpr std::array kNames{"failed", "stuck", "slow", "recovered"};
  return kNames.at(static_cast<size_t>(severity));
}

double JobView::elapsed(double now) const {
  if (started_at == 0) return 0;
  return earlier_seconds + std::max(0.0, (is_over() ? last_event_at : now) - started_at);
}

std::optional<double> JobView::steps_per_second() const { return slope(steps_); }

std::optional<double> JobView::seconds_per_step() const {
  const uint64_t finished = sample.step - (sample.phase == "stepping" && sample.step > 0 ? 1 : 0);
  if (finished == 0) return std::nullopt;
  return sample.steps_seconds / static_cast<double>(finished);
}

std::optional<double> JobView::fraction_done() const {
  if (sample.phase == "loading" || sample.phase == "writing")
    return static_cast<double>(sample.answered) / std::max(partitions, 1U);
  if (sample.phase != "stepping") return std::nullopt;
  std::optional<double> fraction;
  if (step_limit > 0 && sample.step > 0)
    fraction = static_cast<double>(sample.step - 1) / static_cast<double>(step_limit);
  if (const auto own = metrics.find("progress"); own != metrics.end() && !std::isnan(own->second))
    fraction = std::max(fraction.value_or(0), std::clamp(own->second, 0.0, 1.0));
  return fraction;
}

std::optional<double> JobView::seconds_left() const {
  const auto pace = slope(fractions_);
  if (!pace || is_over()) return std::nullopt;
  const double left =
      (1 - fractions_.back().value) / *pace - (sample.time - fractions_.back().time);
  // An estimate that time has overtaken is none.
  return left >= 0 ? std::optional(left) : std::nullopt;
}

std::string JobView::name_of(const std::string& role, const Process& process) const {
  const bool names_host = has_several_hosts_ && !process.host.empty();
  return fmt::format("{} {}{}{}", role, process.pid, names_host ? " on " : "",
                     names_host ? process.host : "");
}

std::string JobView::describe_wait() const {
  const Waiting& waiting = sample.waiting;
  std::string what = "a transfer between workers";
  if (waiting.what == "partition")
    what = fmt::format("partition {} on {}", waiting.partition, name_of("worker", waiting.worker));
  if (waiting.what == "worker") what = "a worker to join";
  if (waiting.what == "worker" && waiting.worker.pid != 0) {
    what = fmt::format("{}, which cannot join until the app's call for partition {} returns",
                       name_of("worker", waiting.worker), waiting.partition);
  }
  if (waiting.what == "commit") what = "its commit";
  if (waiting.what == "master") what = name_of("master", leader);
  return fmt::format(
      "{} has waited {} for {}",
      sample.phase == "stepping" ? fmt::format("step {}", sample.step) : sample.phase,
      time_text(waiting.seconds), what);
}

std::vector<Finding> JobView::findings(double now) const {
  std::vector<Finding> found;
  if (state == "failed") found.push_back(failure());
  if (!is_over()) find_stuck(now, found);
  find_slow(found);
  std::ranges::stable_sort(found, {}, &Finding::severity);
  for (Finding& finding : found) finding.time = finding.time > 0 ? finding.time : last_event_at;
  return found;
}

// The verdict quotes the first cause, by which that is found among the incidents.
Finding JobView::failure() const {
  Finding failure{Severity::kFailed, "failure", message, remedy_for(message), message};
  const auto is_quoted = [&](const Finding& each) {
    if (each.cause.empty()) return false;
    if (each.kind == "retried") return message.find("cause: " + each.cause) != message.npos;
    const std::string who = fmt::format("cause: {} {} ", each.role, each.process.pid);
    const bool is_elsewhere =
        !each.process.host.empty() && message.find(who + "on ") != message.npos &&
        message.find(fmt::format("{}on {} ", who, each.process.host)) == message.npos;
    return message.find(who) != message.npos && !is_elsewhere;
  };
  const auto found = std::find_if(incidents.rbegin(), incidents.rend(), is_quoted);
  if (found != incidents.rend()) {
    failure.cause = found->kind == "lost" ? found->text : found->cause;
    failure.time = found->time;
    failure.role = found->role;
    failure.process = found->process;
    failure.partition = found->partition;
  } else if (!mentions(message, {"first cause", "no trial has succeeded"})) {
    failure.role = "master";
    failure.process = leader;
  }
  return failure;
}

void JobView::find_stuck(double now, std::vector<Finding>& found) const {
  if (!queued.empty()) {
    found.push_back({Severity::kStuck, "queued", "waiting for a slot: " + queued,
                     "`bsp-run status --on pool` shows the queues."});
    return;
  }
  if (leaderless_since_ > 0 || sample.time == 0) {
    if (leaderless_since_ == 0 || now - leaderless_since_ < kUnusual * kNoticeableWait) return;
    found.push_back({Severity::kStuck, "no_leader",
                     "no master has led for " + time_text(now - leaderless_since_),
                     "Masters may still be starting, or may not reach ZooKeeper."});
    return;
  }
  if (now - sample.time > kNoticeableWait + 2 * sample.interval_seconds) {
    found.push_back({.severity = Severity::kStuck,
                     .kind = "silent_leader",
                     .text = fmt::format("the leader, {}, has not been heard for {}",
                                         name_of("master", leader), time_text(now - sample.time)),
                     .advice = "If it is frozen, a standby takes over after --peer-timeout.",
                     .role = "master",
                     .process = leader});
    return;
  }
  find_stuck_commit(found);
  const size_t before = found.size();
  for (const WorkerView& worker : sample.workers) {
    if (!worker.is_silent() || found.size() == before + kMostSilentNamed) continue;
    found.push_back({.severity = Severity::kStuck,
                     .kind = "silent_worker",
                     .text = fmt::format("{} is frozen or cut off: no heartbeat for {}",
                                         name_of("worker", worker.process),
                                         time_text(worker.heartbeat_age_seconds)),
                     .advice = "After --peer-timeout the job goes on without it.",
                     .role = "worker",
                     .process = worker.process});
  }
  const Waiting& waiting = sample.waiting;
  if (waiting.what == "commit" && std::ranges::count(found, "commit", &Finding::kind) > 0) return;
  if (waiting.seconds < std::max(kNoticeableWait, kUnusual * seconds_per_step().value_or(0)))
    return;
  // A long step is not stuck while it gets further.
  if (sample.time - last_advance_ < kNoticeableWait / 2) return;
  Finding wait{.severity = Severity::kStuck, .kind = "waiting", .text = describe_wait()};
  if (waiting.worker.pid != 0) {
    wait.role = "worker";
    wait.process = waiting.worker;
    wait.partition = waiting.partition;
    // With no step to compare it to, a long call of a live worker may be all right.
    if (!seconds_per_step() && found.size() == before) wait.severity = Severity::kSlow;
  }
  if (sample.phase == "stepping" && found.size() == before &&
      (waiting.worker.pid != 0 || waiting.what == "master"))
    wait.advice = "That process is alive. If the app's code hangs, --step-timeout ends it.";
  if (waiting.what == "commit") wait.advice = kCommitAdvice;
  found.push_back(std::move(wait));
}

// Steps go on beside a commit, so they need not show it.
void JobView::find_stuck_commit(std::vector<Finding>& found) const {
  // A commit that was held up says nothing about the next, but a large one may take long.
  constexpr double kLeastBytesPerSecond = 1e6;
  const double usual =
      last_commit ? std::min(last_commit->seconds,
                             static_cast<double>(last_commit->bytes) / kLeastBytesPerSecond)
                  : 0;
  if (sample.committing_seconds < std::max(kNoticeableWait, kUnusual * usual)) return;
  found.push_back(
      {last_commit ? Severity::kStuck : Severity::kSlow, "commit",
       fmt::format("{}: one has been under way for {}, and no step after {} would survive a crash",
                   last_commit ? "commits are stuck" : "commits are slow",
                   time_text(sample.committing_seconds), committed_step),
       kCommitAdvice});
}

void JobView::find_slow(std::vector<Finding>& found) const {
  const double step = seconds_per_step().value_or(0);
  const double median = sample.median_partition_seconds;
  const SlowPartition slow = sample.slowest.empty() ? SlowPartition() : sample.slowest.front();
  const auto holder = std::ranges::find(sample.workers, slow.worker, &WorkerView::process);
  const bool is_whole_worker = holder != sample.workers.end() && holder->partitions > 2 &&
                               2 * holder->median_partition_seconds > slow.seconds;
  const double excess = (slow.seconds - median) * (is_whole_worker ? holder->partitions : 1);
  // It must matter, and be more than a busy machine does to a few short calls.
  const bool is_certain = slow.timings >= 3 ? excess * static_cast<double>(slow.timings) >= 0.2
                                            : excess >= kNoticeableWait;
  // A new leader's first timings are of calls that restore their caches.
  const bool is_typical = slow.timings >= kEnoughTimings || 2 * (slow.timings + 1) >= sample.step;
  if (slow.seconds >= kUnusual * median && excess >= step / 4 && is_certain && is_typical) {
    const std::string worker = slow.worker.pid == 0 ? "" : " on " + name_of("worker", slow.worker);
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
    skew.process = slow.worker;
    skew.partition = slow.partition;
    found.push_back(std::move(skew));
  }
  if (sample.update_seconds > 1 && sample.update_seconds > sample.steps_seconds / 2) {
    found.push_back({Severity::kSlow, "update",
                     fmt::format("update() on the master takes {} of the steps' time",
                                 percent_text(sample.update_seconds, sample.steps_seconds)),
                     "Workers wait meanwhile, so more of them would not help."});
  }
  if (sample.spilled_bytes > 0) {
    found.push_back({Severity::kSlow, "spill",
                     size_text(sample.spilled_bytes) + " have spilled to disk",
                     "A higher --memory, or more machines, would keep that in memory."});
  }
}

}  // namespace bsp::watch
