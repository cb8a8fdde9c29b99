// From a row's leaves to its prediction, for each EnsembleKind of model.
#pragma once

#include <span>
#include <vector>

#include "apps/common/objective.h"
#include "apps/gbdt/tree_evaluator.h"

namespace bsp::apps::gbdt {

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

// `walker` is that of `trees`. `sums` has rows.padded() numbers for each of a row's sums in turn.
void add_leaves(EnsembleKind kind, size_t outputs, const TreeEvaluator& walker,
                std::span<const Tree> trees, const KeyMatrix& rows, float* sums);

// Writes `count` margins, or else probabilities, for each output in turn. The sums of two outputs
// lie `stride` apart. T is float or double.
template <class T>
void combine_leaves(EnsembleKind kind, std::span<const T> bases, T scale, const float* sums,
                    size_t stride, size_t count, T* out);

}  // namespace bsp::apps::gbdt
