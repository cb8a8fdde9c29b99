#include "deploy/watch/page/job_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

constexpr int kPageFormat = 1;
constexpr size_t kMostCurves = 64;
constexpr size_t kMostAnnotations = 500;
constexpr size_t kFirstAnnotationsKept = 100;
constexpr size_t kMostMessages = 1000;
constexpr char kMinor[] = "idle";

const char* tone_of_incident(const std::string& name) {
  if (name == "leader" || name == "rolled_back") return "recovered";
  return name == "benched" || name == "stalled" ? "slow" : "failed";
}

watch::Process process_in(const Json& event, const std::string& prefix = "") {
  return {event.value(prefix + "pid", 0), event.value(prefix + "host", "")};
}

template <class Items, class Row>
Json rows_of(const Items& items, Row row) {
  Json rows = Json::array();
  for (const auto& item : items) rows.push_back(row(item));
  return rows;
}

// What `bsp-run status --json` prints, and some more.
nlohmann::ordered_json status_of(const watch::JobView& view, double now) {
  nlohmann::ordered_json status = view.to_json(now);
  status["started_at"] = view.started_at;
  status["message"] = view.message;
  if (const std::string best = view.trials.best_text(); !best.empty()) status["best_trial"] = best;
  status["step_limit"] = view.step_limit;
  status["answered"] = view.sample.answered;
  status["partition_seconds"] = view.sample.partition_seconds;
  for (size_t i = 0; i < view.sample.slowest.size(); ++i)
    status["slowest_partitions"][i]["description"] = view.sample.slowest[i].description;
  return status;
}

}  // namespace

void JobHistory::Point::merge(const Point& later) {
  *this = {later.at, later.value, std::min(least, later.least), std::max(most, later.most)};
}

void JobHistory::Usage::merge(const Usage& later) {
  *this = {later.at, later.step, std::max(memory_bytes, later.memory_bytes),
           std::max(leader_memory_bytes, later.leader_memory_bytes), later.spilled_bytes};
}

void JobHistory::Commit::merge(const Commit& later) {
  *this = {later.at, std::max(bytes, later.bytes), std::max(seconds, later.seconds)};
}

void JobHistory::add(const Json& event) try {
  const std::string name = event.at("event");
  const double time = name == "skimmed" ? view_.last_event_at : event.at("time").get<double>();
  if (name == "job" && !view_.run.empty() && event.at("run") != view_.run) *this = {};
  const uint64_t incidents = view_.incident_count;
  const double launch = view_.started_at;
  follow_steps(name, event);
  view_.add(event);
  const bool is_resumed = name == "job" && view_.earlier_seconds > 0 && view_.started_at != launch;
  if (is_resumed) clock_ = std::max(clock_, view_.earlier_seconds);
  if (origin_ == 0) known_from_ = clock_;
  if (origin_ == 0 || is_resumed) origin_ = time - clock_;
  clock_ = std::max(clock_, time - origin_);
  if (is_resumed) {
    timelines_.end_all("stopped with the job");
    mark(event, kMinor, "the job was resumed");
  }
  if (view_.incident_count > incidents)
    mark(event, tone_of_incident(name), view_.incidents.back().text);
  if (name == "sample" || name == "progress") return on_sample();
  name == "committed" ? on_committed(event) : on_other(name, event);
} catch (const Json::exception&) {
  // A line that was damaged or edited must not cost the page.
  return;
}

// Whoever notices a loss first knows no step, and the last sample may be many steps old.
void JobHistory::follow_steps(const std::string& name, const Json& event) {
  const uint64_t step = event.value<uint64_t>("step", 0);
  const bool goes_back = name == "leader" || name == "rolled_back";
  step_ = goes_back ? step : std::max(step_, step);
  if (name != "dropped" && name != "leader") return;
  const watch::Process lost = name == "leader" ? view_.leader : process_in(event);
  const auto mark = std::ranges::find_if(
      annotations_, [&](const Annotation& each) { return each.lost.is(lost); });
  if (lost.pid == 0 || mark == annotations_.end()) return;
  mark->step = name == "dropped" ? step : std::max(mark->step, step);
  mark->lost = {};
}

void JobHistory::on_sample() {
  const watch::Sample& sample = view_.sample;
  if (sample.time <= std::exchange(sampled_at_, std::max(sampled_at_, sample.time))) return;
  timelines_.add(clock_, sample);
  uint64_t memory = 0;
  for (const watch::WorkerView& worker : sample.workers)
    memory = std::max(memory, worker.memory_bytes);
  usage_.add({clock_, sample.step, memory, sample.leader_memory_bytes, sample.spilled_bytes});
}

void JobHistory::on_committed(const Json& event) {
  const uint64_t step = event.at("step");
  if (step <= std::exchange(charted_step_, std::max(charted_step_, step))) return;
  if (event.contains("bytes")) {
    commits_.add({clock_, event.at("bytes"), event.at("seconds")});
    ++commit_count_;
  }
  counters_ = event.value("counters", counters_);
  for (const auto& [name, value] : event.at("metrics").items()) {
    if (name.starts_with(watch::Trials::kResultPrefix) && !view_.trials.empty()) continue;
    if (trial_curves_.add(view_.trials, name, value)) continue;
    if (name == "progress" || (curves_.size() == kMostCurves && !curves_.contains(name))) continue;
    Curve& curve = curves_[name];
    if (value.is_number()) {
      curve.series.add({static_cast<double>(step), value.get<double>()});
    } else if (curve.not_finite_at == 0) {
      curve.not_finite_at = step;
    }
  }
}

void JobHistory::on_other(const std::string& name, const Json& event) {
  const std::string cause = event.value("cause", "");
  const std::string reason = event.value("reason", "");
  if (name == "dropped")
    timelines_.end(clock_, process_in(event), cause, cause == "died" || cause == "left");
  if (name == "joined") timelines_.rejoin(clock_, process_in(event));
  if (name == "speculated") {
    mark(event, "slow",
         fmt::format("{} is late, so others compute partitions {} too: {}",
                     view_.name_of("worker", process_in(event)), event.value("partitions", ""),
                     reason));
  } else if (name == "moved") {
    mark(event, kMinor,
         fmt::format("partitions {} moved from {} to {}: {}", event.value("partitions", ""),
                     view_.name_of("worker", process_in(event, "from_")),
                     view_.name_of("worker", process_in(event)), reason));
  } else if (name == "skimmed") {
    for (const char* kind : {"moved", "speculated", "benched"})
      annotations_left_out_ += event.at("counts").value<uint64_t>(kind, 0);
  } else if (name == "command") {
    mark(event, kMinor, fmt::format("{}: {}", event.value("verb", ""), reason));
  } else if (name == "message" && messages_.size() < kMostMessages) {
    const std::string from = event.contains("partition")
                                 ? fmt::format("partition {}", event.value("partition", 0))
                                 : "the master";
    messages_.push_back({clock_, event.at("step"), "", from + ": " + event.value("text", "")});
  }
}

// The first annotations hold the first cause, and a loss matters more than the moves that follow
// it.
void JobHistory::mark(const Json& event, const std::string& tone, const std::string& text) {
  annotations_.push_back({clock_, event.value("step", step_), tone, text,
                          event.at("event") == "lost" ? process_in(event) : watch::Process()});
  if (annotations_.size() <= kMostAnnotations) return;
  const auto later = annotations_.begin() + kFirstAnnotationsKept;
  const auto minor = std::ranges::find(later, annotations_.end(), kMinor, &Annotation::tone);
  annotations_.erase(minor == annotations_.end() ? later : minor);
  ++annotations_left_out_;
}

Json JobHistory::curves_json() const {
  return rows_of(curves_, [](const auto& named) {
    const auto point = [](const Point& each) {
      return each.least == each.most ? Json{each.at, each.value}
                                     : Json{each.at, each.value, each.least, each.most};
    };
    return Json{{"name", named.first},
                {"points", rows_of(named.second.series.points(), point)},
                {"not_finite_at", named.second.not_finite_at}};
  });
}

std::string JobHistory::to_json(double now) const {
  const auto usage = [](const Usage& each) {
    return Json{each.at, each.step, each.memory_bytes, each.leader_memory_bytes,
                each.spilled_bytes};
  };
  const auto commit = [](const Commit& each) { return Json{each.at, each.bytes, each.seconds}; };
  const auto mark = [](const Annotation& each) {
    return Json{{"at", each.at}, {"step", each.step}, {"tone", each.tone}, {"text", each.text}};
  };
  const Json past{
      {"seconds", view_.is_over() || origin_ == 0 ? clock_ : std::max(clock_, now - origin_)},
      {"from", known_from_},
      {"lanes", timelines_.to_json(view_)},
      {"curves", curves_json()},
      {"trial_curves", trial_curves_.to_json()},
      {"course", rows_of(usage_.points(), usage)},
      {"commits", rows_of(commits_.points(), commit)},
      {"commit_count", commit_count_},
      {"marks", rows_of(annotations_, mark)},
      {"marks_left_out", annotations_left_out_},
      {"counters", counters_},
      {"messages", rows_of(messages_, mark)}};
  constexpr auto kReplace = Json::error_handler_t::replace;
  return fmt::format(R"({{"format":{},"status":{},"past":{}}})", kPageFormat,
                     status_of(view_, now).dump(-1, ' ', false, kReplace),
                     past.dump(-1, ' ', false, kReplace));
}

}  // namespace bsp::deploy
