#include "apps/gbdt/class_splits.h"

#include <cmath>
#include <numeric>

#include "bsp/random.h"

namespace bsp::apps::gbdt {
namespace {

uint32_t weight_of(std::span<const ClassWeight> weights) {
  uint32_t sum = 0;
  for (const ClassWeight& own : weights) sum += own.weight;
  return sum;
}

}  // namespace

ClassSplitFinder::ClassSplitFinder(const Binning& binning, const SplitConstraints& restraints,
                                   std::span<const ClassWeight> total, uint32_t classes)
    : binning_(binning), restraints_(restraints), all_(classes), weight_(weight_of(total)) {
  for (const ClassWeight& own : total) all_[own.label] += own.weight;
  for (const int64_t own : all_) squares_ += own * own;
  best_.score = restraints.score_to_beat(plain_score());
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

bool ClassSplitFinder::offer_sides(uint32_t place, double handicap) {
  const uint32_t left_weight = weight_ - right_weight_;
  if (std::min(left_weight, right_weight_) < restraints_.least_hessian) return false;
  const double both = static_cast<double>(left_squares_) / left_weight +
                      static_cast<double>(right_squares_) / right_weight_ - handicap;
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
  std::erase_if(
      bins_, [this](const Bin& bin) { return weight_of(bin.weights) < restraints_.least_hessian; });
  order_categories();
  // The noise is the variance of one row's class along such a component, or a little more.
  const double top = static_cast<double>(std::ranges::max(all_)) / weight_;
  const auto present = static_cast<double>(all_.size() - std::ranges::count(all_, 0u));
  const double handicap =
      restraints_.handicap(bins_.size()) * top * (1 - top) * present / (present - 1);
  for (int end = 0; end < 2; ++end, std::ranges::reverse(bins_)) {
    move_all_left();
    size_t found = 0;
    for (size_t i = 0; i < bins_.size(); ++i) {
      move_right(bins_[i]);
      if (right_weight_ > weight_ / 2) break;
      if (offer_sides(place, handicap)) found = i + 1;
    }
    if (found == 0) continue;
    for (size_t i = 0; i < found; ++i) best_.right_bins.push_back(bins_[i].number);
    best_.settle_subset(binning_.features[place].bins, weight_);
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
