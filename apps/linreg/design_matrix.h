// The matrix that linreg factorises, and its QR factorisation. Its columns are the ones, the
// features and the label.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "apps/common/column_stats.h"
#include "apps/common/training.h"
#include "apps/linear/model.h"

namespace bsp::apps {

// The R of the QR factorisation of some rows. That of two sets of rows together is the R of their
// two factors, so combining these in a tree is as accurate as Householder's method on all rows.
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

// A partition's rows, in doubles as they were read.
struct DesignRows {
  LabelledRows rows;
  SparseRows sparse;
};

// For the ones and each shifted feature, the weighted sum of its products with a model's residuals.
// They all but cancel, so they are worked out beyond the precision of a double.
struct Residuals {
  std::vector<CompensatedSum> products;

  void reduce(const Residuals& other);
};

// Each column is stored as (value - shift) * scale, and each row times the root of its weight. The
// scales are powers of two, which round nothing, and keep squares in range.
struct DesignMatrix {
  Encoding encoding;
  std::vector<double> shifts;
  std::vector<double> scales;

  explicit DesignMatrix(const Schema& schema);

  RFactor factorise(const DesignRows& input) const;
  Residuals residuals(const DesignRows& input, const LinearModel& model) const;
};

}  // namespace bsp::apps
