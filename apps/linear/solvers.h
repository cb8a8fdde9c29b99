// The ways to solve for the direction of a Newton step: by factorising the Hessian, by
// preconditioned conjugate gradients, or with the L1 penalty by coordinate descent or orthants.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "apps/linear/problem.h"

namespace bsp::apps {

// Solves with a symmetric matrix that is positive definite, or would be but for collinear features.
// Libraries choose their blocks by the processor's caches, so their bits differ between hosts.
struct Cholesky {
  size_t size = 0;
  std::vector<double> factor;  // The lower triangle, row after row.

  // `entry(i, j)` is asked for j <= i.
  void factorise(size_t rows, const std::function<double(size_t, size_t)>& entry);
  void solve(std::span<double> vector) const;
};

// Approximates that Hessian: all of it, one block for all outputs, or its diagonal. None of them
// cares how the features are scaled.
struct Preconditioner {
  Cholesky matrix;
  // The diagonal is that of centred features, which frees the weights from the intercept. An
  // inverse of 0 keeps a weight where it is.
  std::vector<float> centre;
  std::vector<float> inverse;

  void learn(const LinearProblem& problem, LossQuery::Kind kind, const LossSums& loss_sums);
  // out = inverse * vector
  void solve(const LinearProblem& problem, std::span<const double> vector,
             std::span<double> out) const;
};

// A working vector for the master. It is valid until the next call.
std::span<double> temporary(size_t size);

// Solves Hessian * direction = -gradient roughly, with one pass over the data for each product.
struct ConjugateGradients {
  uint32_t steps = 0;
  std::vector<double> residual;
  std::vector<float> search;  // The next product is with this.
  double first_norm = 0;      // Of the residual: squared, and preconditioned.
  double norm = 0;
  double gain = 0;     // What the quadratic model promises for the direction so far.
  double damping = 0;  // This multiple of the Hessian's diagonal is added to it.

  void start(const LinearProblem& problem, const Preconditioner& preconditioner,
             std::span<const double> gradient);
  // Adds to `direction`. True once that is good enough for an objective of this size.
  bool advance(const LinearProblem& problem, const Preconditioner& preconditioner,
               std::span<const float> product, double objective, std::span<double> direction);
};

// The rest is for the L1 penalty. Here, `gradient` is that of the loss and the L2 penalty.

// With the whole Hessian: the step to the minimum of the quadratic model plus the penalty.
void solve_lasso(const LinearProblem& problem, const LossSums& loss_sums,
                 std::span<const double> point, std::span<const double> gradient,
                 std::span<double> step);

// Without the Hessian, each step keeps to one orthant, in which the penalty is linear. This turns
// `gradient` into the slope there, and takes out of the preconditioner the weights that are to stay
// at 0 or are about to reach it. `step` gets the way there, and is 0 for all others.
void choose_orthant(const LinearProblem& problem, std::span<const double> point,
                    std::span<double> gradient, Preconditioner& preconditioner,
                    std::span<double> step);

// About what `step` would lose of its gain, were the weights that leave the orthant set to 0.
double overshoot(const LinearProblem& problem, std::span<const double> point,
                 std::span<const double> gradient, const Preconditioner& preconditioner,
                 std::span<const double> step);

// Sets to 0 the weights of `trial` that have left the orthant.
void keep_to_orthant(const LinearProblem& problem, std::span<const double> point,
                     std::span<const double> gradient, std::span<double> trial);

}  // namespace bsp::apps
