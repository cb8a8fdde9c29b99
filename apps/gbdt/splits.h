// Finds the best way to divide a node's rows, from its histogram.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "apps/gbdt/binning.h"
#include "apps/gbdt/histograms.h"

namespace bsp::apps::gbdt {

// In the units of a GradientPair.
struct SplitConstraints {
  double l2 = 0;
  double least_hessian = 1;  // Of a child.
  double least_gain = 0;
  double noise = 0;  // The mean gain of a split that is drawn at random.
  // A category with less than least_hessian is still judged if its gradient is as large as this.
  double significant_gradient = 0;

  // For a split of a node that has this score.
  double score_to_beat(double unsplit) const;
  // What a subset of so many categories must gain beyond another split.
  double penalty(size_t categories) const;
};

struct BestSplit {
  double score = 0;    // The sum over both sides of gradient^2 / (hessian + l2), less any penalty.
  uint32_t place = 0;  // In Binning::features.
  GradientPair right = 0;  // The sum of the rows that go right. 0 if there is no split.
  bool missing_left = false;
  uint32_t first_right = 0;          // A number: the first bin that goes right.
  std::vector<uint32_t> right_bins;  // Text: those that do, without that of missing cells.

  // Takes these if the score is higher. The caller then says which bins go right.
  bool improve(double new_score, uint32_t new_place, GradientPair new_right) {
    if (!(new_score > score)) return false;
    score = new_score;
    place = new_place;
    right = new_right;
    right_bins.clear();
    return true;
  }
  // Once `right_bins` has the bins of a text feature that go right, that of missing cells included.
  void finish_subset(uint32_t bins, GradientPair total);
};

class SplitFinder {
 public:
  SplitFinder(const Binning& binning, const SplitConstraints& constraints, GradientPair total);

  // Of two equally good features, the one that was offered first is kept.
  void offer(uint32_t place, const GradientPair* cells);

  GradientPair total() const { return total_; }
  bool has_split() const { return best_.right != 0; }
  const BestSplit& best() const { return best_; }
  double gain() const { return best_.score - score(total_); }

 private:
  double score(GradientPair sum) const;
  bool offer_sides(GradientPair right, uint32_t place, double penalty = 0);
  void offer_thresholds(uint32_t place, const GradientPair* cells, uint32_t bins);
  void offer_subsets(uint32_t place, const GradientPair* cells, uint32_t bins);

  const Binning& binning_;
  SplitConstraints constraints_;
  GradientPair total_;
  BestSplit best_;
};

// Finds the split of a node that lowers the Gini impurity of many classes most.
class ClassSplitFinder {
 public:
  // `total` is the node's kTotalCell.
  ClassSplitFinder(const Binning& binning, const SplitConstraints& constraints,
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
  bool offer_sides(uint32_t place, double penalty = 0);
  void offer_thresholds(uint32_t place);
  void order_categories();
  void offer_subsets(uint32_t place);

  const Binning& binning_;
  SplitConstraints constraints_;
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
