// From the triangle of all rows to the model and its standard errors.
#pragma once

#include <cstdint>
#include <vector>

#include "apps/linear/model.h"
#include "apps/linreg/normal_solver.h"

namespace bsp::apps {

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
  static LeastSquares solve(const RFactor& triangle, const DesignMatrix& design, double weight,
                            double l2);
  // Takes out the rounding of the factorisation, given the residuals of `model`.
  void refine(const DesignMatrix& design, const Residuals& residuals);

  // Each feature's weighted mean, as the design stores it. That of an indicator is its share.
  std::vector<double> means() const;
};

}  // namespace bsp::apps
