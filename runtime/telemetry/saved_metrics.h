#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/stored.pb.h"

namespace bsp::runtime {

// The metrics of the model that an app has saved.
struct SavedMetrics {
  uint64_t step = 0;  // That made the model. 0 if it is the last, or is not known.
  std::vector<std::pair<std::string, double>> values;
};

// An app that stops early saves its best model, and not the one that its last metrics are about.
// This remembers the metrics of both. A leader has them for every step, whereas a log is thinned.
class MetricHistory {
 public:
  void add(uint64_t step, const proto::StepNote& note);
  // `figures` are those of the app's result. None if the last metrics agree with them.
  std::optional<SavedMetrics> of_saved_model(const std::map<std::string, double>& figures) const;

 private:
  SavedMetrics newest_;  // Its step is the last that had a validation loss.
  SavedMetrics best_;
  std::string loss_name_;
  double least_loss_ = 0;
};

}  // namespace bsp::runtime
