#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/encoding.h"
#include "bsp/table.h"

namespace bsp::apps {

// Rows of features: the first dense_width in full, the others sparse. They stay doubles, because
// the distances within a cluster may be tiny beside those between clusters.
struct Points {
  struct Entries {
    std::span<const uint32_t> indices;  // From the first sparse feature.
    std::span<const double> values;
  };

  uint64_t rows = 0;
  uint64_t dense_width = 0;
  uint64_t width = 0;
  std::vector<double> dense;  // Row after row.
  SparseRows sparse;          // No offsets if all features are dense.

  static Points none(const Encoding& encoding);
  static Points encode(Table& table, const Schema& schema);
  Points without_rows() const { return {.dense_width = dense_width, .width = width}; }

  std::span<const double> cells(size_t row) const {
    return {dense.data() + row * dense_width, dense_width};
  }
  Entries entries(size_t row) const {
    if (sparse.offsets.empty()) return {};
    const size_t first = sparse.offsets[row];
    const size_t count = sparse.offsets[row + 1] - first;
    return {std::span(sparse.indices).subspan(first, count),
            std::span(sparse.values).subspan(first, count)};
  }

  void append(const Points& from, size_t row);
  bool contains(const Points& other, size_t row) const;
  // Writes all `width` features.
  void expand(size_t row, double* out) const;
  // Of rows `first` to `last`, which is left out.
  std::vector<double> expand_rows(size_t first, size_t last) const;
};

// The rows with the least keys, in that order.
struct Sample {
  using Key = std::pair<double, uint64_t>;  // The row's number in the whole input breaks ties.

  uint64_t limit = 0;
  std::vector<Key> keys;
  Points points;

  // Offer rows, and then fetch those that stayed.
  void offer(Key key);
  void fetch(const Points& from, uint64_t first_row);
  void reduce(const Sample& other);
};

}  // namespace bsp::apps
