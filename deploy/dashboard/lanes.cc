#include "deploy/dashboard/lanes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bsp::deploy {
namespace {

// Of all lanes together: what a browser draws in a blink.
constexpr size_t kMostCells = 24'000;
constexpr size_t kLeastCellsInLane = 8;
// Those that are gone, and those that have yet to find a new leader.
constexpr size_t kMostAbsent = 4096;
constexpr size_t kMostSilences = 50;

}  // namespace

void Lanes::add(double at, const watch::Sample& sample) {
  for (const watch::WorkerView& worker : sample.workers) {
    const double clock = worker.seconds.total();
    const auto [place, is_new] = lanes_.try_emplace({worker.process.host, worker.process.pid},
                                                    Lane{worker.process, at - clock});
    Lane& lane = place->second;
    if (is_new) lane.readings.add({});
    // Every reading is late by some time, and the least late is the best.
    lane.origin = std::min(lane.origin, at - clock);
    rejoin(at, worker.process);
    lane.seen_at = at;
    lane.heard_at = at - worker.heartbeat_age_seconds;
    lane.activity = worker.activity;
    lane.fate.clear();
    if (clock > lane.readings.points().back().at) lane.readings.add({clock, worker.seconds});
    if (worker.is_silent()) note_silence(lane, at);
  }
  while (lanes_.size() > sample.workers.size() + kMostAbsent) {
    lanes_.erase(
        std::ranges::min_element(lanes_, {}, [](auto& each) { return each.second.seen_at; }));
  }
}

void Lanes::end(double at, const watch::Process& worker, const std::string& fate, bool has_died) {
  const auto found = lanes_.find({worker.host, worker.pid});
  if (found == lanes_.end() || !found->second.fate.empty()) return;
  Lane& lane = found->second;
  if (!has_died) note_silence(lane, at);
  lane.seen_at = at;
  lane.fate = fate;
  lane.may_return = !has_died;
}

void Lanes::rejoin(double at, const watch::Process& worker) {
  const auto found = lanes_.find({worker.host, worker.pid});
  if (found != lanes_.end() && std::exchange(found->second.may_return, false))
    found->second.silences.back().second = at;
}

void Lanes::end_all(const std::string& fate) {
  for (auto& [name, lane] : lanes_) {
    if (lane.fate.empty()) lane.fate = fate;
    lane.may_return = false;
  }
}

void Lanes::note_silence(Lane& lane, double until) {
  if (!lane.silences.empty() && lane.heard_at < lane.silences.back().second) {
    lane.silences.back().second = until;
    return;
  }
  if (lane.silences.size() == kMostSilences) lane.silences.erase(lane.silences.begin());
  lane.silences.emplace_back(lane.heard_at, until);
}

// As page/timeline.js reads them.
std::vector<int64_t> Lanes::cells_of(const Lane& lane, size_t most) {
  Folded<Reading> readings = lane.readings;
  readings.fold_to(most);
  std::vector<int64_t> cells;
  const auto add = [&cells](double end, double load, double compute, double transfer) {
    cells.insert(cells.end(), {std::llround(1000 * end), std::llround(100 * load),
                               std::llround(100 * compute), std::llround(100 * transfer)});
  };
  const std::vector<Reading>& points = readings.points();
  for (size_t i = 1; i < points.size(); ++i) {
    const auto share = [&](double watch::TimeSpent::* part) {
      return (points[i].spent.*part - points[i - 1].spent.*part) /
             (points[i].at - points[i - 1].at);
    };
    add(lane.origin + points[i].at, share(&watch::TimeSpent::load),
        share(&watch::TimeSpent::compute), share(&watch::TimeSpent::transfer));
  }
  // Since its last reading, it is taken to have gone on with the same.
  const auto is_at = [&](const char* activity) { return lane.activity == activity ? 1.0 : 0.0; };
  if (lane.seen_at > lane.origin + points.back().at)
    add(lane.seen_at, is_at("load"), is_at("compute"), is_at("transfer"));
  return cells;
}

nlohmann::json Lanes::to_json(const watch::JobView& view) const {
  const size_t most = std::max(kMostCells / std::max<size_t>(lanes_.size(), 1), kLeastCellsInLane);
  nlohmann::json all = nlohmann::json::array();
  for (const auto& [name, lane] : lanes_) {
    const watch::TimeSpent& spent = lane.readings.points().back().spent;
    all.push_back({{"name", view.name_of("worker", lane.process)},
                   {"pid", lane.process.pid},
                   {"host", lane.process.host},
                   {"from", lane.origin},
                   {"to", lane.seen_at},
                   {"fate", lane.fate},
                   {"busy", spent.total() > 0 ? spent.busy() / spent.total() : 0},
                   {"cells", cells_of(lane, most)},
                   {"silences", lane.silences}});
  }
  return all;
}

}  // namespace bsp::deploy
