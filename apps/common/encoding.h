// How columns become a model's features.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "bsp/output.h"
#include "bsp/table.h"

namespace bsp::apps {

// Whether so many cells with so many distinct values are names or measurements, not categories.
bool too_varied(uint64_t distinct, uint64_t cells);

// A gap counts as the column's mean.
inline double filled(double cell, const Column& column) {
  return std::isnan(cell) ? column.mean : cell;
}

// First come the dense features, one for each numeric column. The sparse ones follow: LIBSVM's, or
// an indicator for each category of a text column and for the gaps of any column that has some.
class Encoding {
 public:
  // Throws an InputError if a column is of no use, or none is left. The schema must outlive it.
  explicit Encoding(const Schema& schema);

  size_t width() const { return dense_columns_.size() + sparse_width_; }
  // For each dense feature, its place in the schema.
  const std::vector<size_t>& dense_columns() const { return dense_columns_; }

  // Indices count from the first sparse feature. If there is none, there are no offsets either.
  SparseRows take_sparse(Table& table) const;

  // Adds `features`, and under `encoding` what it takes to encode new rows.
  void describe(Json& result) const;
  // Whole lines, or nothing if all features are used as given.
  std::string summary() const;

 private:
  struct Indicators {
    size_t column;
    uint32_t first;  // The categories start here, and the indicator of gaps follows them.
  };

  std::vector<std::string> names() const;

  const Schema& schema_;
  std::vector<size_t> dense_columns_;
  std::vector<Indicators> indicators_;
  size_t sparse_width_;
};

}  // namespace bsp::apps
