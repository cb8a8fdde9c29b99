#include "deploy/watch/page/trial_curves.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace bsp::deploy {
namespace {

constexpr size_t kMostMetrics = 16;
constexpr size_t kMostPointsInChart = 12'000;
constexpr size_t kLeastPointsInCurve = 16;
constexpr size_t kMostPointsInCurve = 600;

}  // namespace

bool TrialCurves::add(const watch::Trials& trials, std::string_view name, double value) {
  const size_t slash = name.find('/');
  const watch::Trial* trial = trials.named(name.substr(0, slash));
  if (trial == nullptr || slash == name.npos) return trial != nullptr;
  const std::string metric(name.substr(slash + 1));
  const bool has_room =
      curves_.size() < kMostMetrics || curves_.contains(metric) || metric == trials.metric();
  if (metric == "progress" || std::isnan(value) || !has_room) return true;
  const size_t most =
      std::clamp(kMostPointsInChart / trials.planned(), kLeastPointsInCurve, kMostPointsInCurve);
  DownsampledSeries<Point>& curve = curves_[metric].try_emplace(trial->name, most).first->second;
  const auto step = static_cast<double>(trials.steps_of(*trial));
  // A trial with stateful partitions starts again after an error.
  curve.add({curve.points().empty() ? step : std::max(step, curve.points().back().at), value});
  return true;
}

// As assets/trials.js reads them.
nlohmann::json TrialCurves::to_json() const {
  nlohmann::json charts = nlohmann::json::array();
  for (const auto& [metric, curves] : curves_) {
    nlohmann::json trials;
    for (const auto& [trial, curve] : curves) {
      nlohmann::json& points = trials[trial];
      for (const Point& each : curve.points())
        points.push_back({static_cast<uint64_t>(each.at), each.value});
    }
    charts.push_back({{"name", metric}, {"trials", std::move(trials)}});
  }
  return charts;
}

}  // namespace bsp::deploy
