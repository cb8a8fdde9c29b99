// A partition's rows as the network takes them, and what it computes on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/training.h"
#include "apps/mlp/inputs.h"
#include "apps/mlp/network.h"

namespace bsp::apps {

struct MlpRows {
  uint64_t rows = 0;
  std::vector<float> dense;     // The numeric columns, as ColumnStorage says, row after row.
  SparseRows sparse;            // As given, since their scales are not known when they are loaded.
  std::vector<double> labels;   // Class numbers, or values as given.
  std::vector<double> weights;  // In weight_unit(). Empty if each weighs 1.
  double weight = 0;            // Of them all.

  static MlpRows encode(Table table, const Schema& schema);
  void shuffle(Random random);
  // The partition's `share` of the sample. The rows must have been shuffled.
  RowSample sample(const Inputs& inputs, const Schema& schema, double share) const;
};

// All of a model but its parameters.
struct MlpSpec {
  Task task = Task::kRegression;
  Inputs inputs;
  Network network;
  Scale labels;

  size_t outputs() const { return network.widths.back(); }
  LabelView<double> label_view(const MlpRows& examples) const {
    return {task, outputs(), examples.rows, examples.labels.data(),
            examples.weights.empty() ? nullptr : examples.weights.data()};
  }
};

// Under Huber's loss, no error pulls harder than one of this many of the label's scales.
inline constexpr float kHuberLimit = 1;

// Writes examples.rows scores for each output in turn. A regression's are in the label's units.
void score_rows(const MlpRows& examples, const MlpSpec& spec, const float* parameters, double* out);

struct MiniBatch {
  std::span<const uint32_t> rows;
  double factor = 1;  // Multiplies each row's weight.
  double dropout = 0;
  uint64_t dropout_seed = 0;  // With a row's place, it decides which units drop out.
  bool huber = false;         // The loss that is returned then counts no error past kHuberLimit.
};

// Returns the weighted sum of the rows' losses, and adds its derivatives to `gradient`.
double add_gradient(const MlpRows& examples, const MlpSpec& spec, const float* parameters,
                    const MiniBatch& mini_batch, float* gradient);

}  // namespace bsp::apps
