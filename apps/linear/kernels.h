// Vector kernels, chosen at run time. The order of their sums does not depend on alignment.
#pragma once

#include <cstddef>
#include <span>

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
void multiply(ColumnMatrix<float> x, const double* weights, double* out);
// out += transpose(x) * factors
void add_transposed_product(ColumnMatrix<float> x, const double* factors, double* out);
// The same with each cell of x squared.
void add_transposed_squares(ColumnMatrix<float> x, const double* factors, double* out);

// out[i * out_stride + j] += the sum over rows r of x[r, i] * factors[r] * x[r, j], for j <= i.
void add_weighted_gram(ColumnMatrix<double> x, const double* factors, double* out,
                       size_t out_stride);

// A Householder reflection: x - factor * u * (u . x), where u is `head` and then `tail`.
struct Reflection {
  double head;
  const double* tail;
  double factor;
};
// Applies it to `count` vectors, each one of `heads` and then a column of `tails`.
void reflect(const Reflection& reflection, double* heads, double* tails, size_t rows, size_t count);

// These take any length: that of the first argument.
double dot(std::span<const double> a, std::span<const double> b);
double dot(std::span<const float> a, std::span<const double> b);
void add_scaled(std::span<double> into, double factor, std::span<const double> from);
// out = (cells - shift) * scale, with `mean` in the gaps.
void standardise(std::span<const double> cells, double mean, double shift, double scale,
                 double* out);
// The same with no scale, into floats.
void narrow(std::span<const double> cells, double mean, double shift, float* out);

}  // namespace bsp::apps
