// A partition's features, laid out for linear algebra.
#pragma once

#include <cstdint>
#include <span>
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

// Up to kTileRows rows of FeatureMatrix. Arrays over rows have padded_rows() elements, and factors
// are 0 in the padding. The other arrays are over the columns. kernels.h lays out several
// outputs.
class Tile {
 public:
  Tile(const FeatureMatrix& features, size_t first_row);

  size_t rows() const { return rows_; }
  size_t padded_rows() const { return dense_.rows; }

  // out = tile * weights
  void multiply(const double* weights, size_t outputs, double* out) const;
  // out += transpose(tile) * factors
  void add_transposed_product(const double* factors, size_t outputs, double* out) const;
  // The same with each cell squared.
  void add_transposed_squares(const double* factors, size_t outputs, double* out) const;

  // The dense columns in doubles, each plus its element of `offsets`.
  ColumnMatrix<double> widen(std::span<const double> offsets, double* out) const;
  // out += transpose(tile) * diagonal(factors) * tile, in the lower triangle of a square.
  void add_gram(ColumnMatrix<double> widened, const double* factors, double* out) const;

 private:
  template <bool kSquared>
  void add_sparse(const double* factors, double* out) const;
  TileCells cells() const;

  const FeatureMatrix& features_;
  size_t rows_;
  ColumnMatrix<float> dense_;
  std::span<const uint64_t> offsets_;
};

}  // namespace bsp::apps
