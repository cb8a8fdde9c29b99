// Finds each point's nearest center. A fast product of floats rules most centers out, with room for
// its own rounding, and doubles decide among the rest. So the shortcuts never change the answer.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "apps/kmeans/centers.h"

namespace bsp::apps {

struct Nearest {
  double distance = std::numeric_limits<double>::infinity();  // Squared.
  float clearance = 0;  // No other center is nearer than this. Not squared.
  int32_t center = -1;
};

// Each point's squared distance to one center, which is given in full. They must not be narrow.
void measure_distances(const Points& points, const double* center, double* out);

// Moves points to any of `centers` that is nearer than what they have. They are numbered from
// `first_number`.
void find_nearer(const Points& points, const Centers& centers, int32_t first_number,
                 std::span<Nearest> nearest);

// Adds up the dense features of each center's points, as differences from it, so that little is
// rounded away.
struct ClusterAccumulator {
  const double* centers;
  double* weights;
  double* pulls;
  std::span<const double> point_weights;  // Empty if each weighs 1.
};
// Both return the weighted sum of squared distances.
double add_up(const Points& points, std::span<const Nearest> nearest,
              const ClusterAccumulator& tally);
// Assigns the points first. `nearest` is new, or from centers that have moved at most `drift`
// since.
double assign_and_add_up(const Points& points, const Centers& centers, double drift,
                         std::span<Nearest> nearest, const ClusterAccumulator& tally);

}  // namespace bsp::apps
