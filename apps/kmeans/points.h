#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "apps/common/encoding.h"
#include "apps/common/sparse.h"
#include "bsp/table.h"

namespace bsp::apps {

// Throws an InputError at a value whose square could overflow a sum.
void check_squarable(std::span<const double> values);

// In order, like a product over a point's entries, so that a point is exactly 0 from itself.
inline double squared_norm(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

// Squared, from the squared norms of two sparse rows and their product.
inline double sparse_distance(double norm, double other_norm, double product) {
  return std::max(0.0, norm + other_norm - 2 * product);
}

// Rows of features: the first dense_width in full, the others sparse.
struct Points {
  using Entries = SparseView<double>;  // Indices count from the first sparse feature.

  uint64_t rows = 0;
  uint64_t dense_width = 0;
  uint64_t width = 0;
  std::vector<double> dense;  // Row after row.
  std::vector<float> narrow;  // Or else here: see narrow_if_harmless().
  SparseRows sparse;          // No offsets if all features are dense.

  static Points none(const Encoding& encoding);
  static Points encode(Table& table, const Schema& schema);
  Points without_rows() const { return {.dense_width = dense_width, .width = width}; }

  // Keeps floats instead, if they round away next to nothing of the distances between neighbours.
  // Those may be tiny beside the distances between `clusters`.
  void narrow_if_harmless(size_t clusters);
  bool is_narrow() const { return !narrow.empty(); }
  bool has_sparse() const { return dense_width < width; }

  // Each row keeps as many of its largest sparse entries as leaves about `most` in all.
  void keep_largest_entries(size_t most);
  // Renumbers the sparse features that occur from 0. Returns the old index of each.
  std::vector<uint32_t> compact();

  template <class Cell = double>
  std::span<const Cell> cells(size_t row) const {
    const auto& all = std::get<const std::vector<Cell>&>(std::tie(dense, narrow));
    return {all.data() + row * dense_width, dense_width};
  }
  Entries entries(size_t row) const { return row_of(sparse, row); }

  // These are for points that are not narrow, though `from` may be.
  void append(const Points& from, size_t row);
  // Here the indices count from the first feature, be it dense.
  void append(Entries row);
  bool contains(const Points& other, size_t row) const;
  // Writes all `width` features.
  void expand(size_t row, double* out) const;
};

// The rows with the least keys, in that order.
struct PointSample {
  using Key = std::pair<double, uint64_t>;  // The row's number in the whole input breaks ties.

  uint64_t limit = 0;
  std::vector<Key> keys;
  Points points;

  // Offer rows, and then fetch those that stayed.
  void offer(Key key);
  void fetch(const Points& from, uint64_t first_row);
  void reduce(const PointSample& other);
};

}  // namespace bsp::apps
