// The search of nearest.cc, which includes it once for each instruction set.
#if defined(BSP_KMEANS_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BSP_KMEANS_SEARCH_INL_H
#undef BSP_KMEANS_SEARCH_INL_H
#else
#define BSP_KMEANS_SEARCH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "apps/common/matrix.h"
#include "apps/common/scratch.h"
#include "apps/kmeans/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kWidthMultiple> kFloats;
constexpr hn::CappedTag<double, kWidthMultiple> kDoubles;
constexpr size_t kFloatLanes = hn::MaxLanes(kFloats);
constexpr size_t kDoubleLanes = hn::MaxLanes(kDoubles);
using Floats = decltype(hn::Zero(kFloats));

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Keeps a lower bound one, however it is rounded.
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

  // Strikes out the first center with that score, and returns it.
  HWY_INLINE static size_t strike(float* scores, Floats score) {
    for (size_t c = 0;; c += kFloatLanes) {
      const auto lane = hn::FindFirstTrue(kFloats, hn::Eq(hn::LoadU(kFloats, scores + c), score));
      if (lane < 0) continue;
      scores[c + lane] = kInfinity;
      return c + lane;
    }
  }

  // MetricSums centers, most promising first, until the others cannot win.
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
      const size_t c = strike(scores, least);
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

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
