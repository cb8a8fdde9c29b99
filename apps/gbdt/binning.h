// Which bin each key falls into, and where each bin lies in a node's histogram.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/gbdt/sampling.h"

namespace bsp::apps::gbdt {

// A bin of a histogram: a sum of gradients in the high half, and of Hessians in the low. Both are
// integers, so one addition serves for the two, and sums are the same in any order.
using GradientPair = uint64_t;
inline int32_t gradient_of(GradientPair cell) { return static_cast<int32_t>(cell >> 32); }
inline int32_t hessian_of(GradientPair cell) { return static_cast<int32_t>(cell); }

// A histogram begins with the sum of all its rows.
inline constexpr size_t kTotalCell = 0;

// Bin 0 is for missing cells. A category's bin is its key.
struct BinnedFeature {
  uint32_t feature = 0;
  uint32_t first_cell = 0;
  uint32_t bins = 0;
  uint32_t implied_bin = 0;  // If it is not dense: the bin of the rows that have no entry.
  bool is_text = false;
  std::optional<uint32_t> first_exact;  // In Binning::least_numbers, if it has any exact Cut.
};

// Dense features whose bins lie side by side in each row, and whose cells fit the L1 cache.
struct FeatureGroup {
  static constexpr uint32_t kMostWidth = 8;
  static constexpr uint32_t kSmallStride = 32;

  uint32_t first_cell = 0;
  uint32_t stride = 0;  // From one feature's cells to the next: kSmallStride or kMostBins.
  uint32_t width = 0;   // Only the last group has less than kMostWidth.
};

struct Binning {
  // The dense ones first, group by group; then the others, by rising feature. Those that are the
  // same in every row are left out.
  std::vector<BinnedFeature> features;
  uint32_t dense = 0;
  std::vector<FeatureGroup> groups;
  std::vector<Key> least_keys;  // Of each cell. Unused cells have one that no key reaches.
  std::vector<double> least_numbers;

  // Without `weighted_counts`, the plan's counts of cells stand for their weights.
  static Binning from(const SamplePlan& plan, ValueSample sample,
                      const ColumnCounts& weighted_counts, const Schema& features,
                      RowTotals totals);

  size_t cells() const { return least_keys.size(); }
  // Where the cells of feature i start, in a histogram of only a few dense ones.
  static size_t drawn_cell(std::span<const FeatureGroup> groups, size_t i) {
    return kTotalCell + 1 + i * groups[0].stride;
  }
  uint32_t bin_of(const BinnedFeature& feature, Key key) const;
  // For a feature with exact cuts: a number's bin, from that of its key.
  uint32_t refine(const BinnedFeature& feature, uint32_t bin, double number) const;
  std::optional<double> exact_cut(const BinnedFeature& feature, uint32_t bin) const;
};

}  // namespace bsp::apps::gbdt
