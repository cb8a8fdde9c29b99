// The set-up pass of a linear model, and what the master makes of it.
#pragma once

#include <cstdint>

#include "apps/common/label_sums.h"
#include "apps/linear/loss.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

// The features that every partition with rows has shifted, each with the least of those shifts.
struct CommonShifts {
  bool has_rows = false;
  Shifts shifts;

  void reduce(const CommonShifts& other);
};

struct SetupSums {
  Sum<uint64_t> rows;
  LabelSums labels;
  Sum<uint64_t> dense_cells;
  Sum<uint64_t> sparse_entries;
  // The work of one output's product and of one Gram matrix, in dense cells of a product.
  Sum<double> product_work;
  Sum<double> gram_work;
  CommonShifts common;
  // Of FeatureMatrix::units.
  Min<double> least_unit;
  Min<double> least_dense_unit;
  Max<double> greatest_unit;

  void count(const LinearRows& examples);
  // Fills in what more of the Hessian would cost. Throws an InputError if the problem is too wide
  // for the whole Hessian, and needs it. `label_unit` is unit_for() a regression's label.
  void price(LinearProblem& problem, uint32_t partitions, double label_unit) const;
  // The best model without weights.
  std::vector<double> plain_start(const LinearProblem& problem, Task task) const;
};

}  // namespace bsp::apps
