#pragma once

#include <span>
#include <vector>

#include "apps/common/linear_problem.h"

namespace bsp::apps {

// Stands in for the penalised Hessian: all of it, or its diagonal. Either is of centred features,
// which frees the weights from the intercept. Neither cares how the features are scaled.
struct Preconditioner {
  std::vector<double> centre;  // For each parameter; 0 for an intercept.
  std::vector<double> factor;  // The Cholesky factor row after row, or the inverse diagonal.

  // From the answers to Query::Kind::kHessian and kDiagonal.
  void set_hessian(const LinearProblem& problem, std::span<const double> hessian,
                   std::span<const double> origin);
  void set_diagonal(const LinearProblem& problem, std::span<const double> curvature);

  // out = inverse * vector
  void solve(const LinearProblem& problem, std::span<const double> vector,
             std::span<double> out) const;
};

}  // namespace bsp::apps
