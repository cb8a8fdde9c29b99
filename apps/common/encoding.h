// How columns become a model's features, and how a model file records that.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "apps/common/column_stats.h"
#include "apps/common/result_text.h"
#include "bsp/model.h"
#include "bsp/output.h"
#include "bsp/table.h"

namespace bsp::apps {

inline bool is_text(const Column& column) { return column.type == Column::Type::kText; }
// The schema must have one.
inline const Column& label_column(const Schema& schema) {
  return schema.columns[schema.find(Column::Role::kLabel).value()];
}
// Null without --weight.
inline const Column* weight_column(const Schema& schema) {
  const auto place = schema.find(Column::Role::kWeight);
  return place ? &schema.columns[*place] : nullptr;
}
// How many rows a row stands for, on average. The reader makes it at least 1.
inline double mean_weight(const Schema& schema) {
  const Column* weight = weight_column(schema);
  return weight ? weight->mean : 1;
}

// Whether so many cells with so many distinct values are names or measurements, not categories.
bool too_varied(uint64_t distinct, uint64_t cells);
// Throws one InputError that lists all such text features, with the --ignore to paste.
void refuse_varied_text(const Schema& schema);

// A column without any value is not a feature: it teaches nothing, and its type is unknown.
bool is_feature(const Column& column, const Schema& schema);
// The schema with only its feature columns. Throws an InputError if it has no features.
Schema only_features(Schema schema);
// Gives one value to all cells of a feature that is constant but for rounding. Gaps stay.
void level_constants(Table& table, const Schema& schema);

// A gap counts as the column's mean.
inline double filled(double cell, const Column& column) {
  return std::isnan(cell) ? column.mean : cell;
}

// A line of the summary on the chosen columns, each text column with its number of categories.
std::string list_columns(std::string_view title, const Schema& schema,
                         const std::function<bool(size_t place)>& is_chosen);

// Adds `encoding`: the feature columns, with all that it takes to read them again.
void describe_columns(const Schema& schema, Json& result);
// The reverse. Tables follow it in a Scorer, and after conform() in a warm start.
Schema read_columns(const Json& result);
// Those of the input's column that conform() would not find in the model's, sorted.
std::vector<std::string> new_categories(const Column& input, const Column& model);
// The earlier model's columns, for a warm start that keeps them. One that has new units in `input`
// takes its mean and stddev from there.
Schema continued_columns(const Schema& input, const Model& model);
// The summary's lines on those columns, if there are any.
std::string list_new_units(const Schema& input, const Model& model);
// The summary's lines on what `input` has and the `model`'s columns lack.
std::string unknown_to_model(const Schema& input, const Schema& model);

// The indicators of a text column, of which each training row sets one.
struct TextFeatures {
  std::string column;
  size_t first = 0;
  size_t end = 0;
};

// First come the dense features, one for each numeric column. The sparse ones follow: LIBSVM's, or
// an indicator for each category of a text column and for the gaps of any column that has some.
// A category that the schema lacks sets no indicator.
class Encoding {
 public:
  // Throws an InputError if a column is of no use, or none is left. The schema must outlive it.
  explicit Encoding(const Schema& schema);

  size_t width() const { return dense_columns_.size() + sparse_width_; }
  size_t dense_width() const { return dense_columns_.size(); }
  // The column of a dense feature, and its cells.
  const Column& column(size_t feature) const { return schema_.columns[dense_columns_[feature]]; }
  template <class AnyTable>
  auto& cells(AnyTable& table, size_t feature) const {
    return table.numbers[dense_columns_[feature]];
  }
  std::vector<TextFeatures> text_features() const;

  // Rows of `stride` cells, which start with convert(feature, value) for each dense feature.
  template <class Cell, class Convert>
  std::vector<Cell> dense_rows(const Table& table, size_t stride, const Convert& convert) const {
    constexpr size_t kBlockBytes = 256;  // So many of each column are transposed within the cache.
    std::vector<Cell> out;
    out.reserve(table.rows * stride);
    for (size_t first = 0, last = 0; first < table.rows; first = last) {
      last = std::min<size_t>(first + kBlockBytes / sizeof(Cell), table.rows);
      out.resize(last * stride);
      for (size_t j = 0; j < dense_width(); ++j) {
        const double* values = cells(table, j).data();
        const Column& own = column(j);
        for (size_t row = first; row < last; ++row) {
          out[row * stride + j] = convert(j, filled(values[row], own));
        }
      }
    }
    return out;
  }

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
