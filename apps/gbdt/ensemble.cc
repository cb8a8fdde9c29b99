#include "apps/gbdt/ensemble.h"

#include <algorithm>

namespace bsp::apps::gbdt {
namespace {

// `values` has the class's probability in each node where all leaves below agree on it.
Tree prune(const Tree& tree, std::span<const std::optional<float>> values) {
  Tree pruned;
  std::vector<uint32_t> kept{0};
  for (size_t i = 0; i < kept.size(); ++i) {
    const Node& node = tree[kept[i]];
    if (const std::optional<float> value = values[kept[i]]) {
      pruned.push_back({.value = *value, .cover = node.cover});
    } else {
      pruned.emplace_back(node).left = kept.size();
      kept.insert(kept.end(), {node.left, node.left + 1});
    }
  }
  return pruned;
}

}  // namespace

void ClassLeaf::store(std::span<const ClassShare> shares, Node& node) {
  node.categories.resize(2 * shares.size());
  for (size_t i = 0; i < shares.size(); ++i) {
    node.categories[i] = shares[i].label;
    node.categories[shares.size() + i] = std::bit_cast<uint32_t>(shares[i].share);
  }
}

float ClassLeaf::probability(uint32_t label, float prior) const {
  const auto labels = std::span(node_.categories).first(size());
  const auto found = std::ranges::lower_bound(labels, label);
  const bool has_share = found != labels.end() && *found == label;
  return (has_share ? (*this)[found - labels.begin()].share : 0) + rest() * prior;
}

std::vector<Tree> trees_by_class(const Tree& tree, std::span<const double> priors) {
  std::vector<Tree> trees;
  std::vector<std::optional<float>> values(tree.size());
  for (uint32_t label = 0; label < priors.size(); ++label) {
    for (size_t id = tree.size(); id-- > 0;) {
      const Node& node = tree[id];
      if (node.is_leaf()) {
        values[id] = ClassLeaf(node).probability(label, static_cast<float>(priors[label]));
      } else {
        values[id] = values[node.left] == values[node.left + 1] ? values[node.left] : std::nullopt;
      }
    }
    trees.push_back(prune(tree, values));
  }
  return trees;
}

}  // namespace bsp::apps::gbdt
