#pragma once

#include <span>
#include <vector>

#include "apps/linreg/design_matrix.h"

namespace bsp::apps {

// The triangle of all rows and of the penalty, without the redundant columns. All that it takes and
// gives is in the units of the design's columns.
struct NormalSolver {
  RFactor triangle;  // A row of zeros stands for a column that is left out.
  std::vector<double> penalties;
  // How many times longer a column's ingredients are than what is new in it, at most.
  double condition = 1;

  static NormalSolver make(const RFactor& of_rows, const DesignMatrix& design, double l2);

  size_t parameters() const { return penalties.size(); }
  bool is_kept(size_t j) const { return triangle.row(j)[j] != 0; }
  // The multiples of the columns before `j` that come closest to it.
  std::vector<long double> express(size_t j) const;
  // One after the other, these solve the normal equations.
  void divide_by_transpose(std::span<double> vector) const;
  void divide(std::span<double> vector) const;
};

}  // namespace bsp::apps
