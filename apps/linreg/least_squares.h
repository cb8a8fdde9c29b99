// From the R factor of all rows to the model and its standard errors.
#pragma once

#include <span>
#include <vector>

#include "apps/linear/model.h"
#include "apps/linreg/design_matrix.h"

namespace bsp::apps {

// The R factor of all rows and of the penalty, without the redundant columns. All that it takes and
// gives is in the units of the design's columns.
struct NormalSolver {
  RFactor factor;  // A row of zeros stands for a column that is left out.
  std::vector<double> penalties;
  // A condition number: the largest ratio of the terms that express a column to its remainder.
  double condition = 1;

  static NormalSolver make(const RFactor& rows_factor, const DesignMatrix& design, double l2);

  size_t parameters() const { return penalties.size(); }
  bool is_kept(size_t j) const { return factor.row(j)[j] != 0; }
  // The multiples of the columns before `j` that come closest to it.
  std::vector<long double> express(size_t j) const;
  // One after the other, these solve the normal equations.
  void divide_by_transpose(std::span<double> vector) const;
  void divide(std::span<double> vector) const;
};

struct LeastSquares {
  NormalSolver solver;
  LinearModel model;
  // A feature that those before it already express has a weight of 0, and NaN here.
  std::vector<double> errors;
  double intercept_error = 0;
  double rmse = 0;
  double residual_sd = 0;
  double r_squared = 0;

  // `weight` is that of all rows.
  static LeastSquares solve(const RFactor& factor, const DesignMatrix& design, double weight,
                            double l2);
  // Takes out the rounding of the factorisation, given the residuals of `model`.
  void refine(const DesignMatrix& design, const Residuals& residuals);

  // Each feature's weighted mean, as the design stores it. That of an indicator is its share.
  std::vector<double> means() const;
};

}  // namespace bsp::apps
