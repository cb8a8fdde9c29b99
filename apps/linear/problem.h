// The problem that a linear model solves, and the messages between the optimiser and the workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "apps/linear/sparse_sum.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// To minimise: the mean loss of a linear model, plus l2 / 2 times its squared weights, plus l1
// times their magnitudes. The parameters are, for each output in turn, a weight for each feature
// and then the intercept.
struct LinearProblem {
  static constexpr double kUnaffordable = std::numeric_limits<double>::infinity();

  size_t features = 0;
  size_t outputs = 1;
  double l2 = 0;
  double l1 = 0;
  bool quadratic = false;
  // Counted in products with the Hessian. 0 if the whole Hessian is to be used from the start.
  double hessian_cost = kUnaffordable;
  double block_cost = kUnaffordable;  // Of LossQuery::Kind::kBlock.
  uint32_t sample_every = 1;          // One in so many tiles of rows gives a good enough Hessian.

  size_t stride() const { return features + 1; }
  size_t parameters() const { return outputs * stride(); }
  bool is_weight(size_t parameter) const { return parameter % stride() < features; }
};

// What one pass over the data is to compute.
struct LossQuery {
  enum class Kind {
    kGradient,  // Loss and gradient at `point`.
    kDiagonal,  // Those, and the Hessian's diagonal and its column for the intercept.
    kBlock,     // Those, and the mean of the Hessian's diagonal blocks: one for all outputs.
    kHessian,   // Those, and the Hessian.
    kProduct,   // The Hessian at the point last asked about, times `direction`.
  };
  Kind kind = Kind::kGradient;
  std::vector<double> point;
  std::vector<float> direction;
  uint32_t sample_every = 1;      // kHessian may take one in so many tiles of rows.
  bool precedes_products = true;  // They need each row's predictions at `point`.
};

// Where row i of a symmetric matrix starts, if only its lower triangle is kept.
constexpr size_t triangle(size_t i) { return i * (i + 1) / 2; }

// All are means over the rows, without the penalties.
struct LossSums {
  Sum<double> loss;
  SparseSum<double> gradient;
  // Floats suffice for these three, which only choose a direction and are most of a wide model's
  // traffic.
  SparseSum<float> product;
  SparseSum<float> diagonal;
  SparseSum<float> column;
  // A triangle over the features for each pair of outputs, and the pairs form a triangle too.
  SumArray<double> hessian;
  Sum<double> sampled;  // The share of the weight that `hessian` has summed.
};

}  // namespace bsp::apps
