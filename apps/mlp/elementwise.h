// The vector kernels of a network that are no product. Sizes are multiples of kWidthMultiple.
#pragma once

#include <span>

#include "apps/common/matrix.h"
#include "bsp/random.h"

namespace bsp::apps {

enum class Activation { kRelu, kTanh };

// However wild a row's values, with inputs up to this the network's sums stay within floats.
inline constexpr float kFarthestInput = 1e12;

// out = cells * gains + offsets, up to kFarthestInput. This one takes any size.
void standardise(std::span<const float> cells, const float* gains, const float* offsets,
                 float* out);
// In place: asinh, which is straight near 0 and a logarithm far from it.
void compress(std::span<float> values);

// Copies `row` into every row of `out`.
void fill_rows(const float* row, Matrix<float> out);
// Adds every row to `sums`.
void add_rows(Matrix<const float> rows, float* sums);
void multiply_cells(const float* factors, Matrix<float> cells);

// In place. `slopes` gets the function's derivative at each cell.
void activate(Activation activation, Matrix<float> cells, float* slopes);
// Zeroes a share of the cells, by one stream for each row, and raises the others to keep the mean.
void drop_out(double rate, std::span<Random> streams, Matrix<float> cells, float* slopes);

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
void adam_step(const ParameterSlice& trainees, double rate, uint64_t update);
// `first` is the last gradient, and `second` the length of the next step (iRprop-).
void rprop_step(const ParameterSlice& trainees);

// mean += share * (values - mean)
void blend(std::span<const float> values, float share, float* mean);

}  // namespace bsp::apps
