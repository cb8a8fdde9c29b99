// Finds the best way to divide a node's rows, from its histogram.
#pragma once

#include <cstdint>
#include <vector>

#include "apps/gbdt/binning.h"

namespace bsp::apps::gbdt {

// In the units of a GradientPair.
struct SplitConstraints {
  double l2 = 0;
  double least_hessian = 1;  // Of a child.
  double least_gain = 0;
  double noise = 0;  // The mean gain of a split that is drawn at random.
  // A category with less than least_hessian is still judged if its gradient is as large as this.
  double telling_gradient = 0;

  // For a split of a node that has this score.
  double score_to_beat(double unsplit) const;
  // What a subset of so many categories must gain beyond another split.
  double handicap(size_t categories) const;
};

struct BestSplit {
  double score = 0;    // The sum over both sides of gradient^2 / (hessian + l2), less any handicap.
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
  void settle_subset(uint32_t bins, GradientPair total);
};

class SplitFinder {
 public:
  SplitFinder(const Binning& binning, const SplitConstraints& restraints, GradientPair total);

  // Of two equally good features, the one that was offered first is kept.
  void offer(uint32_t place, const GradientPair* cells);

  GradientPair total() const { return total_; }
  bool has_split() const { return best_.right != 0; }
  const BestSplit& best() const { return best_; }
  double gain() const { return best_.score - score(total_); }

 private:
  double score(GradientPair sum) const;
  bool offer_sides(GradientPair right, uint32_t place, double handicap = 0);
  void offer_thresholds(uint32_t place, const GradientPair* cells, uint32_t bins);
  void offer_subsets(uint32_t place, const GradientPair* cells, uint32_t bins);

  const Binning& binning_;
  SplitConstraints restraints_;
  GradientPair total_;
  BestSplit best_;
};

}  // namespace bsp::apps::gbdt
