// The master's side of training: its state, and how each step's sums advance it.
#pragma once

#include <cstdint>
#include <vector>

#include "apps/common/labels.h"
#include "apps/mlp/inputs.h"
#include "apps/mlp/mini_batches.h"
#include "apps/mlp/options.h"

namespace bsp::apps {

struct MlpState {
  // The first three choose and scale the inputs.
  enum class Phase { kCount, kCenter, kScale, kGradient, kLocal, kValidate, kReport };

  Phase phase = Phase::kCount;
  uint64_t rows = 0;
  uint64_t unused_features = 0;  // Sparse ones that occur, but have no input.
  bool has_label_outliers = false;
  MlpSpec spec;
  BatchRange range;  // The next one.
  Optimizer optimizer;
  std::vector<float> gradient;  // For kLocal.
  std::vector<float> average;
  std::vector<float> best;  // With early stopping.

  double loss_sum = 0;  // Over this epoch's batches.
  double loss_count = 0;
  PlateauSchedule plateau;
  EarlyStopping stopping;
  uint64_t best_epoch = 0;
  Next ending = Next::kContinue;
  Metrics training;
  Metrics validation;

  uint64_t epochs() const { return range.first / range.batches.per_epoch(); }
  const std::vector<float>& model() const { return best.empty() ? average : best; }
};

struct MlpSums {
  Sum<double> weight;  // Of the partitions that answered, which with --min-ratio are not all.
  LabelSums labels;
  FeatureCounts counts;
  InputSums input_sums;
  RowSample sample;
  Sum<double> loss;
  SumArray<float> gradient;
  LocalResult local;
  MetricSums training;
  MetricSums validation;
};

Next advance(MlpState& state, const MlpSums& total, const MlpOptions& options,
             const Context& context);

}  // namespace bsp::apps
