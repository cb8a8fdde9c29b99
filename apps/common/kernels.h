// Vector kernels, chosen at run time. The order of their sums does not depend on alignment.
#pragma once

#include <cstddef>

namespace bsp::apps {

// Every count of rows given to a kernel is a multiple of this.
inline constexpr size_t kRowMultiple = 16;

// A matrix stored column after column.
template <class T>
struct Columns {
  const T* cells;
  size_t rows;
  size_t count;
};

// out = x * weights
void multiply(Columns<float> x, const double* weights, double* out);
// out += transpose(x) * factors
void add_transposed_product(Columns<float> x, const double* factors, double* out);
// The same with each cell of x squared.
void add_transposed_squares(Columns<float> x, const double* factors, double* out);

// out[i * out_stride + j] += the sum over rows r of x[r, i] * factors[r] * x[r, j], for j <= i.
void add_weighted_gram(Columns<double> x, const double* factors, double* out, size_t out_stride);

// In place, for values of at most 0.
void exponentiate(double* values, size_t rows);
// The sum of factors[r] * log(1 + values[r]).
double weighted_log1p_sum(const double* values, const double* factors, size_t rows);

}  // namespace bsp::apps
