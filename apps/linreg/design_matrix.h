// The matrix that linreg factorises. Its columns are the ones, the features and the label.
#pragma once

#include <vector>

#include "apps/common/compensated_sum.h"
#include "apps/common/training.h"
#include "apps/linear/model.h"
#include "apps/linreg/r_factor.h"

namespace bsp::apps {

// A partition's rows, in doubles as they were read.
struct DesignRows {
  LabelledRows rows;
  SparseRows sparse;
};

// For the ones and each shifted feature, the weighted sum of its products with a model's residuals.
// They all but cancel, so they are worked out beyond the precision of a double.
struct Residuals {
  std::vector<CompensatedSum> products;

  void reduce(const Residuals& other);
};

// Each column is stored as (value - shift) * scale, and each row times the root of its weight. The
// scales are powers of two, which round nothing, and keep squares in range.
struct DesignMatrix {
  std::vector<double> shifts;
  std::vector<double> scales;

  explicit DesignMatrix(const Schema& schema);
  RFactor factorise(const DesignRows& input, const Schema& schema) const;
  Residuals residuals(const DesignRows& input, const Schema& schema,
                      const LinearModel& model) const;
};

}  // namespace bsp::apps
