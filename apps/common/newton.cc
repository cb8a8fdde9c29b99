#include "apps/common/newton.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "apps/common/scratch.h"

namespace bsp::apps {
namespace {

// Shares of the objective. A full Hessian gives the last digits almost free; products do not.
constexpr double kFullTolerance = 1e-13;
constexpr double kTruncatedTolerance = 1e-8;
constexpr double kRounding = 1e-14;

constexpr double kSufficientDecrease = 1e-4;
constexpr uint32_t kMostInnerSteps = 500;
// Products get about half of what a whole solve with Hessians would cost.
constexpr double kHessiansOfPatience = 4;

std::span<double> temporary(size_t size) {
  thread_local Scratch<double> scratch;
  return {scratch.take(size), size};
}

double penalty(const LinearProblem& problem, std::span<const double> point) {
  double squares = 0;
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    const auto weights = point.subspan(first, problem.features);
    squares += dot(weights, weights);
  }
  return problem.l2 / 2 * squares;
}

// out = of_loss + the penalty's Hessian * vector
template <class T>
void add_penalty(const LinearProblem& problem, const SumArray<T>& of_loss,
                 std::span<const double> vector, std::span<double> out) {
  for (size_t first = 0; first < out.size(); first += problem.stride()) {
    const size_t intercept = first + problem.features;
    for (size_t i = first; i < intercept; ++i) out[i] = of_loss[i] + problem.l2 * vector[i];
    out[intercept] = of_loss[intercept];
  }
}

Query::Kind with_curvature(bool full_hessian) {
  return full_hessian ? Query::Kind::kHessian : Query::Kind::kDiagonal;
}

}  // namespace

Newton::Newton(const LinearProblem& problem)
    : full_hessian_(problem.hessian_cost == 0),
      kind_(with_curvature(full_hessian_)),
      point_(problem.parameters()),
      gradient_(problem.parameters()),
      origin_(full_hessian_ ? problem.features : 0),
      direction_(problem.parameters()) {}

void Newton::ask(Query& query) const {
  query.kind = kind_;
  query.origin = origin_;
  query.vector = wants_product() ? inner_.search : point_;
  if (!wants_product()) add_scaled(query.vector, length_, direction_);
}

Newton::Progress Newton::tell(const LinearProblem& problem, const Answer& answer) {
  if (!wants_product()) return judge_trial(problem, answer);
  refine_direction(problem, answer);
  return Progress::kWorking;
}

Newton::Progress Newton::judge_trial(const LinearProblem& problem, const Answer& answer) {
  const std::span<double> trial = temporary(point_.size());
  std::ranges::copy(point_, trial.begin());
  add_scaled(trial, length_, direction_);
  const double objective = answer.loss + penalty(problem, trial);
  const double required = objective_ * (1 + kRounding) + kSufficientDecrease * length_ * slope_;
  if (points_ > 0 && !(objective <= required)) return shorten_step(objective);

  ++points_;
  std::ranges::copy(trial, point_.begin());
  objective_ = objective;
  add_penalty(problem, answer.gradient, point_, gradient_);
  learn_curvature(problem, answer);
  return start_direction(problem, -slope_ / 2);
}

// Goes to the lowest point of the parabola through what is known, within safe bounds.
Newton::Progress Newton::shorten_step(double trial_objective) {
  const double promised = -slope_ * length_;
  if (!(promised > kRounding * objective_)) {
    const bool only_noise_is_left = -slope_ / 2 <= kTruncatedTolerance * objective_;
    return only_noise_is_left ? Progress::kConverged : Progress::kStalled;
  }
  const double lowest = promised / (2 * (trial_objective - objective_ + promised));
  length_ *= lowest > 0.1 ? std::min(lowest, 0.5) : 0.1;
  return Progress::kWorking;
}

void Newton::learn_curvature(const LinearProblem& problem, const Answer& answer) {
  if (kind_ == Query::Kind::kDiagonal) preconditioner_.set_diagonal(problem, answer.curvature);
  if (kind_ != Query::Kind::kHessian) return;
  preconditioner_.set_hessian(problem, answer.curvature, origin_);
  // The intercept's row holds the features' sums, and so says where their centre lies.
  const double* sums = answer.curvature.data() + problem.features * problem.parameters();
  const double mass = sums[problem.features];
  if (mass > 0) add_scaled(origin_, 1 / mass, {sums, problem.features});
}

Newton::Progress Newton::start_direction(const LinearProblem& problem, double last_gain) {
  // The first Hessian is of features that are not centred yet, and may hide one of them.
  const bool may_stop = points_ > 1;
  inner_.residual.resize(point_.size());
  std::ranges::transform(gradient_, inner_.residual.begin(), std::negate());
  if (full_hessian_) {
    preconditioner_.solve(problem, inner_.residual, direction_);
    start_line_search();
    const bool done = may_stop && -slope_ / 2 <= kFullTolerance * objective_;
    return done ? Progress::kConverged : Progress::kMoved;
  }

  inner_.search.resize(point_.size());
  preconditioner_.solve(problem, inner_.residual, inner_.search);
  const double norm = dot(inner_.residual, inner_.search);
  // Near the optimum, what there is to gain shrinks as the gradient's norm does.
  const double gain_left = last_gain * norm / inner_.first_norm;
  const double tolerance = kTruncatedTolerance * objective_;
  if (norm == 0 || (may_stop && gain_left <= tolerance && last_gain <= 100 * tolerance)) {
    return Progress::kConverged;
  }
  inner_.first_norm = inner_.norm = norm;
  inner_.steps = 0;
  inner_.gain = 0;
  std::ranges::fill(direction_, 0);
  kind_ = Query::Kind::kProduct;
  return Progress::kMoved;
}

void Newton::refine_direction(const LinearProblem& problem, const Answer& answer) {
  const std::span<double> work = temporary(point_.size());
  add_penalty(problem, answer.product, inner_.search, work);
  const double curvature = dot(inner_.search, work);
  if (!(curvature > 0)) {
    if (inner_.steps == 0) direction_ = inner_.search;
    return start_line_search();
  }
  const double length = inner_.norm / curvature;
  const double gain = length * inner_.norm / 2;
  add_scaled(direction_, length, inner_.search);
  add_scaled(inner_.residual, -length, work);
  inner_.gain += gain;
  ++inner_.steps;
  if (++products_ >= kHessiansOfPatience * problem.hessian_cost) {
    full_hessian_ = true;
    origin_.assign(preconditioner_.centre.data(), preconditioner_.centre.data() + problem.features);
    slope_ = 0;  // Forgets the last step, so that the next pass does bring the Hessian.
    return start_line_search();
  }

  preconditioner_.solve(problem, inner_.residual, work);
  const double norm = dot(inner_.residual, work);
  // Nash's rule: stop once a step gains little beside the mean of those before it. A residual that
  // is still large betrays a mere plateau. Far from the optimum the quadratic model is poor, and
  // not worth solving well.
  const double forcing = std::clamp(std::sqrt(inner_.gain / objective_), 0.1, 0.5);
  const bool levelled_off =
      inner_.steps * gain <= forcing * inner_.gain && norm <= forcing * forcing * inner_.first_norm;
  if (levelled_off || norm <= kRounding * inner_.first_norm || inner_.steps == kMostInnerSteps) {
    return start_line_search();
  }
  const double kept = norm / inner_.norm;
  for (size_t i = 0; i < work.size(); ++i) inner_.search[i] = work[i] + kept * inner_.search[i];
  inner_.norm = norm;
}

void Newton::start_line_search() {
  const double last_slope = slope_;
  slope_ = dot(gradient_, direction_);
  length_ = 1;
  // While short steps converge fast, the old curvature is as good as a new one.
  const bool settled = -slope_ < 1e-3 * objective_ && -slope_ < 0.05 * -last_slope;
  kind_ = settled ? Query::Kind::kGradient : with_curvature(full_hessian_);
}

}  // namespace bsp::apps
