// Where the bins of one numeric feature begin.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "apps/gbdt/sampling.h"

namespace bsp::apps::gbdt {

struct Cut {
  Key least_key = 0;
  std::optional<double> exact;  // If smaller numbers with that key belong to the bin before.
};

// What the survey has found of a feature.
struct Distribution {
  std::span<const double> sample;  // Sorted.
  std::span<const float> weights;  // Of those numbers; empty if all are equal.
  double values = 0;               // The weight of the cells that the sample stands for.
  std::optional<double> zeros;     // That of the zeros, if there are any.
};

// Bins of about equal weight, after that of missing cells.
std::vector<Cut> find_cuts(const FeaturePlan& quota, const Distribution& found,
                           const Schema& features);

}  // namespace bsp::apps::gbdt
