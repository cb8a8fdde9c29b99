// What a partition does with its share of the mini-batches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "apps/mlp/batch_plan.h"
#include "apps/mlp/optimizer.h"
#include "apps/mlp/rows.h"
#include "bsp/context.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// The batches of one step.
struct BatchRange {
  BatchPlan batches;
  double weight = 0;  // Of all partitions' rows.
  double dropout = 0;
  bool huber = false;
  uint64_t first = 0;
  uint64_t count = 0;

  void advance(uint64_t done, uint64_t epoch_limit) {
    first += done;
    count = std::min(count, epoch_limit * batches.per_epoch() - first);
  }
};

// Sets `gradient`, and returns the loss. Summed over the partitions, they estimate the mean over
// all rows. A partition that rests leaves `gradient` empty.
double measure_gradient(const MlpRows& examples, const MlpSpec& design, const BatchRange& course,
                        const float* parameters, const Context& context, SumArray<float>& gradient);

// Each partition's optimiser after its own updates, weighted so that the sum is their average.
struct LocalResult {
  SumArray<float> moves;
  SumArray<float> first;
  SumArray<float> second;

  // `weight` is that of the partitions in the sum.
  void apply_to(Optimizer& optimizer, const BatchRange& course, double weight) const;
};

// Updates a copy of the optimiser once for each batch. Left to itself, a partition with one class
// would learn to predict that class. So every gradient is corrected by the difference between the
// `overall` one and its `own`, as measure_gradient() gave them at the start (SCAFFOLD).
void train_locally(const MlpRows& examples, const MlpSpec& design, const BatchRange& course,
                   const Optimizer& start, std::span<const float> overall,
                   std::span<const float> own, const Context& context, LocalResult& out);

}  // namespace bsp::apps
