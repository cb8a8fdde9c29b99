#include "apps/linear/newton.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

using Kind = LossQuery::Kind;

// Shares of the objective. A whole Hessian gives the last digits almost free; products do not.
constexpr double kFullTolerance = 1e-13;
constexpr double kTruncatedTolerance = 1e-8;
constexpr double kRounding = 1e-14;
constexpr double kPerfectFit = 1e-8;  // Of the first objective.

constexpr double kSufficientDecrease = 1e-4;
// A share of a step's gain. Past it, more products would refine a step that cannot be taken.
constexpr double kMostOvershoot = 0.2;
constexpr double kLeastDamping = 1e-5;
// The solver switches to Hessians once products have cost as much as this many of them, which is
// about a quarter of a whole solve.
constexpr double kHessiansBeforeSwitch = 2;

double magnitude(const LinearProblem& problem, std::span<const double> point) {
  double sum = 0;
  for (size_t first = 0; first < point.size() && problem.l1 > 0; first += problem.stride()) {
    for (const double weight : point.subspan(first, problem.features)) sum += std::abs(weight);
  }
  return sum;
}

double penalty(const LinearProblem& problem, std::span<const double> point) {
  double squares = 0;
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    const auto weights = point.subspan(first, problem.features);
    squares += dot(weights, weights);
  }
  return problem.l2 / 2 * squares + problem.l1 * magnitude(problem, point);
}

}  // namespace

Newton::Newton(const LinearProblem& problem, std::vector<double> start)
    : curvature_(problem.hessian_cost == 0 ? Kind::kHessian : Kind::kDiagonal),
      kind_(curvature_),
      sample_every_(problem.sample_every),
      point_(std::move(start)),
      gradient_(point_.size()),
      direction_(point_.size()) {}

void Newton::try_first(std::span<const double> guess, double start_objective) {
  std::ranges::transform(guess, point_, direction_.begin(), std::minus());
  objective_ = start_objective;
}

void Newton::ask(const LinearProblem& problem, LossQuery& query) const {
  query.kind = kind_;
  query.sample_every = sample_every_;
  query.precedes_products = !has_hessian();
  if (wants_product()) {
    query.direction = inner_.search;
  } else {
    query.point.resize(point_.size());
    make_trial(problem, query.point);
  }
}

Newton::Status Newton::tell(const LinearProblem& problem, const LossSums& loss_sums) {
  if (!wants_product()) return judge_trial(problem, loss_sums);
  take_product(problem, loss_sums);
  return Status::kWorking;
}

void Newton::make_trial(const LinearProblem& problem, std::span<double> trial) const {
  for (size_t i = 0; i < trial.size(); ++i) trial[i] = point_[i] + length_ * direction_[i];
  const bool from_products = !inner_.search.empty();
  if (problem.l1 > 0 && from_products) keep_to_orthant(problem, point_, gradient_, trial);
}

Newton::Status Newton::judge_trial(const LinearProblem& problem, const LossSums& loss_sums) {
  const std::span<double> trial = temporary(point_.size());
  make_trial(problem, trial);
  const double objective = loss_sums.loss + penalty(problem, trial);
  const double required = objective_ * (1 + kRounding) + kSufficientDecrease * length_ * slope_;
  if (points_ > 0 && !(objective <= required)) return shorten_step(objective);
  if (points_ == 0 && objective_ > 0 && !(objective <= objective_)) {
    std::ranges::fill(direction_, 0);
    objective_ = 0;
    return Status::kRestarted;
  }

  if (points_++ == 0 && problem.quadratic) negligible_ = kPerfectFit * objective;
  std::ranges::copy(trial, point_.begin());
  loss_ = loss_sums.loss;
  objective_ = objective;
  const std::span<const double> of_loss = loss_sums.gradient.all();
  for (size_t i = 0; i < point_.size(); ++i) gradient_[i] = of_loss[i] + problem.l2 * point_[i];
  for (size_t i = problem.features; i < point_.size(); i += problem.stride()) {
    gradient_[i] = of_loss[i];
  }
  if (has_hessian()) return solve_with_hessian(problem, loss_sums);
  preconditioner_.learn(problem, kind_, loss_sums);
  if (kind_ == Kind::kBlock) products_at_block_ = products_;
  return start_products(problem);
}

// Goes to the lowest point of the parabola through what is known, within safe bounds.
Newton::Status Newton::shorten_step(double trial_objective) {
  const double promised = -slope_ * length_;
  if (!(promised > kRounding * scale())) {
    const bool only_noise_is_left = -slope_ / 2 <= kTruncatedTolerance * scale();
    return only_noise_is_left ? Status::kExhausted : Status::kStalled;
  }
  const double lowest = promised / (2 * (trial_objective - objective_ + promised));
  length_ *= lowest > 0.1 ? std::min(lowest, 0.5) : 0.1;
  // The sample may have missed a rare feature.
  if (std::exchange(sample_every_, 1) > 1) kind_ = Kind::kHessian;
  return Status::kWorking;
}

Newton::Status Newton::solve_with_hessian(const LinearProblem& problem, const LossSums& loss_sums) {
  const double last_slope = slope_;
  inner_ = {};
  length_ = 1;
  if (problem.l1 > 0) {
    solve_lasso(problem, loss_sums, point_, gradient_, direction_);
    slope_ = dot(gradient_, direction_);
    for (size_t i = 0; i < point_.size(); ++i) {
      if (!problem.is_weight(i)) continue;
      slope_ += problem.l1 * (std::abs(point_[i] + direction_[i]) - std::abs(point_[i]));
    }
  } else {
    preconditioner_.learn(problem, kind_, loss_sums);
    preconditioner_.solve(problem, gradient_, direction_);
    for (double& change : direction_) change = -change;
    slope_ = dot(gradient_, direction_);
  }
  const bool is_slow = kind_ == Kind::kHessian && -last_slope < 1e-3 * scale() &&
                       -slope_ > 0.05 * -last_slope && points_ > 1;
  if (is_slow) sample_every_ = 1;
  kind_ = next_kind(problem, last_slope);
  // Weights that the penalty holds at 0 are exactly that only after a whole step.
  const bool may_stop = problem.l1 == 0 || points_ > 1;
  return may_stop && -slope_ / 2 <= kFullTolerance * scale() ? Status::kConverged : Status::kMoved;
}

Newton::Status Newton::start_products(const LinearProblem& problem) {
  std::ranges::fill(direction_, 0);
  if (problem.l1 > 0) {
    choose_orthant(problem, point_, gradient_, preconditioner_, direction_);
    // A step that had to be shortened has crossed into orthants where its model does not hold.
    inner_.damping = length_ < 1 ? std::max(4 * inner_.damping, kLeastDamping) : inner_.damping / 2;
  }
  const double last_norm = inner_.first_norm;
  inner_.start(problem, preconditioner_, gradient_);
  // Near the optimum, what there is to gain shrinks as the gradient's norm does.
  const double last_gain = -slope_ / 2;
  const double tolerance = kTruncatedTolerance * scale();
  const double gain_left =
      (inner_.norm == 0 ? 0 : last_gain * inner_.norm / last_norm) - dot(gradient_, direction_);
  const bool is_flat =
      inner_.norm == 0 || (points_ > 1 && !overshot_ && last_gain <= 100 * tolerance);
  if (is_flat && gain_left <= tolerance) return Status::kConverged;
  kind_ = Kind::kProduct;
  return Status::kMoved;
}

void Newton::take_product(const LinearProblem& problem, const LossSums& loss_sums) {
  const bool solved =
      inner_.advance(problem, preconditioner_, loss_sums.product.all(), scale(), direction_);
  const Kind before = curvature_;
  ++products_;
  if (products_ >= kHessiansBeforeSwitch * problem.block_cost) curvature_ = Kind::kBlock;
  if (products_ >= kHessiansBeforeSwitch * problem.hessian_cost) curvature_ = Kind::kHessian;
  overshot_ = problem.l1 > 0 && !solved &&
              overshoot(problem, point_, gradient_, preconditioner_, direction_) >
                  kMostOvershoot * inner_.gain;
  if (!solved && !overshot_ && curvature_ == before) return;

  for (size_t i = 0; i < point_.size() && problem.l1 > 0; ++i) {
    if (point_[i] == 0 && direction_[i] * gradient_[i] > 0 && problem.is_weight(i))
      direction_[i] = 0;
  }
  const double last_slope = std::exchange(slope_, dot(gradient_, direction_));
  length_ = 1;
  kind_ = curvature_ == before ? next_kind(problem, last_slope) : curvature_;
}

LossQuery::Kind Newton::next_kind(const LinearProblem& problem, double last_slope) const {
  if (problem.l1 > 0) return curvature_;
  if (problem.quadratic) return Kind::kGradient;
  if (curvature_ == Kind::kBlock && products_ - products_at_block_ < 2 * problem.block_cost) {
    return Kind::kGradient;
  }
  // While short steps converge fast, the old curvature is as good as a new one.
  const bool settled = -slope_ < 1e-3 * scale() && -slope_ < 0.05 * -last_slope;
  return settled ? Kind::kGradient : curvature_;
}

}  // namespace bsp::apps
