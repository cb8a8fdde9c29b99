#include "apps/linreg/r_factor.h"

#include <algorithm>
#include <cmath>

#include "apps/common/scratch.h"
#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

// With fewer rows than columns, what is left of them shrinks towards numbers that lack digits.
constexpr double kLeastSquares = 1e-250;

}  // namespace

double RFactor::length(size_t column, size_t first_row) const {
  double squares = 0;
  for (size_t i = first_row; i <= column; ++i) squares += row(i)[column] * row(i)[column];
  return std::sqrt(squares);
}

void RFactor::absorb(double* block, size_t height, size_t first) {
  for (size_t j = first; j < size; ++j) {
    double* column = block + j * height;
    const double squares = dot(std::span<const double>(column, height), {column, height});
    if (squares < kLeastSquares) continue;
    double* top = row(j);
    const double diagonal = -std::copysign(std::sqrt(top[j] * top[j] + squares), top[j]);
    const double head = top[j] - diagonal;
    top[j] = diagonal;
    reflect({head, column, -1 / (diagonal * head)}, top + j + 1, column + height, height,
            size - j - 1);
  }
}

void RFactor::reduce(const RFactor& other) {
  if (size == 0) {
    *this = other;
    return;
  }
  thread_local Scratch<double> scratch;
  for (size_t first = 0; first < other.size; first += kBlockRows) {
    const size_t rows = std::min<size_t>(kBlockRows, size - first);
    const size_t height = round_up(rows, kRowMultiple);
    double* block = scratch.take(size * height);
    std::fill(block + first * height, block + size * height, 0.0);
    for (size_t i = first; i < first + rows; ++i) {
      for (size_t j = i; j < size; ++j) block[j * height + i - first] = other.row(i)[j];
    }
    absorb(block, height, first);
  }
}

}  // namespace bsp::apps
