#include "apps/gbdt/splits.h"

#include <cmath>
#include <numeric>

#include "apps/common/kernel.h"
#include "bsp/random.h"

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
              const SplitConstraints& constraints, double bar) {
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

  const auto l2 = hn::Set(kFloats, narrow(constraints.l2));
  const auto least = hn::Set(kFloats, narrow(constraints.least_hessian));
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
namespace {

uint32_t weight_of(std::span<const ClassWeight> weights) {
  uint32_t sum = 0;
  for (const ClassWeight& own : weights) sum += own.weight;
  return sum;
}

}  // namespace

HWY_EXPORT(may_beat);

double SplitConstraints::score_to_beat(double unsplit) const {
  constexpr double kAboveRounding = 1 + 1e-10;
  return unsplit * kAboveRounding + least_gain;
}

// The best subset of many categories gains much by chance alone: 2/pi of the noise for each.
double SplitConstraints::penalty(size_t categories) const {
  constexpr double kFewCategories = 32;
  return noise * std::max(categories - kFewCategories, 0.0);
}

void BestSplit::finish_subset(uint32_t bins, GradientPair total) {
  missing_left = std::erase(right_bins, 0) == 0;
  if (right_bins.empty()) {
    // Only missing cells go right. A node must name a category, so swap the sides.
    for (uint32_t bin = 1; bin < bins; ++bin) right_bins.push_back(bin);
    missing_left = true;
    right = total - right;
  }
  std::ranges::sort(right_bins);
}

SplitFinder::SplitFinder(const Binning& binning, const SplitConstraints& constraints,
                         GradientPair total)
    : binning_(binning), constraints_(constraints), total_(total) {
  best_.score = constraints.score_to_beat(score(total_));
}

double SplitFinder::score(GradientPair sum) const {
  const double gradient = gradient_of(sum);
  return gradient * gradient / (hessian_of(sum) + constraints_.l2);
}

bool SplitFinder::offer_sides(GradientPair right, uint32_t place, double penalty) {
  const GradientPair left = total_ - right;
  if (std::min(hessian_of(left), hessian_of(right)) < constraints_.least_hessian) return false;
  return best_.improve(score(left) + score(right) - penalty, place, right);
}

void SplitFinder::offer(uint32_t place, const GradientPair* cells) {
  const BinnedFeature& feature = binning_.features[place];
  if (place >= binning_.dense) {
    const GradientPair entries = std::accumulate(cells, cells + feature.bins, GradientPair{0});
    // Numbers then have too few rows on any side that lacks the zeros.
    if (hessian_of(entries) < constraints_.least_hessian) return;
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
    if (!HWY_DYNAMIC_DISPATCH(may_beat)(cells + 1, bins - 1, first, total_, constraints_,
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
    if (hessian >= constraints_.least_hessian ||
        std::abs(gradient) >= constraints_.significant_gradient) {
      order.emplace_back(gradient / std::max(hessian + constraints_.l2, 1.0), bin);
    }
  }
  std::ranges::sort(order);
  const double penalty = constraints_.penalty(order.size());
  for (int end = 0; end < 2; ++end, std::ranges::reverse(order)) {
    size_t found = 0;
    GradientPair right = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      right += cells[order[i].second];
      if (hessian_of(right) > hessian_of(total_) / 2) break;
      if (offer_sides(right, place, penalty)) found = i + 1;
    }
    if (found == 0) continue;
    for (size_t i = 0; i < found; ++i) best_.right_bins.push_back(order[i].second);
    best_.finish_subset(bins, total_);
  }
}

ClassSplitFinder::ClassSplitFinder(const Binning& binning, const SplitConstraints& constraints,
                                   std::span<const ClassWeight> total, uint32_t classes)
    : binning_(binning), constraints_(constraints), all_(classes), weight_(weight_of(total)) {
  for (const ClassWeight& own : total) all_[own.label] += own.weight;
  for (const int64_t own : all_) squares_ += own * own;
  best_.score = constraints.score_to_beat(plain_score());
}

// The implied bin of a feature that is not dense has what its other bins lack.
void ClassSplitFinder::gather_bins(uint32_t place, std::span<const ClassWeight> own,
                                   std::vector<Bin>& bins,
                                   std::vector<ClassWeight>& implied) const {
  bins.clear();
  for (size_t first = 0, end = 0; first < own.size(); first = end) {
    while (end < own.size() && own[end].cell == own[first].cell) ++end;
    bins.push_back({own[first].cell, own.subspan(first, end - first)});
  }
  if (place < binning_.dense) return;
  const uint32_t number = binning_.features[place].implied_bin;
  implied.clear();
  for (uint32_t label = 0; label < all_.size(); ++label) {
    implied.push_back({number, label, all_[label]});
  }
  for (const ClassWeight& entry : own) implied[entry.label].weight -= entry.weight;
  if (weight_of(implied) == 0) return;
  bins.insert(std::ranges::lower_bound(bins, number, {}, &Bin::number), {number, implied});
}

void ClassSplitFinder::move_all_left() {
  right_.assign(all_.size(), 0);
  right_weight_ = 0;
  left_squares_ = squares_;
  right_squares_ = 0;
}

void ClassSplitFinder::move_right(const Bin& bin) {
  for (const ClassWeight& own : bin.weights) {
    const int64_t moved = own.weight;
    const int64_t right = right_[own.label];
    right_squares_ += moved * (2 * right + moved);
    left_squares_ -= moved * (2 * (all_[own.label] - right) - moved);
    right_[own.label] += own.weight;
    right_weight_ += own.weight;
  }
}

bool ClassSplitFinder::offer_sides(uint32_t place, double penalty) {
  const uint32_t left_weight = weight_ - right_weight_;
  if (std::min(left_weight, right_weight_) < constraints_.least_hessian) return false;
  const double both = static_cast<double>(left_squares_) / left_weight +
                      static_cast<double>(right_squares_) / right_weight_ - penalty;
  return best_.improve(both, place, right_weight_);
}

void ClassSplitFinder::offer(uint32_t place, std::span<const ClassWeight> own) {
  if (own.empty()) return;
  gather_bins(place, own, bins_, implied_);
  if (bins_.size() < 2) return;
  binning_.features[place].is_text ? offer_subsets(place) : offer_thresholds(place);
  if (has_split() && best_.place == place) best_own_ = own;
}

// Thresholds and missing cells are placed as SplitFinder places them.
void ClassSplitFinder::offer_thresholds(uint32_t place) {
  const bool has_missing = bins_[0].number == 0;
  for (const bool missing_left : {true, false}) {
    if (!missing_left && !has_missing) return;
    move_all_left();
    if (!missing_left) move_right(bins_[0]);
    for (size_t i = bins_.size() - 1; i > 0; --i) {
      move_right(bins_[i]);
      if (!offer_sides(place)) continue;
      const uint32_t below = bins_[i - 1].number;
      best_.first_right = below == 0 ? 1 : (below + 1 + bins_[i].number) / 2;
      best_.missing_left = has_missing ? missing_left : right_weight_ <= weight_ / 2;
    }
  }
}

// Along the first principal component of their class shares (Coppersmith, Hong and Hosking, 1999),
// which is found by power iteration.
void ClassSplitFinder::order_categories() {
  constexpr int kIterations = 8;
  std::vector<double> direction(all_.size());
  Random random(0, 0, 0);
  for (double& own : direction) own = random.uniform();
  std::vector<std::pair<double, Bin>> placed;
  placed.reserve(bins_.size());
  for (const Bin& bin : bins_) placed.emplace_back(0, bin);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const double mean =
        std::inner_product(all_.begin(), all_.end(), direction.begin(), 0.0) / weight_;
    for (auto& [position, bin] : placed) {
      double sum = 0;
      for (const ClassWeight& own : bin.weights) sum += own.weight * direction[own.label];
      position = sum / weight_of(bin.weights) - mean;
    }
    std::ranges::fill(direction, 0);
    for (const auto& [position, bin] : placed) {
      for (const ClassWeight& own : bin.weights) {
        direction[own.label] += position * own.weight / weight_;
      }
    }
  }
  std::ranges::stable_sort(placed, {}, &std::pair<double, Bin>::first);
  for (size_t i = 0; i < bins_.size(); ++i) bins_[i] = placed[i].second;
}

// As in SplitFinder, the right side is a run from one end of that order, and the lighter side.
void ClassSplitFinder::offer_subsets(uint32_t place) {
  std::erase_if(bins_, [this](const Bin& bin) {
    return weight_of(bin.weights) < constraints_.least_hessian;
  });
  order_categories();
  // The noise is the variance of one row's class along such a component, or a little more.
  const double top = static_cast<double>(std::ranges::max(all_)) / weight_;
  const auto present = static_cast<double>(all_.size() - std::ranges::count(all_, 0u));
  const double penalty =
      constraints_.penalty(bins_.size()) * top * (1 - top) * present / (present - 1);
  for (int end = 0; end < 2; ++end, std::ranges::reverse(bins_)) {
    move_all_left();
    size_t found = 0;
    for (size_t i = 0; i < bins_.size(); ++i) {
      move_right(bins_[i]);
      if (right_weight_ > weight_ / 2) break;
      if (offer_sides(place, penalty)) found = i + 1;
    }
    if (found == 0) continue;
    for (size_t i = 0; i < found; ++i) best_.right_bins.push_back(bins_[i].number);
    best_.finish_subset(binning_.features[place].bins, weight_);
  }
}

std::array<std::vector<uint32_t>, 2> ClassSplitFinder::class_weights(
    std::span<const uint8_t> goes_right) const {
  std::vector<Bin> bins;
  std::vector<ClassWeight> implied;
  gather_bins(best_.place, best_own_, bins, implied);
  std::array<std::vector<uint32_t>, 2> sides;
  sides.fill(std::vector<uint32_t>(all_.size()));
  for (const Bin& bin : bins) {
    for (const ClassWeight& own : bin.weights)
      sides[goes_right[bin.number]][own.label] += own.weight;
  }
  return sides;
}

}  // namespace bsp::apps::gbdt
#endif
