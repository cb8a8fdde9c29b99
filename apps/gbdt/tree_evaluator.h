// Sends rows down trees, and turns the leaves that they reach into predictions.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "apps/common/objective.h"
#include "apps/common/sparse.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/key_matrix.h"

namespace bsp::apps::gbdt {

class TreeEvaluator {
 public:
  // `trees` begin with a round. `sparse` says what kind of rows will come.
  TreeEvaluator(std::span<const Tree> trees, size_t outputs, bool sparse);

  // Adds each row's leaves to `sums`, which has rows.padded() numbers for each output in turn.
  // It goes tree by tree in float32, as training does, so the two agree to the bit.
  void add_leaves(const KeyMatrix& rows, float* sums) const;
  // Gives, tile by tile and in each tree by tree, the leaves of the rows from `first_row` on.
  using Visit =
      std::function<void(size_t tree, size_t first_row, std::span<const uint32_t> leaves)>;
  void visit_leaves(const KeyMatrix& rows, const Visit& visit) const;

 private:
  // A node, in a form that takes no branch to follow. A leaf leads to itself.
  struct alignas(32) Step {
    uint32_t left = 0;
    uint32_t offset = 0;  // Of its feature in a tile.
    // Keys from `low` go right, `span` of them. They wrap around, to take in the missing key.
    Key low = 0;
    uint32_t span = 0;
    // So do those whose bit is set. Keys above `last_key` share its bit.
    uint32_t first_word = 0;
    Key last_key = 0;
    float value = 0;
    uint32_t exact = 0;  // If not 0: its place in `exact_`, which decides for the key `low`.
  };
  struct Root {
    size_t first_step;
    uint32_t depth;
    bool is_plain;  // It has neither categories nor exact thresholds.
  };
  struct Exact {
    uint32_t feature;
    double threshold;
  };
  struct Tile {
    const Key* keys;
    const KeyMatrix& rows;
    size_t first_row;
  };

  Step compile(const Node& node, uint32_t place);
  template <bool kPlain, class Take>
  void walk(const Root& root, const Tile& tile, Take take) const;
  bool falls_short(const Exact& exact, const Tile& tile, size_t row) const;
  void for_each_tile(const KeyMatrix& rows, const std::function<void(const Tile&)>& visit) const;

  size_t outputs_;
  std::vector<Root> roots_;
  std::vector<Step> steps_;
  std::vector<uint32_t> words_{0};
  std::vector<Exact> exact_{Exact{0, 0}};
  // Sparse rows are spread into a tile of only the features that the trees use.
  size_t used_features_ = 0;
  FeatureIndex places_;
};

// An Ensemble without its trees, in the float32 of training.
struct Link {
  Task task = Task::kRegression;
  std::vector<float> offsets;  // The bases, in the terms of GbdtRows::labels.
  float scale = 1;
  EnsembleKind kind = EnsembleKind::kBoosted;

  size_t outputs() const { return offsets.size(); }
  size_t round_size() const { return trees_per_round(kind, outputs()); }
};

// How many sums of leaves a row has: one for each output, and for class leaves that of their rests.
inline size_t sums_per_row(EnsembleKind kind, size_t outputs) {
  return outputs + (kind == EnsembleKind::kClassLeaves ? 1 : 0);
}

// `evaluator` is that of `trees`. `sums` has rows.padded() numbers for each of a row's sums in
// turn.
void add_leaves(EnsembleKind kind, size_t outputs, const TreeEvaluator& evaluator,
                std::span<const Tree> trees, const KeyMatrix& rows, float* sums);

// Writes `count` margins, or else probabilities, for each output in turn. The sums of two outputs
// lie `stride` apart. T is float or double.
template <class T>
void combine_leaves(EnsembleKind kind, std::span<const T> bases, T scale, const float* sums,
                    size_t stride, size_t count, T* out);

}  // namespace bsp::apps::gbdt
