#include "apps/linreg/least_squares.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

using Wide = long double;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

double square(double value) { return value * value; }

// For a residual variance of 1.
struct Variance {
  double variance;
  double unreduced;  // Without what the penalty takes off it.
};

// Of a sum of the parameters, each times its element of `vector`.
Variance spread_of(const NormalSolver& solver, std::vector<double> vector) {
  solver.divide_by_transpose(vector);
  const double unreduced = dot(vector, vector);
  if (solver.penalties.back() == 0) return {unreduced, unreduced};
  solver.divide(vector);
  double variance = unreduced;
  for (size_t j = 0; j < vector.size(); ++j) variance -= solver.penalties[j] * square(vector[j]);
  return {std::max(variance, 0.0), unreduced};
}

double residual_squares(const RFactor& triangle, const std::vector<Wide>& parameters) {
  double squares = 0;
  for (size_t i = 0; i < triangle.size; ++i) {
    Wide residual = triangle.row(i)[triangle.size - 1];
    for (size_t j = i; j < parameters.size(); ++j) residual -= triangle.row(i)[j] * parameters[j];
    squares += square(static_cast<double>(residual));
  }
  return squares;
}

// From the design's units to those of the input.
void add_parameters(const DesignMatrix& design, const std::vector<Wide>& parameters,
                    LinearModel& model) {
  const double unit = 1 / design.scales.back();
  Wide intercept = model.intercepts[0] + parameters[0] * unit;
  for (size_t j = 1; j < parameters.size(); ++j) {
    const Wide change = parameters[j] * design.scales[j] * unit;
    model.weights[0][j - 1] = static_cast<double>(model.weights[0][j - 1] + change);
    intercept -= change * design.shifts[j];
  }
  model.intercepts[0] = static_cast<double>(intercept);
}

}  // namespace

LeastSquares LeastSquares::solve(const RFactor& triangle, const DesignMatrix& design, double weight,
                                 double l2) {
  if (!std::ranges::all_of(triangle.cells, [](double cell) { return std::isfinite(cell); })) {
    throw InputError("the features are too large to square; rescale them");
  }
  const size_t label = triangle.size - 1;
  LeastSquares out{.solver = NormalSolver::make(triangle, design, l2),
                   .model = {{std::vector<double>(label - 1)}, {design.shifts[label]}}};
  const NormalSolver& solver = out.solver;
  const std::vector<Wide> parameters = solver.express(label);
  add_parameters(design, parameters, out.model);

  std::vector<double> of_intercept(label, 1);
  double freedom = weight - 1;
  for (size_t j = 1; j < label; ++j) {
    of_intercept[j] = -design.shifts[j] * design.scales[j];
    if (!solver.is_kept(j)) {
      out.errors.push_back(kUnknown);
      continue;
    }
    std::vector<double> only(label);
    only[j] = 1;
    const Variance spread = spread_of(solver, std::move(only));
    out.errors.push_back(std::sqrt(spread.variance) * design.scales[j]);
    freedom -= 1 - solver.penalties[j] * spread.unreduced;
  }

  const double unit = 1 / design.scales[label];
  const double squares = residual_squares(triangle, parameters);
  const double total = square(triangle.length(label, 1));
  out.rmse = std::sqrt(squares) / triangle.length(0) * unit;
  out.r_squared = total > 0 ? 1 - squares / total : kUnknown;
  out.residual_sd = freedom > 0 ? std::sqrt(squares / freedom) * unit : kUnknown;
  for (double& error : out.errors) error *= out.residual_sd;
  out.intercept_error = std::sqrt(spread_of(solver, of_intercept).variance) * out.residual_sd;
  return out;
}

void LeastSquares::refine(const DesignMatrix& design, const Residuals& residuals) {
  std::vector<double> step;
  for (size_t j = 0; j < solver.parameters(); ++j) {
    const double weight = j == 0 ? 0 : model.weights[0][j - 1];
    const double pull = residuals.products[j].value() * design.scales[j] -
                        solver.penalties[j] * weight / design.scales[j];
    step.push_back(pull * design.scales.back());
  }
  solver.divide_by_transpose(step);
  solver.divide(step);
  add_parameters(design, {step.begin(), step.end()}, model);
}

std::vector<double> LeastSquares::means() const {
  std::vector<double> means;
  for (size_t j = 1; j < solver.parameters(); ++j) {
    means.push_back(solver.triangle.row(0)[j] / solver.triangle.row(0)[0]);
  }
  return means;
}

}  // namespace bsp::apps
