#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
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

  void declare(Flags& flags) {
    constexpr double kLeastShare = 1e-6;
    flags.add("trees", trees, "Trees to grow; in boosting of more than two classes, for each")
        .at_least(1)
        .limits_length();
    flags.add("depth", depth, "Most splits from root to leaf (default: 6; in a forest 12)")
        .between(1, 64);
    flags.add("learning-rate", learning_rate, "Share of each tree that is added (default: 0.1)")
        .between(kLeastShare, 1);
    flags.add("l2", l2, "Penalty on squared leaf values (default: 1; in a forest 0)")
        .between(0, 1e15);
    flags.add("min-child-weight", min_child_weight, "Least sum of Hessians in a leaf").at_least(0);
    flags.add("min-gain", min_gain, "Least gain of a split").at_least(0);
    flags.add("bins", bins, "Most bins of a numeric column; one is for its gaps")
        .between(3, kMostBins);
    flags.add("subsample", subsample, "Share of the rows for each tree (default: 1; forest 0.632)")
        .between(kLeastShare, 1);
    flags.add("colsample", colsample, "Share of the columns for each tree").between(kLeastShare, 1);
    flags
        .add(
            "colsample-node", colsample_node,
            "Share of the tree's columns for each split (default: 1; in a forest their square root "
            "for classes, and a third for numbers)")
        .between(kLeastShare, 1);
    flags.add("forest", forest, "Average independent trees, a random forest, instead of boosting");
    for (const Flag& flag : flags) flags.load_ignores({flag.name()});
    label.declare(flags, Learns::kBoth);
    training.declare(flags, "trees");
    flags.load_ignores({"early-stopping"});
  }

  // Throws an InputError.
  void check(const Schema& schema) const {
    training.check(schema, "gbdt");
    if (forest && learning_rate) refuse("--forest has no --learning-rate");
  }

  // Those that --model brings.
  uint64_t earlier_rounds() const {
    if (!training.model) return 0;
    const Json& result = training.model.result();
    const bool serves_all = result.contains("prior");
    return result.at("trees").size() / (serves_all ? 1 : result.at("base").size());
  }

  // As many distinct rows as a bootstrap draws.
  double sampled_rows() const { return subsample.value_or(forest ? 0.632 : 1); }

  // Without the prior and the seed, which differ from tree to tree.
  TreeParameters tree_parameters(Task task, size_t features) const {
    const double forest_columns =
        task == Task::kRegression ? 1.0 / 3 : 1 / std::sqrt(std::max(colsample * features, 1.0));
    return {.task = task,
            .depth = depth.value_or(forest ? 12 : 6),
            .learning_rate = learning_rate.value_or(forest ? 1 : 0.1),
            .l2 = l2.value_or(forest ? 0 : 1),
            .min_child_weight = min_child_weight,
            .min_gain = min_gain,
            .tree_columns = colsample,
            .node_columns = colsample_node.value_or(forest ? forest_columns : 1)};
  }

  // Whether one tree may find a split where the one before found none.
  bool samples() const { return sampled_rows() < 1 || colsample < 1; }
};

}  // namespace bsp::apps::gbdt
