#pragma once

#include <span>
#include <vector>

#include "apps/linear/cholesky.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

// One entry, for j <= i, of the Hessian with the penalty on squares. From kHessian or kBlock.
double hessian_entry(const LinearProblem& problem, const LossSums& answer, size_t i, size_t j);

// Stands in for that Hessian: all of it, one block for all outputs, or its diagonal. None of them
// cares how the features are scaled.
struct Preconditioner {
  Cholesky matrix;
  // The diagonal is that of centred features, which frees the weights from the intercept. An
  // inverse of 0 keeps a weight where it is.
  std::vector<float> centre;
  std::vector<float> inverse;

  void learn(const LinearProblem& problem, LossQuery::Kind kind, const LossSums& answer);
  // out = inverse * vector
  void solve(const LinearProblem& problem, std::span<const double> vector,
             std::span<double> out) const;
};

}  // namespace bsp::apps
