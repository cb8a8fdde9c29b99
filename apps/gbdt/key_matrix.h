// A partition's features, as trees see them: every cell is an integer key, ordered like its value.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "bsp/table.h"

namespace bsp::apps::gbdt {

// That of a number is its float32 in sortable form; that of a category is its code plus one.
using Key = uint32_t;
inline constexpr Key kMissingKey = 0;
inline constexpr Key kZeroKey = 0x8000'0000;
inline constexpr float kLargestFloat = std::numeric_limits<float>::max();

inline float narrow(double number) {
  return std::clamp(static_cast<float>(number), -kLargestFloat, kLargestFloat);
}

inline Key key_of(float number) {
  const auto bits = std::bit_cast<int32_t>(number + 0.0f);  // Makes -0 into 0.
  return static_cast<Key>(bits) ^ (static_cast<Key>(bits >> 31) | kZeroKey);
}

inline float number_of(Key key) {
  return std::bit_cast<float>(key >= kZeroKey ? key ^ kZeroKey : ~key);
}

inline constexpr size_t kTile = 64;

// Whether float32 has too few digits for the column, as for Unix times.
bool needs_doubles(const Column& column);
// Whether the number is too small or too large for a float32 with all its digits.
inline bool is_beyond_floats(double number) {
  const double size = std::abs(number);
  return ((size > 0) & (size < std::numeric_limits<float>::min())) | (size > kLargestFloat);
}
// What a KeyMatrix keeps of a cell: in either of these cases its double, and otherwise a float32.
double kept_number(double cell, const Column& column);

struct KeyMatrix {
  uint32_t count = 0;
  uint32_t width = 0;  // Of a table; 0 for sparse rows.
  // A table: tiles of kTile rows, each feature after feature. Sparse rows: their entries.
  std::vector<Key> keys;
  std::vector<uint64_t> offsets;  // These two as in SparseRows.
  std::vector<uint32_t> features;
  // For each feature of a table, or else once for all entries. Empty where the keys tell enough.
  std::vector<std::vector<double>> doubles;

  // Every column of the schema is a feature.
  static KeyMatrix of(Table table, const Schema& schema);

  bool is_sparse() const { return width == 0; }
  // The length of every array that has an element for each row.
  size_t padded() const { return (count + kTile - 1) / kTile * kTile; }
  // kTile keys. `first_row` is the first of a tile.
  const Key* tile(size_t first_row, size_t feature = 0) const {
    return &keys[first_row * width + feature * kTile];
  }
  Key key(size_t row, size_t feature) const {
    return tile(row - row % kTile, feature)[row % kTile];
  }

  // As exactly as they are kept. A gap is NaN.
  double number(size_t row, uint32_t feature) const {
    if (is_sparse()) return find_entry(row, feature);
    return doubles[feature].empty() ? number_of(key(row, feature)) : doubles[feature][row];
  }
  double find_entry(size_t row, uint32_t feature) const;
  double entry(size_t index) const {
    return doubles[0].empty() ? number_of(keys[index]) : doubles[0][index];
  }
};

}  // namespace bsp::apps::gbdt
