// Finds the inputs and labels whose standard deviation is the work of a few far values, such as a
// code of 999999 for "unknown". Standardising would leave their other rows all alike.
#pragma once

#include <optional>
#include <vector>

#include "apps/common/scale.h"
#include "apps/mlp/rows.h"

namespace bsp::apps {

// Nothing, unless a column's `stddev` is far above the spread of this sample of it.
std::optional<Scale> usual_among_outliers(std::vector<double> sample, double stddev);

// A field for a Partial: a few hundred rows.
struct RowSample {
  std::vector<double> cells;  // The dense features, row after row.
  std::vector<double> labels;

  // Takes the partition's share. Its rows must have been shuffled.
  void take(const MlpRows& examples, const Inputs& inputs, const Schema& schema, double share);
  void reduce(const RowSample& other);

  // Centers and scales such inputs by their usual values, and has them compressed.
  void tame(Inputs& inputs) const;
};

}  // namespace bsp::apps
