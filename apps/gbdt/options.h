#pragma once

#include <optional>

#include "apps/common/training.h"
#include "apps/gbdt/tree_grower.h"

namespace bsp::apps::gbdt {

// Those that are optional have another default in a forest.
struct Options {
  uint32_t trees = 100;
  std::optional<uint32_t> depth;
  std::optional<double> learning_rate;
  std::optional<double> l2;
  double min_child_weight = 1;
  double min_gain = 0;
  uint32_t bins = kMostBins;
  std::optional<double> subsample;
  double colsample = 1;
  std::optional<double> colsample_node;
  bool forest = false;
  LabelOptions label;
  TrainingOptions training;

  void declare(Flags& flags);
  // Throws an InputError.
  void check(const Schema& schema) const;

  // Those that --model brings.
  uint64_t earlier_rounds() const;
  double sampled_rows() const;
  // Without the prior and the seed, which differ from tree to tree.
  TreeParameters tree_parameters(Task task, size_t features) const;
  // Whether one tree may find a split where the one before found none.
  bool samples() const { return sampled_rows() < 1 || colsample < 1; }
};

}  // namespace bsp::apps::gbdt
