// Which rows make up each mini-batch. A batch draws on partitions from all over the input, so the
// order of the rows in the files does not matter.
#pragma once

#include <cstdint>
#include <vector>

#include "bsp/context.h"

namespace bsp::apps {

// An epoch visits every row once. A partition's rows were shuffled when it was loaded. Each epoch
// cuts them into `slices` at new places, and takes those in a new order; single rows from all over
// the memory would cost a third of the time.
// Of each `turns` neighbouring partitions, one gives its next slice to a batch while the others
// rest, since a partition's answer has a cost however few its rows.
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

}  // namespace bsp::apps
