#include "apps/linear/lasso.h"

#include <algorithm>
#include <cmath>

#include "apps/linear/cholesky.h"
#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

constexpr int kMostRounds = 100;
constexpr int kSweepsInARound = 10;
constexpr double kTolerance = 1e-8;  // Of what has been gained so far.
// Multiplications that all the factorisations of one round may take.
constexpr double kRoundBudget = 2e8;

// A weight of 0 belongs to the side that its gradient draws it to.
bool has_left(double end, double start, double gradient) {
  return end * (start != 0 ? start : -gradient) <= 0;
}

// Coordinate descent finds which weights are 0, and exact solves over the others get through the
// narrow valleys in which it would crawl.
class QuadraticLasso {
 public:
  QuadraticLasso(const LinearProblem& problem, const LossSums& answer,
                 std::span<const double> point, std::span<const double> gradient)
      : problem_(problem),
        size_(point.size()),
        hessian_(size_ * size_),
        at_(point.begin(), point.end()),
        gradient_(gradient.begin(), gradient.end()) {
    for (size_t i = 0; i < size_; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        hessian_[i * size_ + j] = hessian_[j * size_ + i] = hessian_entry(problem, answer, i, j);
      }
    }
  }

  const std::vector<double>& minimise() {
    for (int round = 0; round < kMostRounds; ++round) {
      const double before = gain_;
      for (int count = 0; count < kSweepsInARound; ++count) sweep();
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

  void sweep() {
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

void solve_lasso(const LinearProblem& problem, const LossSums& answer,
                 std::span<const double> point, std::span<const double> gradient,
                 std::span<double> step) {
  QuadraticLasso lasso(problem, answer, point, gradient);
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
