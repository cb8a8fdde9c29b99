#include "apps/linear/preconditioner.h"

#include <algorithm>
#include <cmath>

#include "apps/linear/kernels.h"
#include "bsp/table.h"

namespace bsp::apps {
namespace {

// Of a feature's mean square: a variance below it is rounding.
constexpr double kLeastVariance = 1e-6;

float inverted(double diagonal) {
  return diagonal > 0 ? std::min<double>(1 / diagonal, std::numeric_limits<float>::max()) : 0;
}

void learn_diagonal(const LinearProblem& problem, const LossSums& answer, Preconditioner& out) {
  const std::span<const float> squares = answer.diagonal.all();
  const std::span<const float> sums = answer.column.all();
  if (std::ranges::any_of(squares, [](float sum) { return std::isinf(sum); })) {
    throw InputError("the features are too large to square; rescale them");
  }
  out.centre.resize(problem.parameters());
  out.inverse.resize(problem.parameters());
  for (size_t first = 0; first < problem.parameters(); first += problem.stride()) {
    const size_t intercept = first + problem.features;
    const double inverse_mass = squares[intercept] > 0 ? 1.0 / squares[intercept] : 1;
    for (size_t i = first; i < intercept; ++i) {
      const double centre = sums[i] * inverse_mass;
      const double variance = squares[i] - centre * sums[i];
      out.centre[i] = static_cast<float>(centre);
      out.inverse[i] = inverted(std::max(variance, squares[i] * kLeastVariance) + problem.l2);
    }
    out.centre[intercept] = 0;
    out.inverse[intercept] = inverted(1 / inverse_mass);
  }
}

}  // namespace

double hessian_entry(const LinearProblem& problem, const LossSums& answer, size_t i, size_t j) {
  const size_t stride = problem.stride();
  const size_t block = triangle(i / stride) + j / stride;
  const size_t top = std::max(i % stride, j % stride);
  const size_t left = std::min(i % stride, j % stride);
  const double of_loss = answer.hessian[block * triangle(stride) + triangle(top) + left];
  return (answer.sampled > 0 ? of_loss / answer.sampled : 0) +
         (i == j && problem.is_weight(i) ? problem.l2 : 0);
}

void Preconditioner::learn(const LinearProblem& problem, LossQuery::Kind kind,
                           const LossSums& answer) {
  if (kind == LossQuery::Kind::kGradient) return;
  if (kind == LossQuery::Kind::kDiagonal) return learn_diagonal(problem, answer, *this);
  centre.clear();
  inverse.clear();
  matrix.factorise(kind == LossQuery::Kind::kBlock ? problem.stride() : problem.parameters(),
                   [&](size_t i, size_t j) { return hessian_entry(problem, answer, i, j); });
}

void Preconditioner::solve(const LinearProblem& problem, std::span<const double> vector,
                           std::span<double> out) const {
  if (inverse.empty()) {
    std::ranges::copy(vector, out.begin());
    for (size_t first = 0; first < out.size(); first += matrix.size) {
      matrix.solve(out.subspan(first, matrix.size));
    }
    return;
  }
  const size_t stride = problem.stride();
  for (size_t first = 0; first < out.size(); first += stride) {
    const double intercept = vector[first + problem.features];
    for (size_t i = first; i < first + stride; ++i) {
      out[i] = (vector[i] - centre[i] * intercept) * inverse[i];
    }
    out[first + problem.features] -=
        dot(std::span<const float>(centre).subspan(first, stride), out.subspan(first, stride));
  }
}

}  // namespace bsp::apps
