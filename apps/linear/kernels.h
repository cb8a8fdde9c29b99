// Vector kernels, chosen at run time. The order of their sums does not depend on alignment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "apps/common/kernel.h"

namespace bsp::apps {

// Every matrix's count of rows is a multiple of this.
inline constexpr size_t kRowMultiple = 16;

// A matrix stored column after column.
template <class T>
struct ColumnMatrix {
  const T* cells;
  size_t rows;
  size_t count;
};

// out = x * weights
extern Kernel<void(ColumnMatrix<float> x, const double* weights, double* out)> multiply;
// out += transpose(x) * factors
extern Kernel<void(ColumnMatrix<float> x, const double* factors, double* out)>
    add_transposed_product;
// The same with each cell of x squared.
extern Kernel<void(ColumnMatrix<float> x, const double* factors, double* out)>
    add_transposed_squares;

// out[i * out_stride + j] += the sum over rows r of x[r, i] * factors[r] * x[r, j], for j <= i.
extern Kernel<void(ColumnMatrix<double> x, const double* factors, double* out, size_t out_stride)>
    add_weighted_gram;

// A Householder reflection: x - factor * u * (u . x), where u is `head` and then `tail`.
struct Reflection {
  double head;
  const double* tail;
  double factor;
};
// Applies it to `count` vectors, each one of `heads` and then a column of `tails`.
extern Kernel<void(const Reflection& reflection, double* heads, double* tails, size_t rows,
                   size_t count)>
    reflect;

// These take any length: that of the first argument.
extern Kernel<double(std::span<const double> a, std::span<const double> b)> dot;
extern Kernel<double(std::span<const float> a, std::span<const double> b)> dot_floats;
extern Kernel<void(std::span<double> into, double factor, std::span<const double> from)> add_scaled;
// out = (cells - shift) * scale, with `mean` in the gaps.
extern Kernel<void(std::span<const double> cells, double mean, double shift, double scale,
                   double* out)>
    shift_and_scale;
// The same with no scale, into floats.
extern Kernel<void(std::span<const double> cells, double mean, double shift, float* out)>
    shift_to_floats;

// The kernels below take several classes at once, so that a cell is read once for many of them.
// Arrays over the rows hold one class after the other. Those over the columns hold each column's
// classes side by side, in padded_outputs() elements.
inline constexpr size_t kClassMultiple = 4;

constexpr size_t padded_outputs(size_t outputs) {
  return outputs == 1 ? 1 : round_up(outputs, kClassMultiple);
}

struct TileCells {
  ColumnMatrix<float> dense;
  std::span<const uint64_t> offsets;  // Of each row's sparse entries, and their end; or none.
  const uint32_t* indices;
  const float* values;
};

// out = x * weights
extern Kernel<void(const TileCells& x, const double* weights, size_t classes, double* out)>
    multiply_classes;
// out += transpose(x) * factors
extern Kernel<void(const TileCells& x, const double* factors, size_t classes, double* out)>
    add_class_products;
// The same with each cell of x squared.
extern Kernel<void(const TileCells& x, const double* factors, size_t classes, double* out)>
    add_class_squares;

// Multiplies each row's changes of its scores by the Hessian of its weighted log-loss. One output
// is a sigmoid's.
extern Kernel<void(const double* probabilities, const double* weights, size_t rows, size_t outputs,
                   double* changes)>
    multiply_softmax_hessian;

}  // namespace bsp::apps
