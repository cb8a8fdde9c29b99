#include "apps/gbdt/tree_evaluator.h"

#include <array>

namespace bsp::apps::gbdt {
namespace {

std::vector<uint32_t> features_of(std::span<const Tree> trees) {
  std::vector<uint32_t> features;
  for (const Tree& tree : trees) {
    for (const Node& node : tree) {
      if (!node.is_leaf()) features.push_back(node.feature);
    }
  }
  std::ranges::sort(features);
  features.erase(std::unique(features.begin(), features.end()), features.end());
  return features;
}

}  // namespace

TreeEvaluator::TreeEvaluator(std::span<const Tree> trees, size_t outputs, bool sparse)
    : outputs_(outputs) {
  if (sparse) {
    const std::vector<uint32_t> features = features_of(trees);
    used_features_ = features.size();
    places_ = FeatureIndex(features);
  }
  std::vector<uint32_t> depths;
  for (const Tree& tree : trees) {
    Root& root = roots_.emplace_back(Root{steps_.size(), 0, true});
    depths.assign(tree.size(), 0);
    for (uint32_t id = 0; id < tree.size(); ++id) {
      const Node& node = tree[id];
      if (node.is_leaf()) {
        steps_.push_back({.left = id, .value = node.value});
        continue;
      }
      steps_.push_back(compile(node, sparse ? places_.find(node.feature) : node.feature));
      depths[node.left] = depths[node.left + 1] = depths[id] + 1;
      root.depth = std::max(root.depth, depths[id] + 1);
      root.is_plain &= node.categories.empty() && !node.exact;
    }
  }
}

TreeEvaluator::Step TreeEvaluator::compile(const Node& node, uint32_t place) {
  Step step{.left = node.left, .offset = static_cast<uint32_t>(place * kTile)};
  if (node.categories.empty()) {
    step.low = key_of(node.value);
  } else {
    step.first_word = words_.size();
    step.last_key = node.categories.back() + 2;
    words_.resize(words_.size() + step.last_key / 32 + 1);
    for (const uint32_t code : node.categories) {
      words_[step.first_word + (code + 1) / 32] |= 1u << (code + 1) % 32;
    }
  }
  if (node.exact) {
    step.exact = exact_.size();
    exact_.push_back({node.feature, *node.exact});
  }
  step.span = kMissingKey - step.low + !node.missing_left;
  return step;
}

bool TreeEvaluator::falls_short(const Exact& exact, const Tile& tile, size_t row) const {
  row += tile.first_row;
  return row < tile.rows.count && tile.rows.number(row, exact.feature) < exact.threshold;
}

// Several rows go down together, so that none waits for its own loads. Calls take(row in the
// tile, leaf).
template <bool kPlain, class Take>
void TreeEvaluator::walk(const Root& root, const Tile& tile, Take take) const {
  constexpr size_t kInterleaved = 8;
  const Step* steps = &steps_[root.first_step];
  const Key* keys = tile.keys;
  for (size_t first = 0; first < kTile; first += kInterleaved, keys += kInterleaved) {
    std::array<uint32_t, kInterleaved> at{};
    for (uint32_t level = 0; level < root.depth; ++level) {
#pragma GCC unroll 8
      for (size_t r = 0; r < kInterleaved; ++r) {
        const Step& step = steps[at[r]];
        const Key key = keys[step.offset + r];
        at[r] = step.left + (key - step.low < step.span);
        if constexpr (!kPlain) {
          const Key bit = std::min(key, step.last_key);
          at[r] += words_[step.first_word + bit / 32] >> bit % 32 & 1;
          if (key == step.low && step.exact != 0) [[unlikely]]
            at[r] -= falls_short(exact_[step.exact], tile, first + r);
        }
      }
    }
    for (size_t r = 0; r < kInterleaved; ++r) take(first + r, at[r]);
  }
}

void TreeEvaluator::add_leaves(const KeyMatrix& rows, float* sums) const {
  for_each_tile(rows, [&](const Tile& tile) {
    for (size_t t = 0; t < roots_.size(); ++t) {
      float* own = sums + t % outputs_ * rows.padded() + tile.first_row;
      const Step* steps = &steps_[roots_[t].first_step];
      const auto add = [own, steps](size_t row, uint32_t leaf) { own[row] += steps[leaf].value; };
      roots_[t].is_plain ? walk<true>(roots_[t], tile, add) : walk<false>(roots_[t], tile, add);
    }
  });
}

void TreeEvaluator::visit_leaves(const KeyMatrix& rows, const Visit& visit) const {
  std::array<uint32_t, kTile> leaves{};
  const auto keep = [&](size_t row, uint32_t leaf) { leaves[row] = leaf; };
  for_each_tile(rows, [&](const Tile& tile) {
    const size_t count = std::min(kTile, rows.count - tile.first_row);
    for (size_t t = 0; t < roots_.size(); ++t) {
      roots_[t].is_plain ? walk<true>(roots_[t], tile, keep) : walk<false>(roots_[t], tile, keep);
      visit(t, tile.first_row, std::span(leaves).first(count));
    }
  });
}

void TreeEvaluator::for_each_tile(const KeyMatrix& rows,
                                  const std::function<void(const Tile&)>& visit) const {
  if (roots_.empty()) return;
  std::vector<Key> spread(used_features_ * kTile, kZeroKey);
  std::vector<size_t> written;
  for (size_t first = 0; first < rows.count; first += kTile) {
    if (!rows.is_sparse()) {
      visit({rows.tile(first), rows, first});
      continue;
    }
    for (size_t r = 0; r < kTile && first + r < rows.count; ++r) {
      for (size_t i = rows.offsets[first + r]; i < rows.offsets[first + r + 1]; ++i) {
        const uint32_t place = places_.find(rows.features[i]);
        if (place == FeatureIndex::kAbsent) continue;
        spread[written.emplace_back(place * kTile + r)] = rows.keys[i];
      }
    }
    visit({spread.data(), rows, first});
    for (const size_t cell : written) spread[cell] = kZeroKey;
    written.clear();
  }
}

void add_leaves(EnsembleKind kind, size_t outputs, const TreeEvaluator& evaluator,
                std::span<const Tree> trees, const KeyMatrix& rows, float* sums) {
  if (kind != EnsembleKind::kClassLeaves) return evaluator.add_leaves(rows, sums);
  const size_t stride = rows.padded();
  evaluator.visit_leaves(rows, [&](size_t tree, size_t row, std::span<const uint32_t> leaves) {
    for (const uint32_t id : leaves) {
      const ClassLeaf leaf(trees[tree][id]);
      for (size_t i = 0; i < leaf.size(); ++i) sums[leaf[i].label * stride + row] += leaf[i].share;
      sums[outputs * stride + row++] += leaf.rest();
    }
  });
}

template <class T>
void combine_leaves(EnsembleKind kind, std::span<const T> bases, T scale, const float* sums,
                    size_t stride, size_t count, T* out) {
  const float* rests = sums + bases.size() * stride;
  for (const T base : bases) {
    if (kind == EnsembleKind::kClassLeaves) {
      for (size_t r = 0; r < count; ++r) out[r] = scale * (sums[r] + rests[r] * base);
    } else {
      for (size_t r = 0; r < count; ++r) out[r] = base + scale * sums[r];
    }
    if (!gives_margins(kind)) {  // Against rounding.
      for (size_t r = 0; r < count; ++r) out[r] = std::clamp<T>(out[r], 0, 1);
    }
    sums += stride;
    out += count;
  }
}

template void combine_leaves(EnsembleKind, std::span<const float>, float, const float*, size_t,
                             size_t, float*);
template void combine_leaves(EnsembleKind, std::span<const double>, double, const float*, size_t,
                             size_t, double*);

}  // namespace bsp::apps::gbdt
