// Grows one tree on the master, from the histograms that it asks the workers for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "apps/common/objective.h"
#include "apps/gbdt/binned_rows.h"
#include "apps/gbdt/class_splits.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/quantiser.h"
#include "apps/gbdt/splits.h"

namespace bsp::apps::gbdt {

struct TreeParameters {
  Task task = Task::kRegression;  // Also where leaves are probabilities, and not margins.
  uint32_t depth = 0;
  double learning_rate = 1;
  double l2 = 0;
  double min_child_weight = 0;
  double min_gain = 0;
  double tree_columns = 1;  // The share of the features that a tree may use,
  double node_columns = 1;  // and the share of those that a node looks at.
  double noise = 0;         // The mean gain of a split that is drawn at random.
  // In a forest of classes: the share of this tree's class among all rows.
  std::optional<double> prior;
  uint64_t seed = 0;  // Differs from tree to tree.
};

// What a tree for many classes knows of the input.
struct ClassInput {
  uint32_t classes = 0;
  double mean_weight = 1;
};

class TreeGrower {
 public:
  TreeGrower() = default;
  TreeGrower(const Binning& binning, const TreeParameters& rules, const Quantiser& quantiser);

  bool is_grown() const { return waiting_.empty(); }
  NodeRequest wanted() const;
  void take(const Binning& binning, NodeSums& sums);
  // These two grow a tree of ClassLeaf instead.
  ClassRequest wanted(const Binning& binning, ClassInput input) const;
  void take(const Binning& binning, ClassInput input, const ClassSums& sums);

  const Quantiser& quantiser() const { return quantiser_; }
  const std::vector<SplitRule>& routes() const { return routes_; }  // Parents before children.
  const Tree& tree() const { return tree_; }

  auto fields() {
    return std::tie(rules_, quantiser_, places_, drawn_, tree_, routes_, waiting_, asked_);
  }

 private:
  // Of whole histograms, only the lighter of two children is summed: the other is its parent less
  // it.
  struct OpenNode {
    uint32_t node = 0;
    uint32_t depth = 0;
    uint32_t sibling = 0;
    std::vector<GradientPair> parent;  // Empty if the node is alone.
    uint32_t features_tried = 0;
  };

  SplitConstraints restraints() const;
  Node leaf(GradientPair sum) const;
  bool may_split(GradientPair sum, uint32_t depth) const;
  std::vector<OpenNode> take_asked();
  // Makes it the parent of the next two nodes.
  void make_parent(const Binning& binning, uint32_t node, const BestSplit& best, double gain);
  // Adds the children of the best split, and returns their sums.
  std::array<GradientPair, 2> split(const Binning& binning, uint32_t node,
                                    const SplitFinder& finder);

  // `spare` is `histogram` if that may be taken.
  void search_whole(const Binning& binning, uint32_t node, uint32_t depth,
                    const GradientPair* histogram, std::vector<GradientPair>* spare);
  // The first features in the node's own random order.
  std::vector<uint32_t> draw_first(uint32_t node, size_t count) const;
  // The features that the node is to try next.
  std::vector<uint32_t> draw(const OpenNode& waiting) const;
  void search_drawn(const Binning& binning, const OpenNode& waiting, const GradientPair* histogram);

  ClassRequest::Node ask(const Binning& binning, ClassInput input, const OpenNode& waiting,
                         size_t& bytes) const;
  Node class_leaf(std::span<const uint32_t> weights) const;
  bool may_split(std::span<const uint32_t> weights, uint32_t depth) const;
  void search_classes(const Binning& binning, const OpenNode& waiting,
                      const ClassRequest::Node& asked, ClassSplitFinder& finder,
                      std::span<const std::span<const ClassWeight>> features);

  TreeParameters rules_;
  Quantiser quantiser_;
  std::vector<uint32_t> places_;  // The features of this tree, in Binning::features.
  uint32_t drawn_ = 0;            // How many of them a histogram has; 0 if it is whole.
  Tree tree_;
  std::vector<SplitRule> routes_;
  // The last `asked_` are wanted. Newest first is depth first, which keeps the list short.
  std::vector<OpenNode> waiting_;
  uint64_t asked_ = 0;
};

}  // namespace bsp::apps::gbdt
