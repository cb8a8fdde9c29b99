// A partition's rows, and the options that say which they are.
#pragma once

#include <optional>
#include <vector>

#include "apps/common/training.h"
#include "apps/kmeans/points.h"

namespace bsp::apps {

struct KmeansOptions {
  std::optional<uint32_t> k;
  uint32_t iterations = 300;
  uint32_t restarts = 1;
  double tolerance = 1e-7;
  TrainingOptions training;

  void declare(Flags& flags);
  // Throws an InputError at options that do not suit each other or the input.
  void check(const Schema& schema) const;

  uint64_t clusters() const;
};

struct WeightedPoints {
  Points points;
  std::vector<double> weights;  // Empty if each weighs 1.

  static WeightedPoints encode(Table table, const Schema& schema, const KmeansOptions& options);
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

}  // namespace bsp::apps
