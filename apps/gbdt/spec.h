// What a job learns, and from what. It follows from the schema and the options alone.
#pragma once

#include <vector>

#include "apps/common/training.h"
#include "apps/gbdt/key_matrix.h"

namespace bsp::apps::gbdt {

// The arrays have rows.padded() elements, and the padding weighs nothing.
struct GbdtRows {
  KeyMatrix rows;
  uint64_t first_row = 0;
  std::vector<float> labels;  // A class's number, or (value - label_shift) / label_unit.
  std::vector<float> weights;
};

struct GbdtSpec {
  Target target;
  Schema features;         // Its columns are all features.
  double label_shift = 0;  // Lets float32 keep the differences of large labels.
  double label_unit = 1;

  // Throws an InputError.
  static GbdtSpec of(const Schema& schema, const LabelOptions& labels, const Model& earlier);

  GbdtRows prepare(LabelledRows rows, const Schema& schema) const;
};

// What labels and leaves are multiples of: 1, unless float32 could not hold their squares.
double label_unit(const Schema& schema, Task task, const Model& earlier);

}  // namespace bsp::apps::gbdt
