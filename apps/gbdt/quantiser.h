// Turns one tree's gradients and Hessians into the integers that histograms sum.
#pragma once

#include <cstdint>
#include <span>

#include "apps/common/kernel.h"
#include "apps/gbdt/binning.h"

namespace bsp::apps::gbdt {

// So that rounding every row up still leaves a GradientPair's sums within 31 bits.
inline constexpr uint64_t kMostRows = 1'000'000'000;

// Sums over rows, each times its weight.
struct GradientTotals {
  double gradients = 0;  // Of their absolute values.
  double squares = 0;    // Of the gradients.
  double hessians = 0;
};

// Those of a row of weight 1. The length of every array here is a multiple of kTile.
struct Derivatives {
  const float* gradients;
  const float* hessians;
  const float* weights;
};

extern Kernel<GradientTotals(Derivatives derivatives, size_t rows)> sum_gradients;
// The weighted sum, from each row's probability of its own class.
extern Kernel<double(const float* probabilities, const float* weights, size_t rows)> log_loss;

struct Quantiser {
  float gradient_scale = 1;
  float hessian_scale = 1;
  // With many rows each has few bits. It is then rounded up or down at random, without bias.
  // Otherwise a row of weight 3 gets just what three rows would.
  bool dithers = false;
  float sampled_share = 1;  // Of the rows that the weights stand for. The others get 0.
  uint32_t salt = 0;

  // With the finest steps at which no sum can overflow.
  static Quantiser fitted(const GradientTotals& all, uint64_t rows, double weight);

  void apply(Derivatives derivatives, uint64_t first_row, std::span<GradientPair> out) const;
};

}  // namespace bsp::apps::gbdt
