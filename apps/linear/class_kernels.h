// A tile's products for several classes at once, so that a cell is read once for many of them.
// Arrays over the rows hold one class after the other. Those over the columns hold each column's
// classes side by side, in padded_outputs() elements.
#pragma once

#include <cstdint>
#include <span>

#include "apps/common/scratch.h"
#include "apps/linear/kernels.h"

namespace bsp::apps {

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
void multiply_classes(const TileCells& x, const double* weights, size_t classes, double* out);
// out += transpose(x) * factors
void add_class_products(const TileCells& x, const double* factors, size_t classes, double* out);
// The same with each cell of x squared.
void add_class_squares(const TileCells& x, const double* factors, size_t classes, double* out);

// Multiplies each row's changes of its scores by the Hessian of its weighted log-loss. One output
// is a sigmoid's.
void multiply_softmax_hessian(const double* probabilities, const double* weights, size_t rows,
                              size_t outputs, double* changes);

}  // namespace bsp::apps
