// Which rows make up each mini-batch, and what a partition does with its share of one. A batch
// draws on partitions from all over the input, so the order of the rows in the files is irrelevant.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "apps/mlp/optimizer.h"
#include "apps/mlp/rows.h"
#include "bsp/context.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// An epoch visits every row once. A partition's rows were shuffled when it was loaded. Each epoch
// cuts them into `slices` at new places, and takes those in a new order; single rows from all over
// the memory would cost a third of the time. Of each `turns` neighbouring partitions, one gives its
// next slice to a batch while the others rest, since a partition's Partial has a cost however few
// its rows.
struct BatchPlan {
  uint64_t slices = 1;
  uint64_t turns = 1;

  // For batches of about `size` rows. A partition would like to give at least `least_slice`.
  static BatchPlan plan(uint64_t rows, uint64_t size, uint32_t partitions, uint64_t least_slice);
  // The size at which partitions can give that many.
  static uint64_t least_size(uint32_t partitions, uint64_t least_slice);

  uint64_t per_epoch() const { return slices * turns; }

  // Appends the share that a partition of `rows` rows has in batch `number`, which is from 0 and
  // runs on through the epochs.
  void pick(uint64_t number, uint64_t rows, const Context& context,
            std::vector<uint32_t>& picked) const;
};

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
double measure_gradient(const MlpRows& examples, const MlpSpec& spec, const BatchRange& range,
                        const float* parameters, const Context& context, SumArray<float>& gradient);

// Each partition's optimiser after its own updates, weighted so that the sum is their average.
struct LocalResult {
  SumArray<float> moves;
  SumArray<float> first;
  SumArray<float> second;

  // `weight` is that of the partitions in the sum.
  void apply_to(Optimizer& optimizer, const BatchRange& range, double weight) const;
};

// Updates a copy of the optimiser once for each batch. Left to itself, a partition with one class
// would learn to predict that class. So every gradient is corrected by the difference between the
// `overall` one and its `own`, as measure_gradient() gave them at the start (SCAFFOLD).
void train_locally(const MlpRows& examples, const MlpSpec& spec, const BatchRange& range,
                   const Optimizer& start, std::span<const float> overall,
                   std::span<const float> own, const Context& context, LocalResult& out);

}  // namespace bsp::apps
