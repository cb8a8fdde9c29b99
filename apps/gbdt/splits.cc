#include "apps/gbdt/splits.h"

#include <cmath>
#include <numeric>

#include "apps/common/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/gbdt/splits.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::gbdt::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// False only if sending `first`, and then cell after cell, to the left never scores above `bar`.
// Few features beat the best so far, so this saves nearly all the divisions and branches.
bool may_beat(const GradientPair* cells, uint32_t count, GradientPair first, GradientPair total,
              const SplitConstraints& restraints, double bar) {
  constexpr hn::CappedTag<float, 16> kFloats;
  constexpr hn::RebindToSigned<decltype(kFloats)> kHalves;
  constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
  constexpr size_t kLanes = hn::MaxLanes(kFloats);
  constexpr double kBelowRounding = 1 - 1e-6;
  uint32_t halves[2 * (kMostBins + kLanes)];
  GradientPair sum = first;
#pragma GCC unroll 8
  for (size_t b = 0; b < count; ++b) {
    hwy::CopyBytes<sizeof sum>(&sum, &halves[2 * b]);
    sum += cells[b];
  }
  std::fill_n(&halves[size_t{2} * count], 2 * kLanes, 0);

  const auto l2 = hn::Set(kFloats, narrow(restraints.l2));
  const auto least = hn::Set(kFloats, narrow(restraints.least_hessian));
  const auto all_gradients = hn::Set(kHalves, gradient_of(total));
  const auto all_hessians = hn::Set(kHalves, hessian_of(total));
  auto best = hn::Zero(kFloats);
  for (size_t b = 0; b < count; b += kLanes) {
    hn::Vec<decltype(kWords)> low, high;
    hn::LoadInterleaved2(kWords, &halves[2 * b], low, high);
    const auto hessian = hn::BitCast(kHalves, low);
    const auto gradient = hn::BitCast(kHalves, high);
    const auto left = hn::ConvertTo(kFloats, gradient);
    const auto right = hn::ConvertTo(kFloats, all_gradients - gradient);
    const auto left_hessian = hn::ConvertTo(kFloats, hessian);
    const auto right_hessian = hn::ConvertTo(kFloats, all_hessians - hessian);
    const auto score = left * left / (left_hessian + l2) + right * right / (right_hessian + l2);
    best = hn::Max(best, hn::IfThenElseZero(hn::Min(left_hessian, right_hessian) >= least, score));
  }
  return hn::GetLane(hn::MaxOfLanes(kFloats, best)) > bar * kBelowRounding;
}

}  // namespace bsp::apps::gbdt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps::gbdt {

HWY_EXPORT(may_beat);

double SplitConstraints::score_to_beat(double unsplit) const {
  constexpr double kAboveRounding = 1 + 1e-10;
  return unsplit * kAboveRounding + least_gain;
}

// The best subset of many categories gains much by chance alone: 2/pi of the noise for each.
double SplitConstraints::handicap(size_t categories) const {
  constexpr double kFewCategories = 32;
  return noise * std::max(categories - kFewCategories, 0.0);
}

void BestSplit::settle_subset(uint32_t bins, GradientPair total) {
  missing_left = std::erase(right_bins, 0) == 0;
  if (right_bins
          .empty()) {  // Missing against all else. A node must name a category, so swap sides.
    for (uint32_t bin = 1; bin < bins; ++bin) right_bins.push_back(bin);
    missing_left = true;
    right = total - right;
  }
  std::ranges::sort(right_bins);
}

SplitFinder::SplitFinder(const Binning& binning, const SplitConstraints& restraints,
                         GradientPair total)
    : binning_(binning), restraints_(restraints), total_(total) {
  best_.score = restraints.score_to_beat(score(total_));
}

double SplitFinder::score(GradientPair sum) const {
  const double gradient = gradient_of(sum);
  return gradient * gradient / (hessian_of(sum) + restraints_.l2);
}

bool SplitFinder::offer_sides(GradientPair right, uint32_t place, double handicap) {
  const GradientPair left = total_ - right;
  if (std::min(hessian_of(left), hessian_of(right)) < restraints_.least_hessian) return false;
  return best_.improve(score(left) + score(right) - handicap, place, right);
}

void SplitFinder::offer(uint32_t place, const GradientPair* cells) {
  const BinnedFeature& feature = binning_.features[place];
  if (place >= binning_.dense) {
    const GradientPair entries = std::accumulate(cells, cells + feature.bins, GradientPair{0});
    // Numbers then have too few rows on any side that lacks the zeros.
    if (hessian_of(entries) < restraints_.least_hessian) return;
    thread_local Scratch<GradientPair> scratch;
    GradientPair* whole = scratch.take(feature.bins);
    std::copy_n(cells, feature.bins, whole);
    whole[feature.implied_bin] = total_ - entries;
    cells = whole;
  }
  feature.is_text ? offer_subsets(place, cells, feature.bins)
                  : offer_thresholds(place, cells, feature.bins);
}

void SplitFinder::offer_thresholds(uint32_t place, const GradientPair* cells, uint32_t bins) {
  const GradientPair missing = cells[0];
  for (const bool missing_left : {true, false}) {
    if (!missing_left && missing == 0) return;
    const GradientPair first = missing_left ? missing : 0;
    if (!HWY_DYNAMIC_DISPATCH(may_beat)(cells + 1, bins - 1, first, total_, restraints_,
                                        best_.score)) {
      continue;
    }
    uint32_t found = 0;
    GradientPair right = total_ - first;
    for (uint32_t bin = 1; bin < bins; right -= cells[bin++]) {
      if (offer_sides(right, place)) found = bin;
    }
    if (found == 0) continue;
    // Between two rows' bins, the threshold goes in the middle.
    uint32_t last = found;
    while (found > 1 && last + 1 < bins && cells[last] == 0) ++last;
    best_.first_right = (found + last) / 2;
    // If no row here says where missing cells belong, they go with the most.
    best_.missing_left =
        missing != 0 ? missing_left : hessian_of(best_.right) <= hessian_of(total_) / 2;
  }
}

// The best subset is a run from one end of the categories, in the order of their own best values.
// The run is the lighter side, so that categories too rare to judge go with the most rows.
void SplitFinder::offer_subsets(uint32_t place, const GradientPair* cells, uint32_t bins) {
  thread_local std::vector<std::pair<double, uint32_t>> order;
  order.clear();
  for (uint32_t bin = 0; bin < bins; ++bin) {
    const double gradient = gradient_of(cells[bin]);
    const double hessian = hessian_of(cells[bin]);
    if (hessian >= restraints_.least_hessian ||
        std::abs(gradient) >= restraints_.telling_gradient) {
      order.emplace_back(gradient / std::max(hessian + restraints_.l2, 1.0), bin);
    }
  }
  std::ranges::sort(order);
  const double handicap = restraints_.handicap(order.size());
  for (int end = 0; end < 2; ++end, std::ranges::reverse(order)) {
    size_t found = 0;
    GradientPair right = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      right += cells[order[i].second];
      if (hessian_of(right) > hessian_of(total_) / 2) break;
      if (offer_sides(right, place, handicap)) found = i + 1;
    }
    if (found == 0) continue;
    for (size_t i = 0; i < found; ++i) best_.right_bins.push_back(order[i].second);
    best_.settle_subset(bins, total_);
  }
}

}  // namespace bsp::apps::gbdt
#endif
