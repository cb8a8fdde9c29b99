// The master's side: which pass over the rows comes when, and when to stop. It holds no parameters.
#pragma once

#include <cmath>
#include <optional>

#include "apps/common/labels.h"
#include "apps/fm/model.h"
#include "apps/fm/options.h"

namespace bsp::apps {

// One pass over the rows, in several steps. The parameters that a step pulls arrive two steps
// later.
struct FmPass {
  enum class Kind : uint8_t { kCountRows, kLoadModel, kCountFeatures, kTrain, kValidate };

  Kind kind = Kind::kCountRows;
  uint64_t batches = 1;  // How many the rows are cut into.
  uint64_t count = 1;    // How many of them are used, which --steps may make fewer.
  uint32_t stride = 1;   // Steps from one to the next.
  uint64_t tick = 0;     // The coming step's place in it.

  std::optional<uint64_t> batch_to_pull() const { return batch_at(tick); }
  std::optional<uint64_t> batch_to_use() const {
    return tick < 2 ? std::nullopt : batch_at(tick - 2);
  }
  uint64_t steps() const { return kind < Kind::kTrain ? count : stride * (count - 1) + 3; }
  bool ends() const { return tick + 1 == steps(); }

 private:
  std::optional<uint64_t> batch_at(uint64_t at) const {
    return at % stride == 0 && at / stride < count ? std::optional(at / stride) : std::nullopt;
  }
};

// A partition's result. Each pass fills in its own fields.
struct FmSums {
  LabelSums labels;
  Sum<double> entries;         // Each counts as its row's weight.
  Max<uint64_t> most_entries;  // In one partition.
  Max<uint64_t> most_validation_entries;
  Sum<uint64_t> features;
  GradientSums gradient_sums;
  Sum<double> bias;
  MetricSums validation;
};

struct FmState {
  FmPass pass;
  FmSpec spec;
  Scale units;
  RowOptimizer optimizer;
  float spread = 0;  // Of new factors.
  uint32_t partitions = 1;
  uint64_t rows = 0;
  uint64_t batches = 1;  // In an epoch.
  double weight = 0;     // Of all rows, in weight_unit().
  double entries_in_row = 0;
  uint64_t features = 0;
  uint64_t counting_batches = 1;
  uint64_t validation_batches = 1;

  // For the shards to do in the coming step.
  bool finishes_counts = false;
  bool saves_best = false;

  uint32_t epochs = 0;
  bool is_cut_short = false;
  GradientSums gradient_sums;  // Of this epoch so far.
  double objective = 0;        // Of the last one.
  uint32_t flat_epochs = 0;

  // The model to publish: the table's, or else the one that the shards have kept.
  EarlyStopping stopping;
  bool table_is_best = true;
  double bias = 0;
  Metrics validation;

  // What the batches are planned for, since heavy rows are repeated.
  uint64_t batched_rows() const { return std::max<int64_t>(1, std::llround(weight)); }
};

FmState initial_state(const FmOptions& options, const Context& context);
Next advance(FmState& state, const FmSums& total, const FmOptions& options, Context& context);

}  // namespace bsp::apps
