#include "runtime/watch/job_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace bsp::watch {
namespace {

using coord::Event;

constexpr size_t kIncidentsKept = 100;
constexpr size_t kMostMetrics = 256;
constexpr size_t kMostClocks = 16384;
constexpr double kTrendSeconds = 10;
constexpr double kFading = 0.8;

TimeSpent plus(const TimeSpent& a, const TimeSpent& b, double factor = 1) {
  return {a.wait + factor * b.wait, a.transfer + factor * b.transfer, a.load + factor * b.load,
          a.compute + factor * b.compute, a.silent + factor * b.silent};
}

// Empty for an event that is routine. `who` names the event's process.
std::string incident_text(const Event& event, const std::string& who) {
  const uint64_t step = event.step().value_or(0);
  const std::string when = step == 0 ? "while loading" : fmt::format("in step {}", step);
  if (const auto* lost = event.as<event::Lost>()) return fmt::format("{} {}", who, lost->cause);
  if (const auto* dropped = event.as<event::Dropped>(); dropped != nullptr && dropped->silent)
    return fmt::format("{} {}, so it is frozen or cut off; its partitions move", who,
                       dropped->cause);
  if (event.is<event::Benched>())
    return fmt::format("{} is slow or frozen {}; others take over its partitions", who, when);
  if (const auto* retried = event.as<event::Retried>()) {
    return fmt::format("partition {} failed {} on {} and is tried again: {}", retried->partition,
                       when, who, retried->cause);
  }
  if (event.is<event::Stalled>())
    return fmt::format("{} hears nothing from other workers; data goes through the leader", who);
  if (const auto* damaged = event.as<event::Damaged>())
    return fmt::format("the commit {} is damaged; going back further", damaged->commit);
  if (const auto* resigned = event.as<event::Resigned>())
    return fmt::format("the leader {}, and resigns", resigned->cause);
  if (event.is<event::Saving>()) return "saving the partitions; a second signal stops without that";
  if (const auto* rollback = event.as<event::RolledBack>())
    return fmt::format("going back to step {}: {}", step, rollback->cause);
  if (const auto* leader = event.as<event::Leader>())
    return fmt::format("{} leads from step {}: {}", who, step, leader->reason);
  return "";
}

}  // namespace

void JobView::add(const Event& event) {
  const double time = event.time() > 0 ? event.time() : last_event_at;
  if (is_stale(event, time)) return;
  const auto* launch = event.as<event::Job>();
  // A launch of release 0.1.0 does not say what earlier ones took, but a merged log holds them.
  if (launch != nullptr) earlier_seconds = launch->run == run ? elapsed(last_event_at) : 0;
  last_event_at = time;
  if (started_at == 0) started_at = time;
  ++counts[std::string(event.name())];
  if (const std::string host = event.process().host; !host.empty()) {
    if (first_host_.empty()) first_host_ = host;
    has_several_hosts_ |= host != first_host_ || event.is<event::Started>();
  }

  if (const auto* next = event.as_sample()) return on_sample(*next);
  if (const auto* commit = event.as<event::Committed>()) return on_committed(*commit);
  if (launch != nullptr) return on_job(*launch);
  if (const auto* trial = event.as<event::Trial>()) return on_trial(*trial);
  if (const auto* ranking = event.as<event::Ranking>()) return trials.on_ranking(*ranking);
  if (const auto* result = event.as<event::Result>()) return on_result(*result);
  if (const auto* finished = event.as<event::Finished>()) return on_finished(*finished);
  if (const auto* next = event.as<event::Leader>(); next != nullptr && !on_leader(*next)) return;
  if (const auto* waiting = event.as<event::Queued>()) queued = waiting->cause;
  if (event.is<event::Started>() && !std::exchange(queued, "").empty()) leaderless_since = time;
  if (event.is<event::Resigned>()) leaderless_since = time;
  if (event.is<event::Joined, event::Dropped>()) track_silence(event);
  if (const auto* lost = event.as<event::Lost>()) {
    if (lost->role == "master" && lost->process.is(leader)) leaderless_since = time;
    if (losses_.size() == kIncidentsKept) losses_.pop_back();
    losses_.push_front(event);
  }
  if (const auto* skimmed = event.as<event::Skimmed>()) {
    for (const auto& [name, left_out] : skimmed->counts) counts[name] += left_out;
  }
  add_incident(event);
}

// A deposed leader may wake up, and a reader may meet a line again.
bool JobView::is_stale(const Event& event, double time) const {
  if (const auto* next = event.as_sample()) {
    return next->epoch < epoch ||
           (next->epoch == epoch && time < sampled_at && next->process == leader);
  }
  if (const auto* commit = event.as<event::Committed>())
    return last_commit && commit->step <= last_commit->step;
  return event.is<event::Job>() && time == started_at;
}

void JobView::on_job(const event::Job& launch) {
  earlier_seconds = launch.earlier_seconds.value_or(earlier_seconds);
  resumed_step.reset();
  saved_step.reset();
  options = {launch.options.begin(), launch.options.end()};
  job = launch.job;
  app = launch.app;
  run = launch.run;
  output = launch.output;
  partitions = launch.partitions;
  step_limit = launch.step_limit;
  state = "running";
  trials.set_job_is_over(false);
  message.clear();
  failure.reset();
  queued.clear();
  started_at = leaderless_since = last_event_at;
  steps_.clear();
  fractions_.clear();
}

bool JobView::on_leader(const event::Leader& next) {
  if (next.epoch >= epoch) {
    epoch = next.epoch;
    leader = next.process;
    leaderless_since = 0;
    if (sampled_at != 0) sampled_at = last_event_at;
  }
  // In epoch 1, the step is that of --from.
  const bool resumes = (earlier_seconds > 0 && !resumed_step) || (next.epoch == 1 && next.step > 0);
  if (resumes) resumed_step = next.step;
  return !resumes && next.epoch > 1;
}

void JobView::on_trial(event::Trial trial) {
  if (const Event* loss = trial.failure ? loss_of(trial.failure->process) : nullptr) {
    trial.failure->add_exit(*loss->as<event::Lost>());
    trial.cause = trial.failure->message();
  }
  trials.on_trial(trial);
}

void JobView::on_result(const event::Result& result) {
  std::erase_if(metrics, [this](const auto& each) { return !counter_names_.contains(each.first); });
  for (const auto& [name, value] : result.metrics) metrics[name] = value;
  saved_step = result.step;
}

void JobView::on_finished(const event::Finished& finished) {
  trials.set_job_is_over(true);
  state = finished.outcome;
  status = finished.status;
  message = finished.message;
  failure = finished.failure;
}

// A stored log may have no sample from between a worker's `dropped` and its next `joined`.
void JobView::track_silence(const Event& event) {
  const auto found = clocks_.find(event.process());
  if (found == clocks_.end()) return;
  WorkerClock& clock = found->second;
  if (const auto* dropped = event.as<event::Dropped>()) {
    if (dropped->silent && clock.silent_since == 0) clock.silent_since = last_event_at;
  } else if (clock.silent_since > 0) {
    clock.silence += last_event_at - std::exchange(clock.silent_since, 0);
  }
}

// A frozen process counts that time as whatever it was doing, which is then the largest part.
void JobView::WorkerClock::advance(const TimeSpent& reported, double time) {
  TimeSpent fresh = plus(reported, std::exchange(as_reported, reported), -1);
  if (silent_since > 0) silence += std::max(0.0, time - std::exchange(silent_since, 0));
  double& most = *std::ranges::max({&fresh.load, &fresh.compute, &fresh.transfer, &fresh.wait}, {},
                                   [](const double* each) { return *each; });
  fresh.silent = std::min(std::exchange(silence, 0), most);
  most -= fresh.silent;
  seconds = plus(seconds, fresh);
  fresh.silent = 0;  // `recent` is about the worker as it is now.
  recent = plus(fresh, recent, kFading);
}

void JobView::on_sample(event::Sample next) {
  const double time = last_event_at;
  // The leader's last sample is followed by stale ones while it stages the output.
  if (sample.phase == "finishing" && next.epoch == epoch) {
    next.phase = sample.phase;
    next.step = sample.step;
  }
  if (next.partition_seconds.empty()) next.partition_seconds = sample.partition_seconds;
  for (event::WorkerSample& worker : next.workers) {
    WorkerClock& clock = clocks_[worker.process];
    const double heard_at = time - worker.heartbeat_age_seconds;
    if (worker.seconds.total() > clock.as_reported.total()) {
      workers_seconds_ = plus(workers_seconds_, clock.seconds, -1);
      clock.advance(worker.seconds, heard_at);
      workers_seconds_ = plus(workers_seconds_, clock.seconds);
    }
    if (worker.is_silent() && clock.silent_since == 0) clock.silent_since = heard_at;
    clock.seen_at = time;
    worker.seconds = clock.seconds;
  }
  // Workers are missing for a while after a failover, and then come back with all their time.
  if (clocks_.size() > kMostClocks)
    std::erase_if(clocks_, [&](const auto& each) { return each.second.seen_at != time; });
  if (next.phase != sample.phase) fractions_.clear();
  const auto position_of = [](const event::Sample& each) {
    return std::tie(each.step, each.answered, each.waiting_for, each.waiting_partition);
  };
  if (position_of(next) != position_of(sample)) advanced_at = time;
  sample = std::move(next);
  sampled_at = time;
  committed_step = std::max(committed_step, sample.committed_step);
  epoch = sample.epoch;
  leader = sample.process;
  leaderless_since = 0;
  partitions = sample.partitions;
  step_limit = sample.step_limit;
  if (sample.step > 0) extend(steps_, {time, static_cast<double>(sample.step)});
  if (const auto fraction = fraction_done()) extend(fractions_, {time, *fraction});
}

void JobView::on_committed(const event::Committed& commit) {
  committed_step = std::max(committed_step, commit.step);
  trials.on_committed(commit.step);
  const auto take = [this](const std::string& name, double value) {
    if (metrics.size() < kMostMetrics || metrics.contains(name)) metrics[name] = value;
  };
  // The last steps may be announced after the result.
  for (const auto& [name, value] : commit.metrics) {
    if (!trials.measure(name, value) && !saved_step) take(name, value);
  }
  for (const auto& [name, value] : commit.counters) {
    take(name, static_cast<double>(value));
    if (metrics.contains(name)) counter_names_.insert(name);
  }
  if (commit.bytes)
    last_commit = {commit.step, last_event_at, *commit.bytes, commit.seconds.value_or(0)};
}

void JobView::add_incident(const Event& event) {
  Finding incident{.kind = std::string(event.name()),
                   .time = last_event_at,
                   .role = event.is<event::Leader>() ? "master" : "worker",
                   .process = event.process()};
  if (const auto* lost = event.as<event::Lost>()) incident.role = lost->role;
  if (const auto* retried = event.as<event::Retried>()) incident.partition = retried->partition;
  incident.text = incident_text(event, name_of(incident.role, incident.process));
  if (incident.text.empty()) return;
  if (incidents.size() == kIncidentsKept) incidents.pop_front();
  incidents.push_back(std::move(incident));
  ++incident_count;
}

double JobView::elapsed(double now) const {
  if (started_at == 0) return 0;
  return earlier_seconds + std::max(0.0, (is_over() ? last_event_at : now) - started_at);
}

std::optional<double> JobView::seconds_per_step() const {
  const uint64_t finished = sample.step - (sample.phase == "stepping" && sample.step > 0 ? 1 : 0);
  if (finished == 0) return std::nullopt;
  return sample.seconds.steps / static_cast<double>(finished);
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
  const double left = (1 - fractions_.back().value) / *pace - (sampled_at - fractions_.back().time);
  // Once the estimated end has passed, there is no estimate.
  return left >= 0 ? std::optional(left) : std::nullopt;
}

TimeSpent JobView::recent_seconds(const ProcessId& worker) const {
  return clocks_.at(worker).recent;
}

std::string JobView::name_of(const std::string& role, const ProcessId& process) const {
  const bool names_host = has_several_hosts_ && !process.host.empty();
  return fmt::format("{} {}{}", role, process.pid, names_host ? " on " + process.host : "");
}

const Event* JobView::loss_of(const ProcessId& process) const {
  const auto found =
      std::ranges::find_if(losses_, [&](const Event& each) { return each.process().is(process); });
  return found == losses_.end() ? nullptr : &*found;
}

// It keeps the moments at which the value changed, so that slow steps give a steady rate.
void JobView::extend(Trend& trend, Point point) {
  if (!trend.empty() && point.value == trend.back().value) return;
  if (!trend.empty() && (point.value < trend.back().value || point.time <= trend.back().time))
    trend.clear();
  trend.push_back(point);
  while (trend.size() > 3 && point.time - trend[1].time > kTrendSeconds) trend.pop_front();
}

std::optional<double> JobView::slope(const Trend& trend) {
  if (trend.size() < 2) return std::nullopt;
  return (trend.back().value - trend.front().value) / (trend.back().time - trend.front().time);
}

}  // namespace bsp::watch
