// What the penalty on magnitudes adds to Newton's method.
#pragma once

#include <span>
#include <vector>

#include "apps/linear/preconditioner.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

// In all of these, `gradient` is that of the loss and the penalty on squares.

// With the whole Hessian: the step to the minimum of the quadratic model plus the penalty.
void solve_lasso(const LinearProblem& problem, const LossSums& answer,
                 std::span<const double> point, std::span<const double> gradient,
                 std::span<double> step);

// Without it, each step keeps to one orthant, in which the penalty is linear. This turns `gradient`
// into the slope there, and takes out of the preconditioner the weights that are to stay at 0 or
// are about to reach it. `step` gets the way there, and is 0 for all others.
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
