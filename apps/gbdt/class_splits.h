// Finds the split of a node that lowers the Gini impurity of many classes most.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "apps/gbdt/class_histograms.h"
#include "apps/gbdt/splits.h"

namespace bsp::apps::gbdt {

class ClassSplitFinder {
 public:
  // `total` is the node's kTotalCell.
  ClassSplitFinder(const Binning& binning, const SplitConstraints& restraints,
                   std::span<const ClassWeight> total, uint32_t classes);

  // `own` is the feature's part of the node's histogram, with its bins as cells.
  void offer(uint32_t place, std::span<const ClassWeight> own);

  // The weight of each class.
  const std::vector<uint32_t>& class_weights() const { return all_; }
  bool has_split() const { return best_.right != 0; }
  const BestSplit& best() const { return best_; }
  double gain() const { return best_.score - plain_score(); }
  // The same on the left and on the right of the best split.
  std::array<std::vector<uint32_t>, 2> class_weights(std::span<const uint8_t> goes_right) const;

 private:
  struct Bin {
    uint32_t number = 0;
    std::span<const ClassWeight> weights;
  };

  double plain_score() const { return static_cast<double>(squares_) / weight_; }
  void gather_bins(uint32_t place, std::span<const ClassWeight> own, std::vector<Bin>& bins,
                   std::vector<ClassWeight>& implied) const;
  void move_all_left();
  void move_right(const Bin& bin);
  bool offer_sides(uint32_t place, double handicap = 0);
  void offer_thresholds(uint32_t place);
  void order_categories();
  void offer_subsets(uint32_t place);

  const Binning& binning_;
  SplitConstraints restraints_;
  std::vector<uint32_t> all_;
  uint32_t weight_ = 0;
  int64_t squares_ = 0;  // Of the classes' weights.

  // The feature that is being tried: those of its bins that have rows, and the two sides so far.
  std::vector<Bin> bins_;
  std::vector<ClassWeight> implied_;
  std::vector<uint32_t> right_;
  uint32_t right_weight_ = 0;
  int64_t left_squares_ = 0;
  int64_t right_squares_ = 0;

  BestSplit best_;  // Its score is the sum over both sides of squares / weight.
  std::span<const ClassWeight> best_own_;
};

}  // namespace bsp::apps::gbdt
