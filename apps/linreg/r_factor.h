#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bsp::apps {

// The R of the QR factorisation of some rows. That of two sets of rows together is the R of their
// two triangles, so a tree of these is as accurate as Householder's method on all rows at once.
struct RFactor {
  // As many rows as stay in the fastest cache, for the usual widths.
  static constexpr size_t kBlockRows = 112;

  uint64_t size = 0;
  std::vector<double> cells;  // Row after row, each from its diagonal on.

  static RFactor zeros(size_t size) { return {size, std::vector<double>(size * (size + 1) / 2)}; }

  // Indexed by column, from `i` on.
  double* row(size_t i) { return cells.data() + i * size - i * (i + 1) / 2; }
  const double* row(size_t i) const { return cells.data() + i * size - i * (i + 1) / 2; }

  // Of a column, from that row down.
  double length(size_t column, size_t first_row = 0) const;

  // Takes in more rows, which it overwrites: `height` cells for each column in turn, a multiple of
  // kRowMultiple. The columns before `first` are taken as 0.
  void absorb(double* block, size_t height, size_t first = 0);
  void reduce(const RFactor& other);
};

}  // namespace bsp::apps
