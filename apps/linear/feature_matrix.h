// A partition's features, laid out for linear algebra.
#pragma once

#include <cstdint>
#include <vector>

#include "apps/common/encoding.h"
#include "apps/linear/kernels.h"
#include "bsp/table.h"

namespace bsp::apps {

// Few enough rows to stay in cache between products. With a power of two, the columns would compete
// for the same cache sets.
inline constexpr size_t kTileRows = 15 * kRowMultiple;

// A power of two to divide values by, so that floats can hold the square of `largest`. Usually 1.
double unit_for(double largest);

struct Shifts {
  std::vector<uint32_t> features;  // Rising.
  std::vector<double> amounts;
};

// There is a column for each feature that occurs in the partition. Those that most rows have are
// dense, and the last of these holds the intercept's ones. The sparse columns follow.
struct FeatureMatrix {
  uint64_t rows = 0;

  std::vector<uint32_t> dense_features;  // Rising.
  std::vector<double> shifts;            // Of each, in this partition.
  std::vector<float> dense;  // Tile after tile, each column after column and padded with zeros.

  std::vector<uint64_t> offsets;  // Empty without sparse columns.
  std::vector<uint32_t> indices;  // Into all the columns.
  std::vector<float> values;

  std::vector<uint32_t> used;     // Every column's feature, rising.
  std::vector<uint32_t> columns;  // The column of each of those.

  // The power of two that each column is stored in, so that floats hold it. Empty if all are 1.
  std::vector<double> units;
  // The dense columns of sparse input that are constant here but for rounding, and stored as 0.
  std::vector<uint32_t> constants;

  static FeatureMatrix encode(Table table, const Schema& schema);
};

}  // namespace bsp::apps
