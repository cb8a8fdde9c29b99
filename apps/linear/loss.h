// The workers' side of a linear model: its loss and the derivatives, over one partition.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/metrics.h"
#include "apps/linear/features.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

struct Examples {
  Task task = Task::kRegression;
  uint64_t outputs = 1;
  Features features;
  // Both are padded with zeros, like the last tile.
  std::vector<double> labels;
  std::vector<double> weights;
};

// What all partitions have agreed.
struct Frame {
  Shifts shifts;     // The parameters apply to the features less these.
  double share = 0;  // Of the whole input's weight, for a row of weight 1.
};

// By how much a row's own class leads the best other one.
struct Leads {
  Min<double> least;
  Max<double> greatest;
};

// Tile after tile, and in each output after output.
using Predictions = std::vector<double>;

void predict(const Examples& examples, const Frame& frame, std::span<const double> point,
             Predictions& out);
// Answers any query but a product, and predicts on the way. `leads` may be null.
void evaluate(const Examples& examples, const Frame& frame, const Query& query,
              Predictions& predictions, Answer& out, Leads* leads);
void multiply_hessian(const Examples& examples, const Frame& frame, const Predictions& predictions,
                      std::span<const float> direction, SparseSum<float>& out);
void measure(const Examples& examples, const Frame& frame, std::span<const double> point,
             Measures::Extent extent, Measures& out);

}  // namespace bsp::apps
