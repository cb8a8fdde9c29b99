// The vector kernels of a network other than matrix products. Sizes are multiples of
// kWidthMultiple.
#pragma once

#include <span>

#include "apps/common/kernel.h"
#include "apps/common/matrix.h"
#include "bsp/random.h"

namespace bsp::apps {

enum class Activation { kRelu, kTanh };

// However large a row's values, with inputs up to this the network's sums stay within floats.
inline constexpr float kFarthestInput = 1e12;

// out = cells * gains + offsets, up to kFarthestInput. This one takes any size.
extern Kernel<void(std::span<const float> cells, const float* gains, const float* offsets,
                   float* out)>
    standardise;
// In place: asinh, which is straight near 0 and a logarithm far from it.
extern Kernel<void(std::span<float> values)> compress;

// Copies `row` into every row of `out`.
extern Kernel<void(const float* row, Matrix<float> out)> fill_rows;
// Adds every row to `sums`.
extern Kernel<void(Matrix<const float> rows, float* sums)> add_rows;
extern Kernel<void(const float* factors, Matrix<float> cells)> multiply_cells;

// In place. `slopes` gets the function's derivative at each cell.
extern Kernel<void(Activation activation, Matrix<float> cells, float* slopes)> apply_activation;
// Zeroes a share of the cells, by one stream for each row, and raises the others to keep the mean.
extern Kernel<void(double rate, std::span<Random> streams, Matrix<float> cells, float* slopes)>
    drop_out;

// Some parameters, and the two numbers that an optimiser remembers of each.
struct ParameterSlice {
  float* values;
  float* first;
  float* second;
  const float* gradient;  // Without the penalty.
  size_t count;
  float l2;
};

// `first` and `second` are the running means of the gradient and its square. `update` is from 1.
extern Kernel<void(const ParameterSlice& slice, double rate, uint64_t update)> adam_step;
// `first` is the last gradient, and `second` the length of the next step (iRprop-).
extern Kernel<void(const ParameterSlice& slice)> rprop_step;

// mean += share * (values - mean)
extern Kernel<void(std::span<const float> values, float share, float* mean)> blend;

}  // namespace bsp::apps
