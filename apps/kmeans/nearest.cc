#include "apps/kmeans/nearest.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/kmeans/nearest.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include "apps/kmeans/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {

template <class Cell>
HWY_INLINE double add_rows(const Points& points, size_t first, size_t last,
                           std::span<const Nearest> nearest, const ClusterAccumulator& tally) {
  double inertia = 0;
  for (size_t row = first; row < last; ++row) {
    const double weight = tally.point_weights.empty() ? 1 : tally.point_weights[row];
    const size_t c = nearest[row].center;
    inertia += weight * nearest[row].distance;
    tally.weights[c] += weight;
    const Cell* HWY_RESTRICT cells = points.cells<Cell>(row).data();
    const double* HWY_RESTRICT center = tally.centers + c * points.dense_width;
    double* HWY_RESTRICT pull = tally.pulls + c * points.dense_width;
    for (size_t j = 0; j < points.dense_width; ++j) pull[j] += weight * (cells[j] - center[j]);
  }
  return inertia;
}

void measure_distances(const Points& points, const double* center, double* out) {
  const double sparse_norm = squared_norm({center + points.dense_width, center + points.width});
  for (size_t row = 0; row < points.rows; ++row) {
    const auto [indices, values] = points.entries(row);
    double product = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      product += values[i] * center[points.dense_width + indices[i]];
    }
    out[row] = squared_difference(points.cells(row), center) +
               sparse_distance(squared_norm(values), sparse_norm, product);
  }
}

template <class Cell>
void search_all(const Points& points, const Centers& centers, int32_t first_number,
                std::span<Nearest> nearest) {
  NearestSearch<Cell> search(points, centers, first_number, nearest);
  for (size_t row = 0; row < points.rows; ++row) search.add(row);
  search.flush();
}

// A point that is nearer to its center than any other can have come needs no search (Hamerly).
template <class Cell>
double reassign(const Points& points, const Centers& centers, double drift,
                std::span<Nearest> nearest, const ClusterAccumulator& tally) {
  NearestSearch<Cell> search(points, centers, 0, nearest);
  double inertia = 0;
  for (size_t first = 0; first < points.rows; first += kBlock) {
    const size_t last = std::min<size_t>(first + kBlock, points.rows);
    size_t doubtful[kBlock];  // Listed first, since a branch for each would be hard to foresee.
    size_t count = 0;
    for (size_t row = first; row < last; ++row) {
      Nearest& own = nearest[row];
      const double clearance = std::max(0.0, own.clearance - drift) * kDownwards;
      own.clearance = static_cast<float>(clearance * kDownwards);
      if (own.center >= 0) own.distance = search.distance_to(row, own.center);
      doubtful[count] = row;
      count += own.distance >= clearance * clearance;
    }
    for (const size_t row : std::span(doubtful, count)) search.add(row);
    search.flush();
    inertia += add_rows<Cell>(points, first, last, nearest, tally);
  }
  return inertia;
}

void find_nearer(const Points& points, const Centers& centers, int32_t first_number,
                 std::span<Nearest> nearest) {
  if (centers.count == 0) return;
  const auto search = points.is_narrow() ? search_all<float> : search_all<double>;
  search(points, centers, first_number, nearest);
}

double add_up(const Points& points, std::span<const Nearest> nearest,
              const ClusterAccumulator& tally) {
  return points.is_narrow() ? add_rows<float>(points, 0, points.rows, nearest, tally)
                            : add_rows<double>(points, 0, points.rows, nearest, tally);
}

double assign_and_add_up(const Points& points, const Centers& centers, double drift,
                         std::span<Nearest> nearest, const ClusterAccumulator& tally) {
  // Of sparse features alone, one center's distance costs nearly as much as all.
  if (points.dense_width == 0) std::ranges::fill(nearest, Nearest{});
  const auto assign = points.is_narrow() ? reassign<float> : reassign<double>;
  return assign(points, centers, drift, nearest, tally);
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

HWY_EXPORT(measure_distances);
void measure_distances(const Points& points, const double* center, double* out) {
  HWY_DYNAMIC_DISPATCH(measure_distances)(points, center, out);
}

HWY_EXPORT(find_nearer);
void find_nearer(const Points& points, const Centers& centers, int32_t first_number,
                 std::span<Nearest> nearest) {
  HWY_DYNAMIC_DISPATCH(find_nearer)(points, centers, first_number, nearest);
}

HWY_EXPORT(add_up);
double add_up(const Points& points, std::span<const Nearest> nearest,
              const ClusterAccumulator& tally) {
  return HWY_DYNAMIC_DISPATCH(add_up)(points, nearest, tally);
}

HWY_EXPORT(assign_and_add_up);
double assign_and_add_up(const Points& points, const Centers& centers, double drift,
                         std::span<Nearest> nearest, const ClusterAccumulator& tally) {
  return HWY_DYNAMIC_DISPATCH(assign_and_add_up)(points, centers, drift, nearest, tally);
}

}  // namespace bsp::apps
#endif
