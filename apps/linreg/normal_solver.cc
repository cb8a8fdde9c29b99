#include "apps/linreg/normal_solver.h"

#include <algorithm>
#include <cmath>

#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

// Rounding, as shares of a column's length: the factorisation's, and that of a file with 15 digits.
constexpr double kOurRounding = 1e-13;
constexpr double kFileRounding = 4e-15;

// Hands what row j says of the later columns to the rows below it.
void leave_out(RFactor& triangle, size_t j) {
  double* row = triangle.row(j);
  std::vector<double> block(triangle.size * kRowMultiple);
  for (size_t k = j + 1; k < triangle.size; ++k) block[k * kRowMultiple] = row[k];
  triangle.absorb(block.data(), kRowMultiple, j + 1);
  std::fill(row + j, row + triangle.size, 0.0);
}

// A column is redundant if the rounding in it, and in those that express it, explains the rest. A
// fixed share of its own length would miss a small difference of two large columns.
void drop_redundant(const DesignMatrix& design, NormalSolver& solver) {
  RFactor& triangle = solver.triangle;
  const double root_weight = triangle.length(0);
  std::vector<double> lengths(solver.parameters());
  for (size_t j = 0; j < lengths.size(); ++j) lengths[j] = triangle.length(j);
  for (size_t j = 1; j < lengths.size(); ++j) {
    std::vector<long double> multiples = solver.express(j);
    multiples.push_back(1);
    double ingredients = 0;
    double shifts = 0;
    for (size_t i = 0; i <= j; ++i) {
      const double multiple = std::abs(static_cast<double>(multiples[i]));
      ingredients += multiple * lengths[i];
      shifts += multiple * root_weight * std::abs(design.shifts[i]) * design.scales[i];
    }
    const double news = std::abs(triangle.row(j)[j]);
    if (news > kOurRounding * ingredients + kFileRounding * shifts) {
      solver.condition = std::max(solver.condition, ingredients / news);
    } else {
      leave_out(triangle, j);
    }
  }
}

}  // namespace

NormalSolver NormalSolver::make(const RFactor& of_rows, const DesignMatrix& design, double l2) {
  NormalSolver solver{of_rows, std::vector<double>(of_rows.size - 1)};
  if (l2 > 0) {
    RFactor ridge = RFactor::zeros(of_rows.size);
    for (size_t j = 1; j < solver.parameters(); ++j) {
      const double root = ridge.row(j)[j] = of_rows.length(0) * std::sqrt(l2) * design.scales[j];
      solver.penalties[j] = root * root;
    }
    solver.triangle.reduce(ridge);
  }
  drop_redundant(design, solver);
  return solver;
}

std::vector<long double> NormalSolver::express(size_t j) const {
  std::vector<long double> multiples(j);
  for (size_t i = j; i-- > 0;) {
    if (!is_kept(i)) continue;
    const double* row = triangle.row(i);
    long double rest = row[j];
    for (size_t k = i + 1; k < j; ++k) rest -= row[k] * multiples[k];
    multiples[i] = rest / row[i];
  }
  return multiples;
}

void NormalSolver::divide_by_transpose(std::span<double> vector) const {
  for (size_t i = 0; i < vector.size(); ++i) {
    const std::span row(triangle.row(i), vector.size());
    vector[i] = is_kept(i) ? vector[i] / row[i] : 0;
    if (vector[i] != 0) add_scaled(vector.subspan(i + 1), -vector[i], row.subspan(i + 1));
  }
}

void NormalSolver::divide(std::span<double> vector) const {
  for (size_t i = vector.size(); i-- > 0;) {
    const std::span row(triangle.row(i), vector.size());
    if (is_kept(i))
      vector[i] = (vector[i] - dot(row.subspan(i + 1), vector.subspan(i + 1))) / row[i];
  }
}

}  // namespace bsp::apps
