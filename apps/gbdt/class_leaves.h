// The leaves of a tree that serves many classes, and the probabilities that they give.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "apps/gbdt/ensemble.h"

namespace bsp::apps::gbdt {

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
  std::vector<ClassShare> shares() const;
  float rest() const { return node_.value; }
  float probability(uint32_t label, float prior) const;

 private:
  const Node& node_;
};

// For each class, a plain tree whose leaves are its probability. It lacks the splits that leave
// that unchanged.
std::vector<Tree> trees_by_class(const Tree& tree, std::span<const double> priors);

}  // namespace bsp::apps::gbdt
