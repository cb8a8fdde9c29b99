#include "apps/kmeans/nearest.h"

#include <cmath>
#include <numeric>

#include "apps/common/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/kmeans/nearest.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kWidthMultiple> kFloats;
constexpr hn::CappedTag<double, kWidthMultiple> kDoubles;
constexpr size_t kFloatLanes = hn::MaxLanes(kFloats);
constexpr size_t kDoubleLanes = hn::MaxLanes(kDoubles);
using Floats = decltype(hn::Zero(kFloats));

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A lower bound times this is still a lower bound after rounding.
constexpr double kDownwards = 1 - 1e-6;
// Points that are scored in one product.
constexpr size_t kGroup = 16;
// Points that stay in cache from their search to their sum.
constexpr size_t kBlock = 8 * kGroup;

HWY_INLINE auto load(const double* from) { return hn::LoadU(kDoubles, from); }
HWY_INLINE auto load(const float* from) {
  return hn::PromoteTo(kDoubles, hn::LoadU(hn::Rebind<float, decltype(kDoubles)>(), from));
}

// The squared length of a - b. With kNarrow, also stores a - b as floats.
template <bool kNarrow = false, class Cell>
HWY_INLINE double squared_difference(std::span<const Cell> a, const double* b,
                                     float* narrowed = nullptr) {
  constexpr hn::Rebind<float, decltype(kDoubles)> kHalf;
  auto sum = hn::Zero(kDoubles);
  size_t j = 0;
  const auto next_difference = [&]() HWY_ATTR {
    const auto difference = hn::Sub(load(&a[j]), load(b + j));
    if constexpr (kNarrow) hn::StoreU(hn::DemoteTo(kHalf, difference), kHalf, narrowed + j);
    j += kDoubleLanes;
    return difference;
  };
  while (j + 2 * kDoubleLanes <= a.size()) {
    const auto first = next_difference();
    const auto second = next_difference();
    sum = hn::Add(sum, hn::MulAdd(first, first, hn::Mul(second, second)));
  }
  if (j + kDoubleLanes <= a.size()) {
    const auto last = next_difference();
    sum = hn::MulAdd(last, last, sum);
  }
  double total = hn::GetLane(hn::SumOfLanes(kDoubles, sum));
  for (; j < a.size(); ++j) {
    if constexpr (kNarrow) narrowed[j] = static_cast<float>(a[j] - b[j]);
    total += (a[j] - b[j]) * (a[j] - b[j]);
  }
  return total;
}

// Searches the centers for the points that it is given, a group at a time.
template <class Cell>
class NearestSearch {
 public:
  NearestSearch(const Points& points, const Centers& centers, int32_t first_number,
                std::span<Nearest> nearest)
      : points_(points),
        centers_(centers),
        first_number_(first_number),
        nearest_(nearest),
        length_(centers.bias.size()) {
    thread_local Scratch<float> scratch;
    scores_ = scratch.take(kGroup * (length_ + points.dense_width));
    cells_ = scores_ + kGroup * length_;
    thread_local Scratch<double> sparse_scratch;
    sparse_ = sparse_scratch.take(points.has_sparse() ? kGroup * centers.count : 0);
  }

  HWY_INLINE double distance_to(size_t row, size_t c) const {
    const double dense = dense_distance(row, c);
    return points_.has_sparse() ? dense + centers_.sparse.distance(points_.entries(row), c) : dense;
  }

  HWY_INLINE void add(size_t row) {
    if (points_.has_sparse()) centers_.sparse.distances(points_.entries(row), sparse_of(count_));
    if (points_.dense_width == 0) {
      for (size_t c = 0; c < centers_.count; ++c) offer(nearest_[row], c, sparse_[c]);
      return;
    }
    // Asks for a later row now, so that it arrives during the products.
    const auto later = points_.cells<Cell>(std::min<size_t>(row + kBlock, points_.rows - 1));
    for (size_t j = 0; j < later.size(); j += 64 / sizeof(Cell))
      __builtin_prefetch(&later[j], 0, 2);
    rows_[count_] = row;
    norms_[count_] = squared_difference<true>(points_.cells<Cell>(row), centers_.origin.data(),
                                              cells_ + count_ * points_.dense_width);
    if (++count_ == kGroup) flush();
  }

  void flush() {
    if (count_ == 0) return;
    const size_t width = points_.dense_width;
    set_product({cells_, width, 1}, {centers_.panel.data(), width, length_}, centers_.bias.data(),
                {scores_, count_, length_});
    for (size_t i = 0; i < count_; ++i) {
      float* scores = scores_ + i * length_;
      if (points_.has_sparse()) add_sparse(sparse_of(i), scores);
      if (norms_[i] > Centers::kHuge) {
        std::fill_n(scores, centers_.count, -kInfinity);
        std::fill(scores + centers_.count, scores + length_, kInfinity);
      }
      const int32_t known = nearest_[rows_[i]].center - first_number_;
      if (known >= 0) scores[known] = kInfinity;
    }
    // In loops of their own, so that the points' work overlaps.
    Floats least[kGroup];
    for (size_t i = 0; i < count_; ++i) least[i] = least_score(scores_ + i * length_);
    for (size_t i = 0; i < count_; ++i) decide(i, least[i]);
    count_ = 0;
  }

 private:
  HWY_INLINE double dense_distance(size_t row, size_t c) const {
    return squared_difference(points_.cells<Cell>(row), &centers_.dense[c * points_.dense_width]);
  }

  // The distances over the sparse features, for a point of the group.
  HWY_INLINE double* sparse_of(size_t i) const { return sparse_ + i * centers_.count; }

  HWY_INLINE void add_sparse(const double* distances, float* scores) const {
    for (size_t c = 0; c < centers_.count; ++c) {
      scores[c] += static_cast<float>(std::min<double>(distances[c] * kDownwards, Centers::kHuge));
    }
  }

  // Ties go to the first.
  HWY_INLINE void offer(Nearest& nearest, size_t c, double distance) const {
    const auto number = static_cast<int32_t>(first_number_ + c);
    if (distance < nearest.distance || (distance == nearest.distance && number < nearest.center)) {
      nearest.distance = distance;
      nearest.center = number;
    }
  }

  HWY_INLINE Floats least_score(const float* scores) const {
    Floats least = hn::LoadU(kFloats, scores + length_ - kFloatLanes);
    for (size_t c = 0; c + kFloatLanes < length_; c += 2 * kFloatLanes) {
      least = hn::Min(least, hn::Min(hn::LoadU(kFloats, scores + c),
                                     hn::LoadU(kFloats, scores + c + kFloatLanes)));
    }
    return hn::MinOfLanes(kFloats, least);
  }

  // Returns the first center with that score, and sets its score to infinity.
  HWY_INLINE static size_t take_center(float* scores, Floats score) {
    for (size_t c = 0;; c += kFloatLanes) {
      const auto lane = hn::FindFirstTrue(kFloats, hn::Eq(hn::LoadU(kFloats, scores + c), score));
      if (lane < 0) continue;
      scores[c + lane] = kInfinity;
      return c + lane;
    }
  }

  // Measures centers, most promising first, until the others cannot win.
  HWY_INLINE void decide(size_t i, Floats least) {
    Nearest& nearest = nearest_[rows_[i]];
    float* scores = scores_ + i * length_;
    const double base = centers_.shrink * norms_[i];
    double second = Centers::kHuge;
    for (;; least = least_score(scores)) {
      const double bound = base + hn::GetLane(least);
      if (bound > nearest.distance) {
        const double clear = std::max(0.0, std::min(second, bound));
        nearest.clearance = static_cast<float>(std::sqrt(clear) * kDownwards);
        return;
      }
      const size_t c = take_center(scores, least);
      const double found =
          dense_distance(rows_[i], c) + (points_.has_sparse() ? sparse_of(i)[c] : 0);
      second = std::min(second, std::max(found, nearest.distance));
      offer(nearest, c, found);
    }
  }

  const Points& points_;
  const Centers& centers_;
  int32_t first_number_;
  std::span<Nearest> nearest_;
  size_t length_;  // Of each point's scores.
  float* scores_;
  float* cells_;
  double* sparse_;
  size_t count_ = 0;
  size_t rows_[kGroup] = {};
  double norms_[kGroup] = {};
};

template <class Cell>
HWY_INLINE double add_rows(const Points& points, size_t first, size_t last,
                           std::span<const Nearest> nearest,
                           const ClusterAccumulator& accumulator) {
  double inertia = 0;
  for (size_t row = first; row < last; ++row) {
    const double weight = weight_of(accumulator.point_weights, row);
    const size_t c = nearest[row].center;
    inertia += weight * nearest[row].distance;
    accumulator.weights[c] += weight;
    const Cell* HWY_RESTRICT cells = points.cells<Cell>(row).data();
    const double* HWY_RESTRICT center = accumulator.centers + c * points.dense_width;
    double* HWY_RESTRICT offset_sum = accumulator.offset_sums + c * points.dense_width;
    for (size_t j = 0; j < points.dense_width; ++j)
      offset_sum[j] += weight * (cells[j] - center[j]);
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
                std::span<Nearest> nearest, const ClusterAccumulator& accumulator) {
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
    inertia += add_rows<Cell>(points, first, last, nearest, accumulator);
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
              const ClusterAccumulator& accumulator) {
  return points.is_narrow() ? add_rows<float>(points, 0, points.rows, nearest, accumulator)
                            : add_rows<double>(points, 0, points.rows, nearest, accumulator);
}

double assign_and_add_up(const Points& points, const Centers& centers, double drift,
                         std::span<Nearest> nearest, const ClusterAccumulator& accumulator) {
  // Of sparse features alone, one center's distance costs nearly as much as all.
  if (points.dense_width == 0) std::ranges::fill(nearest, Nearest{});
  const auto assign = points.is_narrow() ? reassign<float> : reassign<double>;
  return assign(points, centers, drift, nearest, accumulator);
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

void InvertedIndex::assign(const Points& points, size_t first, size_t last) {
  constexpr size_t kWorthFilling = 3;  // A full list is so much faster for each center.
  const size_t count = last - first;
  // Each length is stored two places on, so that filling the lists leaves the starts in place.
  starts.assign(points.width - points.dense_width + 2, 0);
  for (size_t row = first; row < last; ++row) {
    for (const uint32_t index : points.entries(row).indices) ++starts[index + 2];
  }
  std::vector<uint32_t> full;
  for (size_t at = 2; at < starts.size(); ++at) {
    if (kWorthFilling * starts[at] < count) continue;
    starts[at] = count;
    full.push_back(at - 2);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  centers.assign(starts.back(), 0);
  values.assign(starts.back(), 0);
  std::vector<bool> is_full(starts.size());
  for (const uint32_t index : full) is_full[index] = true;
  norms.clear();
  for (size_t c = 0; c < count; ++c) {
    const Points::Entries own = points.entries(first + c);
    for (size_t i = 0; i < own.indices.size(); ++i) {
      uint32_t& next = starts[own.indices[i] + 1];
      const size_t at = is_full[own.indices[i]] ? next + c : next++;
      centers[at] = c;
      values[at] = own.values[i];
    }
    norms.push_back(squared_norm(own.values));
  }
  for (const uint32_t index : full) starts[index + 1] += count;
  starts.pop_back();
}

void Centers::assign(const Points& points, size_t first, size_t last) {
  const size_t width = points.dense_width;
  count = last - first;
  dense.assign(points.dense.data() + first * width, points.dense.data() + last * width);
  if (count == 0) return;
  if (points.has_sparse()) sparse.assign(points, first, last);

  // The median, which a center on an outlier does not drag away from the others.
  thread_local Scratch<double> scratch;
  double* work = scratch.take(std::max<size_t>(count, width));
  origin.resize(width);
  for (size_t j = 0; j < width; ++j) {
    for (size_t c = 0; c < count; ++c) work[c] = dense[c * width + j];
    std::nth_element(work, work + count / 2, work + count);
    origin[j] = work[count / 2];
  }

  // A sum of n products of floats is off by at most n * epsilon / 2 of their magnitudes, which
  // |x|^2 + 2 |center|^2 bounds.
  shrink = 1 - static_cast<float>(width + 8) * std::numeric_limits<float>::epsilon();
  const size_t padded = round_up(count, kWidthMultiple);
  bias.assign(padded, std::numeric_limits<float>::infinity());
  panel.assign(width * padded, 0);
  for (size_t c = 0; c < count; ++c) {
    for (size_t j = 0; j < width; ++j) work[j] = dense[c * width + j] - origin[j];
    const double norm = squared_norm({work, width});
    if (norm > kHuge) {
      bias[c] = -std::numeric_limits<float>::infinity();
      continue;
    }
    bias[c] = static_cast<float>(shrink * norm) - kTiny;
    for (size_t j = 0; j < width; ++j) panel[j * padded + c] = static_cast<float>(-2 * work[j]);
  }
}

BSP_DEFINE_KERNEL(measure_distances);
BSP_DEFINE_KERNEL(find_nearer);
BSP_DEFINE_KERNEL(add_up);
BSP_DEFINE_KERNEL(assign_and_add_up);

}  // namespace bsp::apps
#endif
