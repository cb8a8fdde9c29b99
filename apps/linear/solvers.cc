#include "apps/linear/solvers.h"

#include <algorithm>
#include <cmath>

#include "apps/common/kernel.h"
#include "apps/common/result_text.h"
#include "apps/linear/kernels.h"
#include "bsp/table.h"

namespace bsp::apps {
namespace {

// One entry, for j <= i, of the Hessian with the penalty on squares. From kHessian or kBlock.
double hessian_entry(const LinearProblem& problem, const LossSums& loss_sums, size_t i, size_t j) {
  const size_t stride = problem.stride();
  const size_t block = triangle(i / stride) + j / stride;
  const size_t top = std::max(i % stride, j % stride);
  const size_t left = std::min(i % stride, j % stride);
  const double of_loss = loss_sums.hessian[block * triangle(stride) + triangle(top) + left];
  return (loss_sums.sampled > 0 ? of_loss / loss_sums.sampled : 0) +
         (i == j && problem.is_weight(i) ? problem.l2 : 0);
}

// Adding this share of the diagonal outweighs rounding errors.
constexpr double kFirstDamping = 1e-13;

bool try_factorise(const std::function<double(size_t, size_t)>& entry, double damping,
                   Cholesky& out) {
  for (size_t i = 0; i < out.size; ++i) {
    const std::span<double> row(&out.factor[triangle(i)], i + 1);
    for (size_t j = 0; j < i; ++j) {
      const double* above = &out.factor[triangle(j)];
      row[j] = (entry(i, j) - dot(row.first(j), {above, j})) / above[j];
    }
    // A feature that is 0 throughout has no gradient either, so any pivot holds it still.
    const double diagonal = entry(i, i) == 0 ? 1 : entry(i, i);
    const double pivot = diagonal * (1 + damping) - dot(row.first(i), row);
    if (!(pivot > diagonal * damping / 2)) return false;
    row[i] = std::sqrt(pivot);
  }
  return true;
}

// Of a feature's mean square: a variance below it is rounding.
constexpr double kLeastVariance = 1e-6;

float inverted(double diagonal) {
  return diagonal > 0 ? std::min<double>(1 / diagonal, std::numeric_limits<float>::max()) : 0;
}

void learn_diagonal(const LinearProblem& problem, const LossSums& loss_sums, Preconditioner& out) {
  const std::span<const float> squares = loss_sums.diagonal.all();
  const std::span<const float> sums = loss_sums.column.all();
  if (std::ranges::any_of(squares, [](float sum) { return std::isinf(sum); })) {
    refuse("the features are too large to square; rescale them");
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

constexpr uint32_t kMostSteps = 500;
// Products in floats cannot resolve a smaller share of the first norm.
constexpr double kSolved = 1e-12;

constexpr int kMostRounds = 100;
constexpr int kPassesInARound = 10;
constexpr double kTolerance = 1e-8;  // Of what has been gained so far.
// Multiplications that all the factorisations of one round may take.
constexpr double kRoundBudget = 2e8;

// A weight of 0 belongs to the side that its gradient draws it to.
bool has_left(double end, double start, double gradient) {
  return end * (start != 0 ? start : -gradient) <= 0;
}

// Coordinate descent finds which weights are 0. It converges slowly on correlated features, so
// exact solves over the other weights alternate with it.
class QuadraticLasso {
 public:
  QuadraticLasso(const LinearProblem& problem, const LossSums& loss_sums,
                 std::span<const double> point, std::span<const double> gradient)
      : problem_(problem),
        size_(point.size()),
        hessian_(size_ * size_),
        at_(point.begin(), point.end()),
        gradient_(gradient.begin(), gradient.end()) {
    for (size_t i = 0; i < size_; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        hessian_[i * size_ + j] = hessian_[j * size_ + i] = hessian_entry(problem, loss_sums, i, j);
      }
    }
  }

  const std::vector<double>& minimise() {
    for (int round = 0; round < kMostRounds; ++round) {
      const double before = gain_;
      for (int count = 0; count < kPassesInARound; ++count) update_coordinates();
      spent_ = 0;
      while (!solve_over_support() && spent_ < kRoundBudget) continue;
      if (gain_ - before <= kTolerance * gain_) break;
    }
    return at_;
  }

 private:
  double l1(size_t i) const { return problem_.is_weight(i) ? problem_.l1 : 0; }
  double entry(size_t i, size_t j) const { return hessian_[i * size_ + j]; }

  void move(size_t i, double to) {
    const double change = to - at_[i];
    if (change == 0) return;
    gain_ -= change * (gradient_[i] + change * entry(i, i) / 2) +
             l1(i) * (std::abs(to) - std::abs(at_[i]));
    add_scaled(gradient_, change, {&hessian_[i * size_], size_});
    at_[i] = to;
  }

  void update_coordinates() {
    for (size_t i = 0; i < size_; ++i) {
      const double pull = entry(i, i) * at_[i] - gradient_[i];
      const double left = std::max(std::abs(pull) - l1(i), 0.0);
      move(i, left > 0 && entry(i, i) > 0 ? std::copysign(left, pull) / entry(i, i) : 0);
    }
  }

  // False if a weight has reached 0 on the way, and stopped the others.
  bool solve_over_support() {
    std::vector<size_t> support;
    std::vector<double> step;
    for (size_t i = 0; i < size_; ++i) {
      if (at_[i] == 0 && l1(i) > 0) continue;
      support.push_back(i);
      step.push_back(-gradient_[i] - std::copysign(l1(i), at_[i]));
    }
    Cholesky matrix;
    matrix.factorise(support.size(),
                     [&](size_t i, size_t j) { return entry(support[i], support[j]); });
    matrix.solve(step);
    spent_ += std::pow(support.size(), 3) / 6;

    double length = 1;
    size_t blocker = size_;
    for (size_t s = 0; s < support.size(); ++s) {
      const size_t i = support[s];
      if (l1(i) == 0 || at_[i] * (at_[i] + length * step[s]) >= 0) continue;
      length = -at_[i] / step[s];
      blocker = i;
    }
    for (size_t s = 0; s < support.size(); ++s) {
      move(support[s], support[s] == blocker ? 0 : at_[support[s]] + length * step[s]);
    }
    return blocker == size_;
  }

  const LinearProblem& problem_;
  size_t size_;
  std::vector<double> hessian_;
  std::vector<double> at_;
  std::vector<double> gradient_;
  double gain_ = 0;
  double spent_ = 0;
};

}  // namespace

void Cholesky::factorise(size_t rows, const std::function<double(size_t, size_t)>& entry) {
  size = rows;
  factor.resize(triangle(size));
  for (double damping = kFirstDamping; !try_factorise(entry, damping, *this);) {
    damping *= 100;
    if (damping > 1) refuse("the features are too large to square; rescale them");
  }
}

void Cholesky::solve(std::span<double> vector) const {
  for (size_t i = 0; i < size; ++i) {
    const double* row = &factor[triangle(i)];
    vector[i] = (vector[i] - dot({row, i}, vector)) / row[i];
  }
  for (size_t i = size; i-- > 0;) {
    const double* row = &factor[triangle(i)];
    vector[i] /= row[i];
    add_scaled(vector.first(i), -vector[i], {row, i});
  }
}

void Preconditioner::learn(const LinearProblem& problem, LossQuery::Kind kind,
                           const LossSums& loss_sums) {
  if (kind == LossQuery::Kind::kGradient) return;
  if (kind == LossQuery::Kind::kDiagonal) return learn_diagonal(problem, loss_sums, *this);
  centre.clear();
  inverse.clear();
  matrix.factorise(kind == LossQuery::Kind::kBlock ? problem.stride() : problem.parameters(),
                   [&](size_t i, size_t j) { return hessian_entry(problem, loss_sums, i, j); });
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
        dot_floats(std::span(centre).subspan(first, stride), out.subspan(first, stride));
  }
}

std::span<double> temporary(size_t size) {
  thread_local Scratch<double> scratch;
  return {scratch.take(size), size};
}

void ConjugateGradients::start(const LinearProblem& problem, const Preconditioner& preconditioner,
                               std::span<const double> gradient) {
  residual.resize(gradient.size());
  std::ranges::transform(gradient, residual.begin(), std::negate());
  const std::span<double> work = temporary(residual.size());
  preconditioner.solve(problem, residual, work);
  search.assign(work.begin(), work.end());
  first_norm = norm = dot(residual, work);
  steps = 0;
  gain = 0;
}

bool ConjugateGradients::advance(const LinearProblem& problem, const Preconditioner& preconditioner,
                                 std::span<const float> product, double objective,
                                 std::span<double> direction) {
  const std::span<double> work = temporary(residual.size());
  const double l2 = problem.l2;
  for (size_t i = 0; i < work.size(); ++i) work[i] = product[i] + l2 * search[i];
  for (size_t i = problem.features; i < work.size(); i += problem.stride()) work[i] = product[i];
  for (size_t i = 0; i < work.size() && damping > 0; ++i) {
    if (search[i] != 0) work[i] += damping * search[i] / preconditioner.inverse[i];
  }
  const double curvature = dot_floats(search, work);
  if (!(curvature > 0)) {
    for (size_t i = 0; i < work.size() && steps == 0; ++i) direction[i] += search[i];
    return true;
  }
  const double length = norm / curvature;
  for (size_t i = 0; i < work.size(); ++i) {
    direction[i] += length * search[i];
    residual[i] -= length * work[i];
  }
  const double last_gain = length * norm / 2;
  gain += last_gain;
  ++steps;

  preconditioner.solve(problem, residual, work);
  const double next_norm = dot(residual, work);
  // Nash's rule: stop once a step gains little beside the mean of those before it. A residual that
  // is still large means that this is only a plateau. Far from the optimum the quadratic model is
  // poor, and not worth solving well, unless it is exact.
  const double forcing = problem.quadratic && problem.l1 == 0
                             ? 0.02
                             : std::clamp(std::sqrt(gain / objective), 0.1, 0.5);
  const bool levelled_off =
      steps * last_gain <= forcing * gain && next_norm <= forcing * forcing * first_norm;
  if (levelled_off || next_norm <= kSolved * first_norm || steps == kMostSteps) return true;
  const double kept = next_norm / norm;
  for (size_t i = 0; i < work.size(); ++i)
    search[i] = static_cast<float>(work[i] + kept * search[i]);
  norm = next_norm;
  return false;
}

void solve_lasso(const LinearProblem& problem, const LossSums& loss_sums,
                 std::span<const double> point, std::span<const double> gradient,
                 std::span<double> step) {
  QuadraticLasso lasso(problem, loss_sums, point, gradient);
  std::ranges::transform(lasso.minimise(), point, step.begin(), std::minus());
}

void choose_orthant(const LinearProblem& problem, std::span<const double> point,
                    std::span<double> gradient, Preconditioner& preconditioner,
                    std::span<double> step) {
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    for (size_t i = first; i < first + problem.features; ++i) {
      float& inverse = preconditioner.inverse[i];
      if (point[i] == 0) {
        gradient[i] -= std::clamp(gradient[i], -problem.l1, problem.l1);
        if (gradient[i] == 0) inverse = 0;
        continue;
      }
      gradient[i] += std::copysign(problem.l1, point[i]);
      if (inverse == 0 || point[i] * (point[i] - gradient[i] * inverse) <= 0) {
        step[i] = -point[i];
        inverse = 0;
      }
    }
  }
}

double overshoot(const LinearProblem& problem, std::span<const double> point,
                 std::span<const double> gradient, const Preconditioner& preconditioner,
                 std::span<const double> step) {
  double loss = 0;
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    for (size_t i = first; i < first + problem.features; ++i) {
      const double inverse = preconditioner.inverse[i];
      const double end = point[i] + step[i];
      if (inverse > 0 && has_left(end, point[i], gradient[i])) loss += end * end / (2 * inverse);
    }
  }
  return loss;
}

void keep_to_orthant(const LinearProblem& problem, std::span<const double> point,
                     std::span<const double> gradient, std::span<double> trial) {
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    for (size_t i = first; i < first + problem.features; ++i) {
      if (has_left(trial[i], point[i], gradient[i])) trial[i] = 0;
    }
  }
}

}  // namespace bsp::apps
