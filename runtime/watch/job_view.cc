// How events change the view. What it makes of them is in findings.cc.
#include "runtime/watch/job_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <tuple>

namespace bsp::watch {
namespace {

using Json = nlohmann::json;

constexpr size_t kIncidentsKept = 100;
constexpr size_t kMostNames = 256;  // Of metrics, and of events.
constexpr size_t kMostClocks = 16384;
constexpr double kTrendSeconds = 10;
constexpr double kFading = 0.8;

const Json& part(const Json& object, const char* key) {
  static const Json kNothing = Json::object();
  const auto found = object.find(key);
  return found == object.end() ? kNothing : *found;
}

uint64_t count(const Json& object, const char* key) { return object.value<uint64_t>(key, 0); }

// JSON has only null for a loss that has diverged.
double number_in(const Json& value) {
  return value.is_number() ? value.get<double>() : std::nan("");
}

bool has_fallen_silent(const Json& dropped) {
  const std::string cause = dropped.value("cause", "");
  return cause != "died" && cause != "left";
}

Process process_in(const Json& object, const std::string& prefix = "") {
  return {object.value(prefix + "pid", 0), object.value(prefix + "host", "")};
}

TimeSpent plus(const TimeSpent& a, const TimeSpent& b, double factor = 1) {
  return {a.load + factor * b.load, a.compute + factor * b.compute,
          a.transfer + factor * b.transfer, a.wait + factor * b.wait, a.silent + factor * b.silent};
}

WorkerView worker_in(const Json& row) {
  const Json& seconds = part(row, "seconds");
  const TimeSpent spent{seconds.value("load", 0.0), seconds.value("compute", 0.0),
                        seconds.value("transfer", 0.0), seconds.value("wait", 0.0)};
  return {.process = process_in(row),
          .threads = row.value("threads", 0U),
          .partitions = row.value("partitions", 0U),
          .loaded = row.value("loaded", 0U),
          .owes = row.value("owes", ""),
          .activity = row.value("activity", ""),
          .is_benched = count(row, "benched") != 0,
          .memory_bytes = count(row, "memory_bytes"),
          .peak_memory_bytes = count(row, "peak_memory_bytes"),
          .spilled_bytes = count(row, "spilled_bytes"),
          .heartbeat_age_seconds = row.value("heartbeat_age_seconds", 0.0),
          .median_partition_seconds = row.value("median_partition_seconds", 0.0),
          .seconds = spent,
          .recent = spent};
}

Sample sample_in(const Json& event) {
  const Json& seconds = part(event, "seconds");
  Sample sample{.time = event.value("time", 0.0),
                .interval_seconds = event.value("interval_seconds", 0.0),
                .phase = event.value("phase", ""),
                .step = count(event, "step"),
                .answered = event.value("answered", 0U),
                .load_seconds = seconds.value("load", 0.0),
                .steps_seconds = seconds.value("steps", 0.0),
                .update_seconds = seconds.value("update", 0.0),
                .commit_seconds = seconds.value("commit", 0.0),
                .committing_seconds = event.value("committing_seconds", 0.0),
                .failovers = event.value("failovers", 0U),
                .workers_lost = event.value("workers_lost", 0U),
                .spilled_bytes = count(event, "spilled_bytes"),
                .leader_memory_bytes = count(event, "peak_memory_bytes"),
                .waiting = {event.value("waiting_for", ""), event.value("waiting_seconds", 0.0),
                            event.value("waiting_partition", 0U), process_in(event, "waiting_")},
                .median_partition_seconds = event.value("median_partition_seconds", 0.0)};
  for (const Json& row : part(event, "workers")) sample.workers.push_back(worker_in(row));
  for (const Json& row : part(event, "slowest")) {
    sample.slowest.push_back({row.value("partition", 0U), row.value("seconds", 0.0),
                              count(row, "timings"), process_in(row),
                              row.value("description", "")});
  }
  for (const Json& each : part(event, "partition_seconds"))
    sample.partition_seconds.push_back(each.get<double>());
  return sample;
}

// Empty for an event that is routine.
std::string news_of(const std::string& name, const Json& event, const std::string& who) {
  const std::string cause = event.value("cause", "");
  const uint64_t step = count(event, "step");
  const std::string when = step == 0 ? "while loading" : fmt::format("in step {}", step);
  if (name == "lost") return fmt::format("{} {}", who, cause);
  if (name == "dropped" && has_fallen_silent(event))
    return fmt::format("{} {}, so it is frozen or cut off; its partitions move", who, cause);
  if (name == "benched")
    return fmt::format("{} is slow or frozen {}; others take over its partitions", who, when);
  if (name == "retried") {
    return fmt::format("partition {} failed {} on {} and is tried again: {}",
                       count(event, "partition"), when, who, cause);
  }
  if (name == "stalled")
    return fmt::format("{} hears nothing from other workers; data goes through the leader", who);
  if (name == "damaged")
    return fmt::format("the commit {} is damaged; going back further", event.value("commit", ""));
  if (name == "resigned") return fmt::format("the leader {}, and resigns", cause);
  if (name == "saving") return "saving the partitions; a second signal stops without that";
  if (name == "rolled_back") return fmt::format("going back to step {}: {}", step, cause);
  if (name == "leader")
    return fmt::format("{} leads from step {}: {}", who, step, event.value("reason", ""));
  return "";
}

// A leader sees only that a worker has died. Its launcher has seen of what.
Json with_fate(Json trial, const std::deque<Finding>& incidents) {
  const std::string cause = trial.value("cause", "");
  const auto lost = std::find_if(incidents.rbegin(), incidents.rend(), [&](const Finding& each) {
    return each.kind == "lost" && each.cause != "died" &&
           cause.find(fmt::format("cause: worker {} ", each.process.pid)) != cause.npos;
  });
  if (lost != incidents.rend() && cause.ends_with("died"))
    trial["cause"] = cause + ": it " + lost->cause;
  return trial;
}

}  // namespace

void JobView::add(const Json& event) {
  try {
    fold(event.at("event"), event);
  } catch (const Json::exception&) {
    return;
  }
}

void JobView::fold(const std::string& name, const Json& event) {
  const bool is_sample = name == "sample" || name == "progress";
  const double time = event.value("time", last_event_at);
  // A deposed leader may wake up, and a reader may meet a line again.
  if (is_sample && std::pair(event.value("epoch", 0), time) < std::pair(epoch, sample.time) &&
      (event.value("epoch", 0) < epoch || process_in(event) == leader))
    return;
  if (name == "committed" && last_commit && count(event, "step") <= last_commit->step) return;
  if (name == "job" && time == started_at) return;
  // The logs of 0.1.0 do not say what earlier launches took, but a merged one holds them.
  if (name == "job") earlier_seconds = event.value("run", "") == run ? elapsed(last_event_at) : 0;
  last_event_at = time;
  if (started_at == 0) started_at = time;
  if (counts.size() < kMostNames || counts.contains(name)) ++counts[name];
  if (const std::string host = event.value("host", ""); !host.empty()) {
    if (first_host_.empty()) first_host_ = host;
    has_several_hosts_ |= host != first_host_ || name == "started";
  }
  if (is_sample) return on_sample(event);
  if (name == "committed") return on_committed(event);
  if (name == "job") return on_job(event);
  if (name == "leader") return on_leader(event);
  if (name == "result") return on_result(event);
  if (name == "joined" || name == "dropped") on_presence(name, event);
  if (name == "trial") return trials.on_trial(with_fate(event, incidents));
  if (name == "ranking") return trials.on_ranking(event);
  if (name == "queued") queued = event.value("cause", "");
  if (name == "started" && !std::exchange(queued, "").empty()) leaderless_since_ = time;
  if (name == "skimmed") {
    for (const auto& [kind, left_out] : part(event, "counts").items())
      counts[kind] += left_out.get<uint64_t>();
  } else if (name == "finished") {
    trials.set_job_is_over(true);
    state = event.value("outcome", "failed");
    status = event.value("status", 0);
    message = event.value("message", "");
  } else if (name == "resigned" || (name == "lost" && event.value("role", "") == "master" &&
                                    process_in(event).is(leader))) {
    leaderless_since_ = time;
  }
  on_incident(name, event);
}

void JobView::on_job(const Json& event) {
  earlier_seconds = event.value("earlier_seconds", earlier_seconds);
  resumed_step.reset();
  saved_step.reset();
  options = event.value("options", decltype(options)());
  job = event.value("job", "");
  app = event.value("app", "");
  run = event.value("run", "");
  output = event.value("output", "");
  partitions = event.value("partitions", 0U);
  step_limit = count(event, "step_limit");
  state = "running";
  trials.set_job_is_over(false);
  message.clear();
  queued.clear();
  started_at = leaderless_since_ = last_event_at;
  steps_.clear();
  fractions_.clear();
}

void JobView::on_leader(const Json& event) {
  const int32_t its_epoch = event.value("epoch", 0);
  const uint64_t step = count(event, "step");
  if (its_epoch >= epoch) {
    epoch = its_epoch;
    leader = process_in(event);
    leaderless_since_ = 0;
    sample.time = sample.time == 0 ? 0 : last_event_at;
  }
  // In epoch 1, the step is that of --from.
  if ((earlier_seconds > 0 && !resumed_step) || (its_epoch == 1 && step > 0)) {
    resumed_step = step;
  } else if (its_epoch > 1) {
    on_incident("leader", event);
  }
}

void JobView::on_result(const Json& event) {
  std::erase_if(metrics, [this](const auto& each) { return !counter_names_.contains(each.first); });
  for (const auto& [name, value] : part(event, "metrics").items()) metrics[name] = number_in(value);
  saved_step = count(event, "step");
}

// A stored log may have no sample from the time between the two.
void JobView::on_presence(const std::string& name, const Json& event) {
  const Process worker = process_in(event);
  const auto found = clocks_.find({worker.host, worker.pid});
  if (found == clocks_.end()) return;
  Clock& clock = found->second;
  if (name == "joined" && clock.silent_since > 0)
    clock.silence += last_event_at - std::exchange(clock.silent_since, 0);
  if (name == "dropped" && has_fallen_silent(event) && clock.silent_since == 0)
    clock.silent_since = last_event_at;
}

// A process that is frozen books the time under whatever it was doing, which is then most of it.
void JobView::Clock::advance(const TimeSpent& reported, double time) {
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

void JobView::on_sample(const Json& event) {
  Sample next = sample_in(event);
  // The leader's last sample is followed by stale ones while it stages the output.
  if (sample.phase == "finishing" && event.value("epoch", 0) == epoch) {
    next.phase = sample.phase;
    next.step = sample.step;
  }
  if (next.partition_seconds.empty()) next.partition_seconds = sample.partition_seconds;
  for (WorkerView& worker : next.workers) {
    Clock& clock = clocks_[{worker.process.host, worker.process.pid}];
    const double worker_heard_at = next.time - worker.heartbeat_age_seconds;
    if (worker.seconds.total() > clock.as_reported.total()) {
      workers_seconds_ = plus(workers_seconds_, clock.seconds, -1);
      clock.advance(worker.seconds, worker_heard_at);
      workers_seconds_ = plus(workers_seconds_, clock.seconds);
    }
    if (worker.is_silent() && clock.silent_since == 0) clock.silent_since = worker_heard_at;
    clock.seen_at = next.time;
    worker.seconds = clock.seconds;
    worker.recent = clock.recent;
  }
  // Workers are missing for a while after a failover, and then come back with all their time.
  if (clocks_.size() > kMostClocks)
    std::erase_if(clocks_, [&](const auto& each) { return each.second.seen_at != next.time; });
  if (next.phase != sample.phase) fractions_.clear();
  const auto place_of = [](const Sample& each) {
    return std::tuple(each.step, each.answered, each.waiting.what, each.waiting.partition);
  };
  if (place_of(next) != place_of(sample)) last_advance_ = next.time;
  sample = std::move(next);
  committed_step = std::max(committed_step, count(event, "committed_step"));
  epoch = event.value("epoch", 0);
  leader = process_in(event);
  leaderless_since_ = 0;
  partitions = event.value("partitions", 0U);
  step_limit = count(event, "step_limit");
  if (sample.step > 0) extend(steps_, {sample.time, static_cast<double>(sample.step)});
  if (const auto fraction = fraction_done()) extend(fractions_, {sample.time, *fraction});
}

void JobView::on_committed(const Json& event) {
  const uint64_t step = count(event, "step");
  committed_step = std::max(committed_step, step);
  trials.on_committed(step);
  const auto take = [this](const std::string& name, const Json& value) {
    if (metrics.size() < kMostNames || metrics.contains(name)) metrics[name] = number_in(value);
  };
  // The last steps may be announced after the result.
  for (const auto& [name, value] : part(event, "metrics").items()) {
    if (!trials.measure(name, number_in(value)) && !saved_step) take(name, value);
  }
  for (const auto& [name, value] : part(event, "counters").items()) {
    take(name, value);
    if (metrics.contains(name)) counter_names_.insert(name);
  }
  if (event.contains("bytes"))
    last_commit = {step, last_event_at, count(event, "bytes"), event.value("seconds", 0.0)};
}

void JobView::on_incident(const std::string& name, const Json& event) {
  Finding incident{.kind = name,
                   .cause = event.value("cause", ""),
                   .time = last_event_at,
                   .role = event.value("role", name == "leader" ? "master" : "worker"),
                   .process = process_in(event)};
  incident.text = news_of(name, event, name_of(incident.role, incident.process));
  if (incident.text.empty()) return;
  if (name == "retried") incident.partition = event.value("partition", 0U);
  if (incidents.size() == kIncidentsKept) incidents.pop_front();
  incidents.push_back(std::move(incident));
  ++incident_count;
}

// It keeps the moments at which the value changed, so that slow steps give a steady rate.
void JobView::extend(Trend& trend, Point mark) {
  if (!trend.empty() && mark.value == trend.back().value) return;
  if (!trend.empty() && (mark.value < trend.back().value || mark.time <= trend.back().time))
    trend.clear();
  trend.push_back(mark);
  while (trend.size() > 3 && mark.time - trend[1].time > kTrendSeconds) trend.pop_front();
}

std::optional<double> JobView::slope(const Trend& trend) {
  if (trend.size() < 2) return std::nullopt;
  return (trend.back().value - trend.front().value) / (trend.back().time - trend.front().time);
}

}  // namespace bsp::watch
