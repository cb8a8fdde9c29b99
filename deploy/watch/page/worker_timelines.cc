#include "deploy/watch/page/worker_timelines.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bsp::deploy {
namespace {

// Of all timelines together, so that a browser draws them quickly.
constexpr size_t kMostCells = 24'000;
constexpr size_t kLeastCellsInTimeline = 8;
// Those that are gone, and those that have yet to find a new leader.
constexpr size_t kMostAbsent = 4096;
constexpr size_t kMostSilences = 50;

}  // namespace

void WorkerTimelines::add(double at, const event::Sample& sample) {
  for (const event::WorkerSample& worker : sample.workers) {
    const double clock = worker.seconds.total();
    const auto [place, is_new] =
        timelines_.try_emplace(worker.process, Timeline{worker.process, at - clock});
    Timeline& timeline = place->second;
    if (is_new) timeline.series.add({});
    // Every sample arrives with some delay, so the earliest estimate of the origin is the best.
    timeline.origin = std::min(timeline.origin, at - clock);
    rejoin(at, worker.process);
    timeline.seen_at = at;
    timeline.heard_at = at - worker.heartbeat_age_seconds;
    timeline.activity = worker.activity;
    timeline.end_cause.clear();
    if (clock > timeline.series.points().back().at) timeline.series.add({clock, worker.seconds});
    if (worker.is_silent()) note_silence(timeline, at);
  }
  while (timelines_.size() > sample.workers.size() + kMostAbsent) {
    timelines_.erase(
        std::ranges::min_element(timelines_, {}, [](auto& each) { return each.second.seen_at; }));
  }
}

void WorkerTimelines::end(double at, const event::ProcessId& worker, const std::string& end_cause,
                          bool has_died) {
  const auto found = timelines_.find(worker);
  if (found == timelines_.end() || !found->second.end_cause.empty()) return;
  Timeline& timeline = found->second;
  if (!has_died) note_silence(timeline, at);
  timeline.seen_at = at;
  timeline.end_cause = end_cause;
  timeline.may_return = !has_died;
}

void WorkerTimelines::rejoin(double at, const event::ProcessId& worker) {
  const auto found = timelines_.find(worker);
  if (found != timelines_.end() && std::exchange(found->second.may_return, false))
    found->second.silences.back().second = at;
}

void WorkerTimelines::end_all(const std::string& end_cause) {
  for (auto& [name, timeline] : timelines_) {
    if (timeline.end_cause.empty()) timeline.end_cause = end_cause;
    timeline.may_return = false;
  }
}

void WorkerTimelines::note_silence(Timeline& timeline, double until) {
  if (!timeline.silences.empty() && timeline.heard_at < timeline.silences.back().second) {
    timeline.silences.back().second = until;
    return;
  }
  if (timeline.silences.size() == kMostSilences) timeline.silences.erase(timeline.silences.begin());
  timeline.silences.emplace_back(timeline.heard_at, until);
}

// As assets/timeline.js reads them.
std::vector<int64_t> WorkerTimelines::cells_of(const Timeline& timeline, size_t most) {
  DownsampledSeries<Point> series = timeline.series;
  series.downsample_to(most);
  std::vector<int64_t> cells;
  const auto add = [&cells](double end, double load, double compute, double transfer) {
    cells.insert(cells.end(), {std::llround(1000 * end), std::llround(100 * load),
                               std::llround(100 * compute), std::llround(100 * transfer)});
  };
  const std::vector<Point>& points = series.points();
  for (size_t i = 1; i < points.size(); ++i) {
    const auto share = [&](double event::TimeSpent::* part) {
      return (points[i].spent.*part - points[i - 1].spent.*part) /
             (points[i].at - points[i - 1].at);
    };
    add(timeline.origin + points[i].at, share(&event::TimeSpent::load),
        share(&event::TimeSpent::compute), share(&event::TimeSpent::transfer));
  }
  // It is assumed to have kept its activity since its last sample.
  const auto is_at = [&](const char* activity) {
    return timeline.activity == activity ? 1.0 : 0.0;
  };
  if (timeline.seen_at > timeline.origin + points.back().at)
    add(timeline.seen_at, is_at("load"), is_at("compute"), is_at("transfer"));
  return cells;
}

nlohmann::json WorkerTimelines::to_json(const watch::JobView& view) const {
  const size_t most =
      std::max(kMostCells / std::max<size_t>(timelines_.size(), 1), kLeastCellsInTimeline);
  nlohmann::json all = nlohmann::json::array();
  for (const auto& [name, timeline] : timelines_) {
    const event::TimeSpent& spent = timeline.series.points().back().spent;
    all.push_back({{"name", view.name_of("worker", timeline.process)},
                   {"pid", timeline.process.pid},
                   {"host", timeline.process.host},
                   {"from", timeline.origin},
                   {"to", timeline.seen_at},
                   {"fate", timeline.end_cause},
                   {"busy", spent.total() > 0 ? spent.busy() / spent.total() : 0},
                   {"cells", cells_of(timeline, most)},
                   {"silences", timeline.silences}});
  }
  return all;
}

}  // namespace bsp::deploy
