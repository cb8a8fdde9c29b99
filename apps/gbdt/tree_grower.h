// Grows one tree on the master, from the histograms that it asks the workers for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "apps/common/objective.h"
#include "apps/gbdt/binned_rows.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/quantiser.h"
#include "apps/gbdt/splits.h"
#include "bsp/random.h"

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
  TreeGrower(const Binning& binning, const TreeParameters& parameters, const Quantiser& quantiser);

  bool is_grown() const { return open_nodes_.empty(); }
  NodeRequest request() const;
  void take(const Binning& binning, NodeSums& sums);
  // These two grow a tree of ClassLeaf instead.
  ClassRequest request(const Binning& binning, ClassInput input) const;
  void take(const Binning& binning, ClassInput input, const ClassSums& sums);

  const Quantiser& quantiser() const { return quantiser_; }
  const std::vector<SplitRule>& splits() const { return splits_; }  // Parents before children.
  const Tree& tree() const { return tree_; }

  auto fields() {
    return std::tie(parameters_, quantiser_, places_, drawn_, tree_, splits_, open_nodes_,
                    requested_);
  }

 private:
  // A node whose histogram is yet to come. With whole histograms, only the lighter of two children
  // is summed, and its sibling's is the parent's minus that.
  struct OpenNode {
    uint32_t node = 0;
    uint32_t depth = 0;
    uint32_t sibling = 0;
    std::vector<GradientPair> parent;  // Empty if the node is alone.
    uint32_t features_tried = 0;
  };

  SplitConstraints constraints() const;
  Node leaf(GradientPair sum) const;
  bool may_split(GradientPair sum, uint32_t depth) const;
  std::vector<OpenNode> take_requested();
  // Makes it the parent of the next two nodes.
  void make_parent(const Binning& binning, uint32_t node, const BestSplit& best, double gain);
  // Adds the children of the best split, and returns their sums.
  std::array<GradientPair, 2> split(const Binning& binning, uint32_t node,
                                    const SplitFinder& finder);

  // `spare` is `histogram` if that may be taken.
  void search_whole(const Binning& binning, uint32_t node, uint32_t depth,
                    const GradientPair* histogram, std::vector<GradientPair>* spare);
  // Gives the node its own order of the features.
  Random random_for(uint32_t node) const { return Random(parameters_.seed, 1, node); }
  // The features that the node is to try next.
  std::vector<uint32_t> draw(const OpenNode& open_node) const;
  void search_drawn(const Binning& binning, const OpenNode& open_node,
                    const GradientPair* histogram);

  ClassRequest::Node request_node(const Binning& binning, ClassInput input,
                                  const OpenNode& open_node, size_t& bytes) const;
  Node class_leaf(std::span<const uint32_t> weights) const;
  bool may_split(std::span<const uint32_t> weights, uint32_t depth) const;
  void search_classes(const Binning& binning, const OpenNode& open_node,
                      const ClassRequest::Node& requested, ClassSplitFinder& finder,
                      std::span<const std::span<const ClassWeight>> features);

  TreeParameters parameters_;
  Quantiser quantiser_;
  std::vector<uint32_t> places_;  // The features of this tree, in Binning::features.
  uint32_t drawn_ = 0;            // How many of them a histogram has; 0 if it is whole.
  Tree tree_;
  std::vector<SplitRule> splits_;
  // The last `requested_` are in this step's request. Newest first is depth first, which keeps the
  // list short.
  std::vector<OpenNode> open_nodes_;
  uint64_t requested_ = 0;
};

}  // namespace bsp::apps::gbdt
