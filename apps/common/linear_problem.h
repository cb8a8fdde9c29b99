// What the master's optimiser and the workers' loss say to each other.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "bsp/reduce.h"

namespace bsp::apps {

// To minimise: the mean loss of a linear model, plus l2 / 2 times its squared weights. The
// parameters are, for each output in turn, a weight for each feature and then the intercept.
struct LinearProblem {
  size_t features = 0;
  size_t outputs = 1;
  double l2 = 0;
  // Of the whole Hessian, counted in products with it.
  double hessian_cost = std::numeric_limits<double>::infinity();

  size_t stride() const { return features + 1; }
  size_t parameters() const { return outputs * stride(); }
};

// What one pass over the data is to compute.
struct Query {
  enum class Kind {
    kGradient,  // Loss and gradient at `vector`.
    kHessian,   // Those, and the Hessian.
    kDiagonal,  // Those, and the Hessian's diagonal and its column for the intercept.
    kProduct,   // The Hessian at the point last asked about, times `vector`.
  };
  Kind kind = Kind::kGradient;
  std::vector<double> vector;
  std::vector<double> origin;  // kHessian: to subtract from the features, against cancellation.
};

// All are means over the rows, without the penalty.
struct Answer {
  Sum<double> loss;
  SumArray<double> gradient;
  SumArray<float> product;  // It only steers, and most of a wide model's traffic is products.
  // kHessian: row after row. Only the lower triangles of the lower blocks of outputs are filled.
  // kDiagonal: the diagonal, then the column.
  SumArray<double> curvature;
};

// Four sums, so that additions overlap.
inline double dot(std::span<const double> a, std::span<const double> b) {
  double sums[4] = {};
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    for (size_t lane = 0; lane < 4; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline void add_scaled(std::span<double> into, double factor, std::span<const double> from) {
  for (size_t i = 0; i < into.size(); ++i) into[i] += factor * from[i];
}

}  // namespace bsp::apps
