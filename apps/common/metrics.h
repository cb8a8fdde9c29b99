// The quality of predictions, measured over all rows and never as a mean of the partitions'
// figures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "apps/common/objective.h"
#include "bsp/context.h"
#include "bsp/output.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// The weight of either class at each score, from which the area under the ROC curve follows. It is
// exact up to 32,768 distinct scores. Past that, neighbours are pooled into buckets that hold at
// most 1/8192 of either class, whatever the scale of the scores; ties are never split.
class AucSketch {
 public:
  struct Bucket {
    double score;
    double positive;
    double negative;
  };

  // In any order.
  void add(std::vector<Bucket> rows);
  void reduce(const AucSketch& other) { merge(other.buckets_); }
  // NaN unless both classes have weight.
  double auc() const;

  auto fields() { return std::tie(buckets_); }

 private:
  void merge(const std::vector<Bucket>& sorted);
  void pool();

  std::vector<Bucket> buckets_;  // By rising score.
};

// Those that do not apply, or were not asked for, are NaN.
struct Metrics {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

  uint64_t rows = 0;
  double auc = kNone;
  double logloss = kNone;
  double accuracy = kNone;
  double rmse = kNone;

  // The figure that early stopping compares.
  double loss() const;
  Json json() const;
  // "auc 0.912, logloss 0.301, accuracy 0.871"
  std::string text() const;
  // Shows each as a metric of the step, named like "validation_auc".
  void record(const Context& context, std::string_view prefix) const;
};

// A field for a Partial. Left untouched, it costs next to nothing.
struct MetricSums {
  // AUC takes a sort of the scores, and up to 768 KiB in the Partial.
  enum class Extent { kLoss, kAll };

  Sum<uint64_t> rows;
  Sum<double> weight;
  Sum<double> loss;
  Sum<double> hits;
  AucSketch auc_sketch;

  // Best called once for all of a partition's rows. T is float or double.
  template <class T>
  void add_scores(const LabelView<T>& view, const T* scores, Extent extent);
  // For a model that gives what activate() does.
  template <class T>
  void add_predictions(const LabelView<T>& view, const T* predictions, Extent extent);

  Metrics metrics(Task task) const;
};

}  // namespace bsp::apps
