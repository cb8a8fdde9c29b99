// The factorization machine (Rendle, 2010): a bias, a weight for each feature, and for each pair of
// features the dot product of their factors.
#pragma once

#include <algorithm>
#include <span>

#include "apps/common/training.h"
#include "apps/fm/feature_keys.h"
#include "bsp/sparse_table.h"

namespace bsp::apps {

// A feature's row of the table. The first two cells get no gradient. count_features() sums the
// weights of the feature's entries and their weighted squares there, and finish_counts() turns
// those sums into the share and the scale.
struct RowLayout {
  static constexpr size_t kShare = 0;   // Of the feature's penalty, for an entry of weight 1.
  static constexpr size_t kScale = 1;   // Brings its values to a mean square of 1.
  static constexpr size_t kWeight = 2;  // The factors follow.
};

// No learnt parameter is this large, with the label and the feature at a spread of 1. One that a
// warm start brings is then in other units than the input.
inline constexpr float kLargestPlausible = 20;

struct FmRows {
  KeyedRows entries;
  PagedVector<float> labels;
  PagedVector<float> weights;  // In weight_unit(); or none.

  // Rows to learn from are shuffled.
  static FmRows make(LabelledRows rows, const FeatureKeys& features, Scale units, bool learns,
                     const Context& context);
  float weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
  LabelView<float> label_view(Task task, size_t first, size_t end) const {
    return {task, 1, end - first, labels.data() + first,
            weights.empty() ? nullptr : weights.data() + first};
  }
};

// A partition's rows for one of so many batches.
struct BatchSlice {
  BatchSlice(const FmRows& all, uint64_t batch, uint64_t batches)
      : examples(all),
        first(all.labels.size() * batch / batches),
        end(all.labels.size() * (batch + 1) / batches) {}

  size_t first_entry() const { return examples.entries.offsets[first]; }
  std::span<const uint64_t> keys() const {
    const KeyedRows& entries = examples.entries;
    return std::span(entries.keys).subspan(first_entry(), entries.offsets[end] - first_entry());
  }

  const FmRows& examples;
  size_t first;
  size_t end;
};

// What a batch's gradient depends on, besides its rows and the parameters.
struct FmSpec {
  Task task = Task::kRegression;
  uint32_t factors = 0;
  float weight_penalty = 0;  // Against the sum of the rows' losses.
  float factor_penalty = 0;
  float noise_penalty = 0;  // On the factors too, but times the root of the feature's entries.
  float batches = 1;        // In an epoch.

  uint32_t width() const { return RowLayout::kWeight + 1 + factors; }
};

// One row's score, without the bias. term(entry) gives the value, and the weight with the factors
// behind it. `work` has 2 * factors floats, and starts with the sums of value * factor afterwards.
template <class Term>
float score_row(size_t first, size_t end, size_t factors, float* __restrict work, Term term) {
  std::fill_n(work, 2 * factors, 0.0F);
  float score = 0;
  for (size_t entry = first; entry < end; ++entry) {
    const auto [value, parameters] = term(entry);
    score += value * parameters[0];
    for (size_t f = 0; f < factors; ++f) {
      const float own = value * parameters[1 + f];
      work[factors + f] += own * work[f];
      work[f] += own;
    }
  }
  for (size_t f = 0; f < factors; ++f) score += work[factors + f];
  return score;
}

void count_features(const BatchSlice& slice, SparseTable& table);
// After count_features(). The first `inherited` rows have come from a model, and are for the
// features' values as given. `weight` is that of all rows.
void finish_counts(TableShard& shard, size_t inherited, double weight);

// For these two, the table has the slice's rows pulled.
void score_slice(const BatchSlice& slice, const FmSpec& spec, const SparseTable& table, float bias,
                 PagedVector<float>& scores);

// Sums over some rows.
struct GradientSums {
  double loss = 0;
  double penalty = 0;
  double squared_slopes = 0;
  double slopes = 0;

  void reduce(const GradientSums& other) {
    loss += other.loss;
    penalty += other.penalty;
    squared_slopes += other.squared_slopes;
    slopes += other.slopes;
  }
};

// Adds to the table's gradients.
GradientSums differentiate_slice(const BatchSlice& slice, const FmSpec& spec, SparseTable& table,
                                 float bias);

}  // namespace bsp::apps
