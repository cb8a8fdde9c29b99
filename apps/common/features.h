// A partition's features, laid out for linear algebra.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/encoding.h"
#include "apps/common/kernels.h"
#include "bsp/table.h"

namespace bsp::apps {

// Few enough to stay in cache between products, and no power of two, so columns do not collide.
inline constexpr size_t kTileRows = 15 * kRowMultiple;

// What is subtracted from a column, so that narrowing to float keeps its differences.
double stored_shift(const Column& column);

// The columns are the model's features and then the intercept's ones.
struct Features {
  struct Link {
    uint32_t parameter;
    uint32_t column;
  };

  uint64_t rows = 0;
  uint64_t dense_width = 0;
  uint64_t width = 0;        // Without the ones.
  std::vector<float> dense;  // Tile after tile, each column after column and padded with zeros.
  SparseRows sparse;
  std::vector<Link> links;  // One for each column, by rising parameter.

  // `compactly` drops the sparse columns that no row has, and orders the others by their first
  // use. Common ones then share a few cache lines, and rare ones are met in turn.
  static Features encode(Table& table, const Schema& schema, bool compactly);

  // Between a model's parameters and the columns, for some outputs, one after the other.
  // scatter() leaves the parameters without a column as they are.
  void gather(std::span<const double> parameters, size_t outputs, double* columns) const;
  template <class T>
  void scatter(const double* columns, size_t outputs, std::span<T> parameters) const {
    for (size_t k = 0; k < outputs; ++k, columns += links.size()) {
      T* out = &parameters[k * (parameters.size() / outputs)];
      for (const Link& link : links) out[link.parameter] = static_cast<T>(columns[link.column]);
    }
  }
};

// Up to kTileRows rows of Features. Arrays over rows have
// padded_rows() elements, and factors are 0 in the padding.
class Tile {
 public:
  Tile(const Features& features, size_t first_row);

  size_t rows() const { return rows_; }
  size_t padded_rows() const { return dense_.rows; }

  // out = tile * weights
  void multiply(const double* weights, double* out) const;
  // out += transpose(tile) * factors
  void add_transposed_product(const double* factors, double* out) const;
  // The same with each cell squared.
  void add_transposed_squares(const double* factors, double* out) const;
  // Writes out every column in full, less its element of `origin`.
  Columns<double> expand(std::span<const double> origin, double* out) const;

 private:
  template <bool kSquared>
  void add_sparse_and_ones(const double* factors, double* out) const;

  const Features& features_;
  size_t rows_;
  Columns<float> dense_;
  std::span<const uint64_t> offsets_;  // Empty without sparse features.
};

}  // namespace bsp::apps
