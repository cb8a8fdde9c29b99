// How good predictions are, over all rows and never as a mean of the partitions' figures.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "apps/common/auc_sketch.h"
#include "apps/common/objective.h"
#include "bsp/context.h"
#include "bsp/output.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// Those that do not apply, or were not asked for, are NaN.
struct Metrics {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

  uint64_t rows = 0;
  double auc = kNone;
  double logloss = kNone;
  double accuracy = kNone;
  double rmse = kNone;

  // What early stopping watches.
  double loss() const;
  Json json() const;
  // "auc 0.912, logloss 0.301, accuracy 0.871"
  std::string text() const;
  // Shows each as a metric of the step, named like "validation_auc".
  void record(const Context& context, std::string_view prefix) const;
};

// A field for a Partial. Left untouched, it costs next to nothing.
struct MetricSums {
  // AUC takes a sort of the scores, and up to 768 KiB in the answer.
  enum class Extent { kLoss, kAll };

  Sum<uint64_t> rows;
  Sum<double> weight;
  Sum<double> loss;
  Sum<double> hits;
  AucSketch ranking;

  // Best called once for all of a partition's rows. T is float or double.
  template <class T>
  void add_scores(const LabelView<T>& outcomes, const T* scores, Extent extent);
  // For a model that gives what activate() does.
  template <class T>
  void add_predictions(const LabelView<T>& outcomes, const T* predictions, Extent extent);

  Metrics metrics(Task task) const;
};

}  // namespace bsp::apps
