// Finds each point's nearest center. A fast product of floats rules most centers out, with room for
// its own rounding, and doubles decide among the rest. So the shortcuts never change the answer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "apps/common/kernel.h"
#include "apps/kmeans/points.h"

namespace bsp::apps {

// The centers' sparse entries, feature after feature, so that a point meets only those of its own.
// A feature that many centers have gets a value for each, so that no `centers` need be read.
struct InvertedIndex {
  std::vector<uint32_t> starts;   // Of each feature's entries, and then their end.
  std::vector<uint32_t> centers;  // Rising within a feature.
  std::vector<double> values;
  std::vector<double> norms;  // Each center's, squared.

  void assign(const Points& points, size_t first, size_t last);

  // This and distances() give squared distances over the sparse features, with the same bits.
  double distance(Points::Entries point, uint32_t center) const {
    double product = 0;
    for (size_t i = 0; i < point.indices.size(); ++i) {
      const uint32_t* first = centers.data() + starts[point.indices[i]];
      const uint32_t* last = centers.data() + starts[point.indices[i] + 1];
      const bool all_have_it = static_cast<size_t>(last - first) == norms.size();
      const uint32_t* own = all_have_it ? first + center : std::lower_bound(first, last, center);
      if (own != last && *own == center) product += point.values[i] * values[own - centers.data()];
    }
    return sparse_distance(squared_norm(point.values), norms[center], product);
  }

  // Inlined, so that it gets the instruction set of its caller.
  [[gnu::always_inline]] void distances(Points::Entries point, double* __restrict out) const {
    const size_t count = norms.size();
    std::fill_n(out, count, 0.0);
    // The lengths of the lists are hard to foresee, and would hold up the loads behind them.
    for (const uint32_t index : point.indices) {
      __builtin_prefetch(values.data() + starts[index]);
      __builtin_prefetch(values.data() + starts[index] + 8);
      __builtin_prefetch(centers.data() + starts[index]);
    }
    for (size_t i = 0; i < point.indices.size(); ++i) {
      const double value = point.values[i];
      const size_t first = starts[point.indices[i]];
      const size_t last = starts[point.indices[i] + 1];
      if (last - first == count) {
        for (size_t c = 0; c < count; ++c) out[c] += value * values[first + c];
      } else {
        for (size_t at = first; at < last; ++at) out[centers[at]] += value * values[at];
      }
    }
    const double norm = squared_norm(point.values);
    for (size_t c = 0; c < count; ++c) out[c] = sparse_distance(norm, norms[c], out[c]);
  }
};

struct Centers {
  // Squares beyond these leave the range of floats.
  static constexpr float kTiny = 1e-36F;
  static constexpr float kHuge = 1e36F;

  uint64_t count = 0;
  std::vector<double> dense;  // Center after center.
  InvertedIndex sparse;       // Empty if all features are dense.

  // For the floats. With x a point's dense features less `origin`, their squared distance from a
  // center's is at least bias + x * panel + shrink * |x|^2.
  std::vector<double> origin;
  std::vector<float> panel;  // Feature after feature, each as long as `bias`.
  std::vector<float> bias;   // Padded with infinity.
  float shrink = 1;

  // Takes rows `first` to `last`, which is left out. Keeps its buffers.
  void assign(const Points& points, size_t first, size_t last);
  void assign(const Points& points) { assign(points, 0, points.rows); }
};

struct Nearest {
  double distance = std::numeric_limits<double>::infinity();  // Squared.
  float clearance = 0;  // No other center is nearer than this. Not squared.
  int32_t center = -1;
};

// Each point's squared distance to one center, which is given in full. They must not be narrow.
extern Kernel<void(const Points& points, const double* center, double* out)> measure_distances;

// Moves points to any of `centers` that is nearer than what they have. They are numbered from
// `first_number`.
extern Kernel<void(const Points& points, const Centers& centers, int32_t first_number,
                   std::span<Nearest> nearest)>
    find_nearer;

// Adds up the dense features of each center's points, as differences from it, so that little is
// rounded away.
struct ClusterAccumulator {
  const double* centers;
  double* weights;
  double* offset_sums;
  std::span<const double> point_weights;  // Empty if each weighs 1.
};
// Both return the weighted sum of squared distances.
extern Kernel<double(const Points& points, std::span<const Nearest> nearest,
                     const ClusterAccumulator& accumulator)>
    add_up;
// Assigns the points first. `nearest` is new, or from centers that have moved at most `drift`
// since.
extern Kernel<double(const Points& points, const Centers& centers, double drift,
                     std::span<Nearest> nearest, const ClusterAccumulator& accumulator)>
    assign_and_add_up;

}  // namespace bsp::apps
