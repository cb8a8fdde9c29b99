// Products of small matrices of floats, stored row after row. The order of their sums depends on
// the shapes and the job's instruction set alone, which a BLAS does not promise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "apps/common/kernel.h"

namespace bsp::apps {

// The rows of a Matrix are padded with zeros to a multiple of this.
inline constexpr size_t kWidthMultiple = 8;

template <class T>
struct Matrix {
  T* cells = nullptr;
  size_t rows = 0;
  size_t width = 0;

  T* row(size_t index) const { return cells + index * width; }
  size_t size() const { return rows * width; }
  operator Matrix<const T>() const { return {cells, rows, width}; }
};

// A left operand, which needs no padding. Its shape follows from the other operands.
struct StridedMatrix {
  const float* cells;
  size_t row_stride;
  size_t column_stride;

  static StridedMatrix of(Matrix<const float> matrix) { return {matrix.cells, matrix.width, 1}; }
  StridedMatrix transposed() const { return {cells, column_stride, row_stride}; }
};

// A cell of a sparse left operand.
struct SparseCell {
  uint32_t row;
  uint32_t column;
  float value;
};

// out = left * right, with `bias` added to every row.
extern Kernel<void(StridedMatrix left, Matrix<const float> right, const float* bias,
                   Matrix<float> out)>
    set_product;
// out += left * right
extern Kernel<void(StridedMatrix left, Matrix<const float> right, Matrix<float> out)> add_product;
// out += left * transpose(right), in the first right.rows columns of out.
extern Kernel<void(Matrix<const float> left, Matrix<const float> right, Matrix<float> out)>
    add_dot_products;
// out += left * right, or transpose(left) * right.
extern Kernel<void(std::span<const SparseCell> left, bool transposed, Matrix<const float> right,
                   Matrix<float> out)>
    add_sparse_product;

}  // namespace bsp::apps
