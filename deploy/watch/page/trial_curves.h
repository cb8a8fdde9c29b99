#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "deploy/watch/page/downsampled_series.h"
#include "runtime/watch/trials.h"

namespace bsp::deploy {

// Each metric of each trial, over the trial's own steps. The more trials, the fewer points each
// has.
class TrialCurves {
 public:
  // False unless `name` is TRIAL/METRIC. `trials` has heard of the step.
  bool add(const watch::Trials& trials, std::string_view name, double value);
  nlohmann::json to_json() const;

 private:
  struct Point {
    double at;
    double value;
    void merge(const Point& later) { *this = later; }
  };

  // By metric, and by trial.
  std::map<std::string, std::map<std::string, DownsampledSeries<Point>>> curves_;
};

}  // namespace bsp::deploy
