#include "deploy/watch/page/job_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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

const char* tone_of_incident(const coord::Event& event) {
  if (event.is<event::Leader, event::RolledBack>()) return "recovered";
  return event.is<event::Benched, event::Stalled>() ? "slow" : "failed";
}

template <class Items, class Row>
Json rows_of(const Items& items, Row row) {
  Json rows = Json::array();
  for (const auto& item : items) rows.push_back(row(item));
  return rows;
}

// What `bsp-run status --json` prints, and some more.
nlohmann::ordered_json status_of(const watch::JobView& view, double now) {
  nlohmann::ordered_json status = watch::status_json(view, now);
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

void JobHistory::add(const coord::Event& event) {
  const double time = event.time() > 0 ? event.time() : view_.last_event_at;
  const auto* launch = event.as<event::Job>();
  if (launch != nullptr && !view_.run.empty() && launch->run != view_.run) *this = {};
  const uint64_t incidents = view_.incident_count;
  const double started_at = view_.started_at;
  follow_steps(event);
  view_.add(event);
  const bool is_resumed =
      launch != nullptr && view_.earlier_seconds > 0 && view_.started_at != started_at;
  if (is_resumed) clock_ = std::max(clock_, view_.earlier_seconds);
  if (origin_ == 0) known_from_ = clock_;
  if (origin_ == 0 || is_resumed) origin_ = time - clock_;
  clock_ = std::max(clock_, time - origin_);
  if (is_resumed) {
    timelines_.end_all("stopped with the job");
    annotate(event, kMinor, "the job was resumed");
  }
  if (view_.incident_count > incidents)
    annotate(event, tone_of_incident(event), view_.incidents.back().text);
  if (event.as_sample() != nullptr) return on_sample();
  if (const auto* commit = event.as<event::Committed>()) return on_committed(*commit);
  on_other(event);
}

// Whoever notices a loss first knows no step, and the last sample may be many steps old.
void JobHistory::follow_steps(const coord::Event& event) {
  const uint64_t step = event.step().value_or(0);
  step_ = event.is<event::Leader, event::RolledBack>() ? step : std::max(step_, step);
  if (!event.is<event::Dropped, event::Leader>()) return;
  const bool is_worker = event.is<event::Dropped>();
  const event::ProcessId lost = is_worker ? event.process() : view_.leader;
  const auto found = std::ranges::find_if(
      annotations_, [&](const Annotation& each) { return each.lost.is(lost); });
  if (lost.pid == 0 || found == annotations_.end()) return;
  found->step = is_worker ? step : std::max(found->step, step);
  found->lost = {};
}

void JobHistory::on_sample() {
  const event::Sample& sample = view_.sample;
  if (view_.sampled_at <= sampled_at_) return;
  sampled_at_ = view_.sampled_at;
  timelines_.add(clock_, sample);
  uint64_t memory = 0;
  for (const event::WorkerSample& worker : sample.workers)
    memory = std::max(memory, worker.memory_bytes);
  usage_.add({clock_, sample.step, memory, sample.peak_memory_bytes, sample.spilled_bytes});
}

void JobHistory::on_committed(const event::Committed& commit) {
  const uint64_t step = commit.step;
  if (step <= charted_step_) return;
  charted_step_ = step;
  if (commit.bytes) {
    commits_.add({clock_, *commit.bytes, commit.seconds.value_or(0)});
    ++commit_count_;
  }
  if (!commit.counters.empty()) counters_ = {commit.counters.begin(), commit.counters.end()};
  for (const auto& [name, value] : commit.metrics) {
    if (name.starts_with(watch::Trials::kResultPrefix) && !view_.trials.empty()) continue;
    if (trial_curves_.add(view_.trials, name, value)) continue;
    if (name == "progress" || (curves_.size() == kMostCurves && !curves_.contains(name))) continue;
    Curve& curve = curves_[name];
    if (!std::isnan(value)) {
      curve.series.add({static_cast<double>(step), value});
    } else if (curve.not_finite_at == 0) {
      curve.not_finite_at = step;
    }
  }
}

void JobHistory::on_other(const coord::Event& event) {
  if (const auto* dropped = event.as<event::Dropped>()) {
    timelines_.end(clock_, dropped->process, dropped->cause, !dropped->silent);
  } else if (const auto* joined = event.as<event::Joined>()) {
    timelines_.rejoin(clock_, joined->process);
  } else if (const auto* late = event.as<event::Speculated>()) {
    annotate(event, "slow",
             fmt::format("{} is late, so others compute partitions {} too: {}",
                         view_.name_of("worker", late->process), late->partitions, late->reason));
  } else if (const auto* moved = event.as<event::Moved>()) {
    annotate(event, kMinor,
             fmt::format("partitions {} moved from {} to {}: {}", moved->partitions,
                         view_.name_of("worker", moved->from),
                         view_.name_of("worker", moved->process), moved->reason));
  } else if (const auto* skimmed = event.as<event::Skimmed>()) {
    for (const auto& [name, count] : skimmed->counts) {
      if (name == event::Moved::kName || name == event::Speculated::kName ||
          name == event::Benched::kName)
        annotations_left_out_ += count;
    }
  } else if (const auto* command = event.as<event::Command>()) {
    annotate(event, kMinor, fmt::format("{}: {}", command->verb, command->reason));
  } else if (const auto* message = event.as<event::Message>()) {
    if (messages_.size() == kMostMessages) return;
    const std::string from =
        message->partition ? fmt::format("partition {}", *message->partition) : "the master";
    messages_.push_back({clock_, message->step, "", from + ": " + message->text});
  }
}

// When there are too many, the first ones stay, since they hold the first cause. Of the others the
// minor ones go first.
void JobHistory::annotate(const coord::Event& event, const std::string& tone,
                          const std::string& text) {
  annotations_.push_back({clock_, event.step().value_or(step_), tone, text,
                          event.is<event::Lost>() ? event.process() : event::ProcessId()});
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
  const auto annotation = [](const Annotation& each) {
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
      {"marks", rows_of(annotations_, annotation)},
      {"marks_left_out", annotations_left_out_},
      {"counters", counters_},
      {"messages", rows_of(messages_, annotation)}};
  constexpr auto kReplace = Json::error_handler_t::replace;
  return fmt::format(R"({{"format":{},"status":{},"past":{}}})", kPageFormat,
                     status_of(view_, now).dump(-1, ' ', false, kReplace),
                     past.dump(-1, ' ', false, kReplace));
}

}  // namespace bsp::deploy
