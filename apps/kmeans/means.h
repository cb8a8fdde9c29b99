// From the points of each center to their mean.
#pragma once

#include <span>

#include "apps/kmeans/nearest.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// A field for a Partial: for each center, a row with the weighted sum of its points' sparse
// entries. It is never larger than those are.
struct SparseSums {
  SparseRows rows;

  // If a center has more than `most_points`, so many of them stand for all.
  void assign(const Points& points, std::span<const double> point_weights,
              std::span<const Nearest> nearest, size_t centers, size_t most_points = SIZE_MAX);
  void reduce(const SparseSums& other);
};

// A field for a Partial.
struct ClusterSums {
  SumArray<double> weights;
  SumArray<double> offset_sums;  // See ClusterAccumulator.
  SparseSums sparse;

  // Makes room for the sums of `count` centers, which have these dense features.
  ClusterAccumulator accumulator(size_t count, std::span<const double> dense,
                                 std::span<const double> point_weights);
  // Assigns the points as assign_and_add_up() does, and returns their inertia.
  double add(const Points& points, std::span<const double> point_weights, const Centers& centers,
             double drift, std::span<Nearest> nearest);
};

struct CenterMovement {
  double gain = 0;   // By how much the inertia falls, before any point changes its center.
  double drift = 0;  // The longest distance that a center went.
};

// Moves each center that has points to their mean.
CenterMovement move_to_means(const ClusterSums& sums, Points& centers);

}  // namespace bsp::apps
