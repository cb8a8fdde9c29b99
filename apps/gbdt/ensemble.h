// The model: a sum or a mean of trees.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace bsp::apps::gbdt {

struct Node {
  uint32_t left = 0;  // 0 in a leaf. The right child follows the left, and both their parent.
  uint32_t feature = 0;
  float value = 0;  // A leaf's; or the threshold: numbers that round to less go left.
  bool missing_left = false;
  float gain = 0;
  float cover = 0;  // The sum of the Hessians of the rows that came here.
  // Of a text feature: the codes that go right, rising. Of a leaf: see ClassLeaf.
  std::vector<uint32_t> categories;
  // The threshold, where it parts numbers that all round to `value`.
  std::optional<double> exact;

  bool is_leaf() const { return left == 0; }
};

using Tree = std::vector<Node>;

// How a row's leaves make its prediction. The numbers are stored in checkpoints.
enum class EnsembleKind : uint8_t {
  // An output's margin is its base plus the sum of its trees' leaves.
  kBoosted = 0,
  // The same with their mean: a forest for a number, or one for classes of release 0.1.0.
  kMeanMargin = 1,
  // A forest of two classes. The probability of class 1 is its base plus the mean of the leaves.
  kMeanProbability = 2,
  // A forest of more classes. A tree serves them all, and each of its leaves is a ClassLeaf.
  kClassLeaves = 3,
};

inline bool gives_margins(EnsembleKind kind) {
  return kind == EnsembleKind::kBoosted || kind == EnsembleKind::kMeanMargin;
}
inline size_t trees_per_round(EnsembleKind kind, size_t outputs) {
  return kind == EnsembleKind::kClassLeaves ? 1 : outputs;
}

struct Ensemble {
  std::vector<double> bases;  // Each output's margin, or else probability, without any tree.
  std::vector<Tree> trees;    // Round after round.
  EnsembleKind kind = EnsembleKind::kBoosted;

  bool is_forest() const { return kind != EnsembleKind::kBoosted; }
  size_t outputs() const { return bases.size(); }
  size_t round_size() const { return trees_per_round(kind, outputs()); }
  size_t rounds() const { return trees.size() / round_size(); }
  // What the sum of the leaves is multiplied by.
  double scale() const { return is_forest() && rounds() > 0 ? 1.0 / rounds() : 1; }
  Ensemble first_rounds(size_t count) const {
    const std::span kept = std::span(trees).first(count * round_size());
    return {bases, {kept.begin(), kept.end()}, kind};
  }
};

struct ClassShare {
  uint32_t label = 0;
  float share = 0;
};

// A class's probability is its share in the leaf, if it has one, plus rest() times its prior.
// The node's `categories` hold the classes, rising, and then the bits of their shares.
class ClassLeaf {
 public:
  explicit ClassLeaf(const Node& node) : node_(node) {}
  static void store(std::span<const ClassShare> shares, Node& node);

  size_t size() const { return node_.categories.size() / 2; }
  ClassShare operator[](size_t i) const {
    return {node_.categories[i], std::bit_cast<float>(node_.categories[size() + i])};
  }
  float rest() const { return node_.value; }
  float probability(uint32_t label, float prior) const;

 private:
  const Node& node_;
};

// For each class, a plain tree whose leaves are its probability. It lacks the splits that leave
// that unchanged.
std::vector<Tree> trees_by_class(const Tree& tree, std::span<const double> priors);

}  // namespace bsp::apps::gbdt
