#include "apps/kmeans/means.h"

#include <algorithm>
#include <cmath>

#include "apps/common/sparse.h"

namespace bsp::apps {

void SparseSums::assign(const Points& points, std::span<const double> point_weights,
                        std::span<const Nearest> nearest, size_t centers, size_t most_points) {
  struct Members {
    std::vector<uint32_t> rows;
    double weight = 0;
    double left_out = 0;  // The weight of the others.
  };
  std::vector<Members> members(centers);
  for (uint32_t row = 0; row < points.rows; ++row) {
    Members& own = members[nearest[row].center];
    const bool is_taken = own.rows.size() < most_points;
    if (is_taken) own.rows.push_back(row);
    (is_taken ? own.weight : own.left_out) += weight_of(point_weights, row);
  }
  rows = {.offsets = {0}};
  std::vector<uint32_t> numbers;
  std::vector<double> sums;
  for (const auto& [own, own_weight, left_out] : members) {
    numbers.clear();
    for (const uint32_t row : own) {
      numbers.insert(numbers.end(), points.entries(row).indices.begin(),
                     points.entries(row).indices.end());
    }
    const UsedFeatures used =
        numbers.empty() ? UsedFeatures() : renumber(numbers, points.width - points.dense_width);
    sums.assign(used.features.size(), 0);
    const uint32_t* number = numbers.data();
    for (const uint32_t row : own) {
      const double weight =
          weight_of(point_weights, row) + left_out * (weight_of(point_weights, row) / own_weight);
      for (const double value : points.entries(row).values) sums[*number++] += weight * value;
    }
    rows.indices.insert(rows.indices.end(), used.features.begin(), used.features.end());
    for (const uint32_t place : used.numbers) rows.values.push_back(sums[place]);
    rows.offsets.push_back(rows.indices.size());
  }
}

void SparseSums::reduce(const SparseSums& other) {
  if (other.rows.offsets.empty()) return;
  SparseRows both{.offsets = {0}};
  both.indices.reserve(rows.indices.size() + other.rows.indices.size());
  both.values.reserve(rows.indices.size() + other.rows.indices.size());
  for (size_t c = 0; c + 1 < other.rows.offsets.size(); ++c) {
    for_either(row_of(rows, c), row_of(other.rows, c),
               [&](uint32_t index, double ours, double theirs) {
                 both.indices.push_back(index);
                 both.values.push_back(ours + theirs);
               });
    both.offsets.push_back(both.indices.size());
  }
  rows = std::move(both);
}

ClusterAccumulator ClusterSums::accumulator(size_t count, std::span<const double> dense,
                                            std::span<const double> point_weights) {
  weights.resize(count);
  offset_sums.resize(dense.size());
  return {dense.data(), weights.data(), offset_sums.data(), point_weights};
}

double ClusterSums::add(const Points& points, std::span<const double> point_weights,
                        const Centers& centers, double drift, std::span<Nearest> nearest) {
  const double inertia = assign_and_add_up(
      points, centers, drift, nearest, accumulator(centers.count, centers.dense, point_weights));
  if (points.has_sparse()) sparse.assign(points, point_weights, nearest, centers.count);
  return inertia;
}

CenterMovement move_to_means(const ClusterSums& sums, Points& centers) {
  const bool moves_sparse = centers.has_sparse();
  SparseRows moved{.offsets = {0}};
  moved.indices.reserve(sums.sparse.rows.indices.size());
  moved.values.reserve(sums.sparse.rows.indices.size());
  CenterMovement move;
  for (size_t c = 0; c < centers.rows; ++c) {
    const double weight = sums.weights[c];
    double squares = 0;
    for (size_t at = c * centers.dense_width; at < (c + 1) * centers.dense_width; ++at) {
      const double before = centers.dense[at];
      if (weight > 0) centers.dense[at] += sums.offset_sums[at] / weight;
      squares += (centers.dense[at] - before) * (centers.dense[at] - before);
    }
    if (moves_sparse) {
      for_either(centers.entries(c), row_of(sums.sparse.rows, c),
                 [&](uint32_t index, double before, double sum) {
                   const double mean = weight > 0 ? sum / weight : before;
                   squares += (mean - before) * (mean - before);
                   if (mean == 0) return;
                   moved.indices.push_back(index);
                   moved.values.push_back(mean);
                 });
      moved.offsets.push_back(moved.indices.size());
    }
    move.gain += weight * squares;
    move.drift = std::max(move.drift, std::sqrt(squares));
  }
  if (moves_sparse) centers.sparse = std::move(moved);
  return move;
}

}  // namespace bsp::apps
