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
// Throws one InputError that lists all such text features, with the --ignore to paste.
void refuse_varied_text(const Schema& schema);

// A column without a single value is none: it teaches nothing, and not even its type is known.
bool is_feature(const Column& column, const Schema& schema);

// A gap counts as the column's mean.
inline double filled(double cell, const Column& column) {
  return std::isnan(cell) ? column.mean : cell;
}

// What is subtracted from a column that lies far from 0, so that rounding keeps its differences.
double shift_for(const Column& column);

// A line of the summary with the first few names, or nothing if there are none.
std::string listing(std::string_view title, std::vector<std::string> names);

// Adds `encoding`: the feature columns, with all that it takes to read them again.
void describe_columns(const Schema& schema, Json& result);
// The reverse. Tables follow it in a Scorer, and after conform() in a warm start.
Schema read_columns(const Json& result);
// Those of the input's column that conform() would not find in the model's, sorted.
std::vector<std::string> new_categories(const Column& input, const Column& model);
// For a warm start that keeps the `model`'s columns: the summary's lines on what else `input` has.
std::string unknown_to_model(const Schema& input, const Schema& model);

// First come the dense features, one for each numeric column. The sparse ones follow: LIBSVM's, or
// an indicator for each category of a text column and for the gaps of any column that has some.
// A category that the schema lacks sets no indicator.
class Encoding {
 public:
  // Throws an InputError if a column is of no use, or none is left. The schema must outlive it.
  explicit Encoding(const Schema& schema);

  size_t width() const { return dense_columns_.size() + sparse_width_; }
  // For each dense feature, its place in the schema.
  const std::vector<size_t>& dense_columns() const { return dense_columns_; }

  // Indices count from the first sparse feature. If there is none, there are no offsets either.
  SparseRows take_sparse(Table& table) const;

  std::string name(size_t feature) const;
  // Adds `encoding`, and the names of all `features`.
  void describe(Output& output) const;
  // Whole lines, or nothing if all features are used as given.
  std::string summary() const;

 private:
  struct Indicators {
    size_t column;
    uint32_t first;  // The categories start here, and the indicator of gaps follows them.
  };

  const Schema& schema_;
  std::vector<size_t> dense_columns_;
  std::vector<Indicators> indicators_;
  size_t sparse_width_;
};

}  // namespace bsp::apps
