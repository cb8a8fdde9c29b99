#include "apps/linreg/least_squares.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

// Rounding, as shares of a column's length: the factorisation's, and that of a file with 15 digits.
constexpr double kOurRounding = 1e-13;
constexpr double kFileRounding = 4e-15;

// Removes column j, and folds the rest of row j into the rows below it.
void leave_out(RFactor& factor, size_t j) {
  double* row = factor.row(j);
  std::vector<double> block(factor.size * kRowMultiple);
  for (size_t k = j + 1; k < factor.size; ++k) block[k * kRowMultiple] = row[k];
  factor.absorb(block.data(), kRowMultiple, j + 1);
  std::fill(row + j, row + factor.size, 0.0);
}

// A column is redundant if the rounding in it, and in those that express it, explains the rest. A
// fixed share of its own length would miss a small difference of two large columns.
void drop_redundant(const DesignMatrix& design, NormalSolver& solver) {
  RFactor& factor = solver.factor;
  const double root_weight = factor.length(0);
  std::vector<double> lengths(solver.parameters());
  for (size_t j = 0; j < lengths.size(); ++j) lengths[j] = factor.length(j);
  for (size_t j = 1; j < lengths.size(); ++j) {
    std::vector<long double> multiples = solver.express(j);
    multiples.push_back(1);
    double term_lengths = 0;
    double shifts = 0;
    for (size_t i = 0; i <= j; ++i) {
      const double multiple = std::abs(static_cast<double>(multiples[i]));
      term_lengths += multiple * lengths[i];
      shifts += multiple * root_weight * std::abs(design.shifts[i]) * design.scales[i];
    }
    const double remainder = std::abs(factor.row(j)[j]);
    if (remainder > kOurRounding * term_lengths + kFileRounding * shifts) {
      solver.condition = std::max(solver.condition, term_lengths / remainder);
    } else {
      leave_out(factor, j);
    }
  }
}

using Wide = long double;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

double square(double value) { return value * value; }

// For a residual variance of 1.
struct Variance {
  double penalised;
  double unreduced;  // Without what the penalty takes off it.
};

// Of a sum of the parameters, each times its element of `vector`.
Variance variance_of(const NormalSolver& solver, std::vector<double> vector) {
  solver.divide_by_transpose(vector);
  const double unreduced = dot(vector, vector);
  if (solver.penalties.back() == 0) return {unreduced, unreduced};
  solver.divide(vector);
  double variance = unreduced;
  for (size_t j = 0; j < vector.size(); ++j) variance -= solver.penalties[j] * square(vector[j]);
  return {std::max(variance, 0.0), unreduced};
}

double residual_squares(const RFactor& factor, const std::vector<Wide>& parameters) {
  double squares = 0;
  for (size_t i = 0; i < factor.size; ++i) {
    Wide residual = factor.row(i)[factor.size - 1];
    for (size_t j = i; j < parameters.size(); ++j) residual -= factor.row(i)[j] * parameters[j];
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

NormalSolver NormalSolver::make(const RFactor& rows_factor, const DesignMatrix& design, double l2) {
  NormalSolver solver{rows_factor, std::vector<double>(rows_factor.size - 1)};
  if (l2 > 0) {
    RFactor ridge = RFactor::zeros(rows_factor.size);
    for (size_t j = 1; j < solver.parameters(); ++j) {
      const double root = ridge.row(j)[j] =
          rows_factor.length(0) * std::sqrt(l2) * design.scales[j];
      solver.penalties[j] = root * root;
    }
    solver.factor.reduce(ridge);
  }
  drop_redundant(design, solver);
  return solver;
}

std::vector<long double> NormalSolver::express(size_t j) const {
  std::vector<long double> multiples(j);
  for (size_t i = j; i-- > 0;) {
    if (!is_kept(i)) continue;
    const double* row = factor.row(i);
    long double rest = row[j];
    for (size_t k = i + 1; k < j; ++k) rest -= row[k] * multiples[k];
    multiples[i] = rest / row[i];
  }
  return multiples;
}

void NormalSolver::divide_by_transpose(std::span<double> vector) const {
  for (size_t i = 0; i < vector.size(); ++i) {
    const std::span row(factor.row(i), vector.size());
    vector[i] = is_kept(i) ? vector[i] / row[i] : 0;
    if (vector[i] != 0) add_scaled(vector.subspan(i + 1), -vector[i], row.subspan(i + 1));
  }
}

void NormalSolver::divide(std::span<double> vector) const {
  for (size_t i = vector.size(); i-- > 0;) {
    const std::span row(factor.row(i), vector.size());
    if (is_kept(i))
      vector[i] = (vector[i] - dot(row.subspan(i + 1), vector.subspan(i + 1))) / row[i];
  }
}

LeastSquares LeastSquares::solve(const RFactor& factor, const DesignMatrix& design, double weight,
                                 double l2) {
  if (!std::ranges::all_of(factor.cells, [](double cell) { return std::isfinite(cell); })) {
    refuse("the features are too large to square; rescale them");
  }
  const size_t label = factor.size - 1;
  LeastSquares out{.solver = NormalSolver::make(factor, design, l2),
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
    const Variance variance = variance_of(solver, std::move(only));
    out.errors.push_back(std::sqrt(variance.penalised) * design.scales[j]);
    freedom -= 1 - solver.penalties[j] * variance.unreduced;
  }

  const double unit = 1 / design.scales[label];
  const double squares = residual_squares(factor, parameters);
  const double total = square(factor.length(label, 1));
  out.rmse = std::sqrt(squares) / factor.length(0) * unit;
  out.r_squared = total > 0 ? 1 - squares / total : kUnknown;
  out.residual_sd = freedom > 0 ? std::sqrt(squares / freedom) * unit : kUnknown;
  for (double& error : out.errors) error *= out.residual_sd;
  out.intercept_error = std::sqrt(variance_of(solver, of_intercept).penalised) * out.residual_sd;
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
    means.push_back(solver.factor.row(0)[j] / solver.factor.row(0)[0]);
  }
  return means;
}

}  // namespace bsp::apps
