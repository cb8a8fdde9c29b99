// The workers' side of a linear model: its loss and the derivatives, over one partition.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/metrics.h"
#include "apps/linear/feature_matrix.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

struct LinearRows {
  Task task = Task::kRegression;
  uint64_t outputs = 1;
  FeatureMatrix features;
  // Both are padded with zeros, like the last tile.
  std::vector<double> labels;
  std::vector<double> weights;
};

// The shifts and the row weight that all partitions use.
struct Normalization {
  Shifts shifts;     // The parameters apply to the features less these.
  double share = 0;  // The share of the total weight that a row of weight 1 has.
};

// A row's margin is the score of its own class minus the best other score.
struct MarginRange {
  Min<double> least;
  Max<double> greatest;
};

// Tile after tile, and in each output after output.
using Predictions = std::vector<double>;

void predict(const LinearRows& examples, const Normalization& normalization,
             std::span<const double> point, Predictions& out);
// Answers any query but a product, and predicts on the way. `margins` may be null.
void evaluate(const LinearRows& examples, const Normalization& normalization,
              const LossQuery& query, Predictions& predictions, LossSums& out,
              MarginRange* margins);
void multiply_hessian(const LinearRows& examples, const Normalization& normalization,
                      const Predictions& predictions, std::span<const float> direction,
                      SparseSum<float>& out);
void measure(const LinearRows& examples, const Normalization& normalization,
             std::span<const double> point, MetricSums::Extent extent, MetricSums& out);

}  // namespace bsp::apps
