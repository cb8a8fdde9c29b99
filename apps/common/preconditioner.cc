#include "apps/common/preconditioner.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace bsp::apps {
namespace {

// Collinear features make the Hessian singular. This share of its diagonal outweighs rounding.
constexpr double kLeastDamping = 1e-13;

bool factorise(const LinearProblem& problem, std::span<const double> hessian,
               std::span<const double> centre, double damping, std::span<double> factor) {
  const size_t size = problem.parameters();
  const size_t stride = problem.stride();
  for (size_t i = 0; i < size; ++i) {
    const std::span<double> row = factor.subspan(i * size, size);
    for (size_t j = 0; j < i; ++j) {
      const size_t mirror = i % stride < j % stride ? j % stride - i % stride : 0;
      const double entry = hessian[(i + mirror) * size + j - mirror];
      row[j] = (entry - dot(row.first(j), factor.subspan(j * size, j))) / factor[j * size + j];
    }
    double diagonal = hessian[i * size + i] + (i % stride < problem.features ? problem.l2 : 0);
    // Of a feature that never varies, centring leaves only rounding. A large pivot holds it still.
    const double uncentred = centre[i] * centre[i] * hessian.back();
    if (diagonal <= kLeastDamping * kLeastDamping * uncentred) diagonal = 1 + uncentred;
    const double pivot = diagonal * (1 + damping) - dot(row.first(i), row);
    if (!(pivot > diagonal * damping / 2)) return false;
    row[i] = std::sqrt(pivot);
  }
  return true;
}

void substitute(std::span<const double> factor, std::span<double> vector) {
  const size_t size = vector.size();
  for (size_t i = 0; i < size; ++i) {
    vector[i] = (vector[i] - dot(factor.subspan(i * size, i), vector)) / factor[i * size + i];
  }
  for (size_t i = size; i-- > 0;) {
    vector[i] /= factor[i * size + i];
    add_scaled(vector.first(i), -vector[i], factor.subspan(i * size, i));
  }
}

}  // namespace

void Preconditioner::set_hessian(const LinearProblem& problem, std::span<const double> hessian,
                                 std::span<const double> origin) {
  centre.assign(problem.parameters(), 0);
  for (size_t output = 0; output < problem.outputs; ++output) {
    std::ranges::copy(origin, centre.data() + output * problem.stride());
  }
  factor.resize(hessian.size());
  for (double damping = kLeastDamping; !factorise(problem, hessian, centre, damping, factor);) {
    damping *= 100;
    if (damping > 1) throw std::runtime_error("the features are too large to square; rescale them");
  }
}

void Preconditioner::set_diagonal(const LinearProblem& problem, std::span<const double> curvature) {
  const size_t size = problem.parameters();
  centre.resize(size);
  factor.resize(size);
  for (size_t first = 0; first < size; first += problem.stride()) {
    const size_t intercept = first + problem.features;
    const double inverse_mass = curvature[intercept] > 0 ? 1 / curvature[intercept] : 1;
    for (size_t i = first; i < intercept; ++i) {
      centre[i] = curvature[size + i] * inverse_mass;
      const double variance = curvature[i] - centre[i] * curvature[size + i];
      const double diagonal = std::max(variance, curvature[i] * kLeastDamping) + problem.l2;
      factor[i] = diagonal > 0 ? 1 / diagonal : 0;
    }
    centre[intercept] = 0;
    factor[intercept] = inverse_mass;
  }
}

void Preconditioner::solve(const LinearProblem& problem, std::span<const double> vector,
                           std::span<double> out) const {
  const size_t stride = problem.stride();
  const bool is_diagonal = factor.size() == out.size();
  for (size_t first = 0; first < out.size(); first += stride) {
    const double intercept = vector[first + problem.features];
    for (size_t i = first; i < first + stride; ++i) {
      out[i] = (vector[i] - centre[i] * intercept) * (is_diagonal ? factor[i] : 1);
    }
  }
  if (!is_diagonal) substitute(factor, out);
  for (size_t first = 0; first < out.size(); first += stride) {
    out[first + problem.features] -=
        dot(std::span(centre).subspan(first, stride), out.subspan(first, stride));
  }
}

}  // namespace bsp::apps
