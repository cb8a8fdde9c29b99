#include "apps/gbdt/spec.h"

#include <fmt/format.h>

#include <cmath>

#include "apps/common/encoding.h"
#include "apps/common/label_sums.h"
#include "apps/gbdt/model_file.h"
#include "apps/gbdt/quantiser.h"

namespace bsp::apps::gbdt {
namespace {

// Leaves room in float32 for the squares of gradients.
constexpr double kLargest = 1e15;

Schema features_of(Schema schema) {
  refuse_varied_text(schema);
  std::erase_if(schema.columns, [&](auto& column) { return !is_feature(column, schema); });
  if (schema.columns.empty() && schema.sparse_features == 0) {
    throw InputError("the input has no column to use as a feature");
  }
  return schema;
}

double label_spread(const Schema& schema, Task task) {
  if (task != Task::kRegression) return 1;
  const Column& label = schema.columns[schema.find(Column::Role::kLabel).value()];
  return std::min(label.max - label.min, std::numeric_limits<double>::max());
}

bool suits_floats(double spread) {
  return spread == 0 || (spread >= 1 / kLargest && spread <= kLargest);
}

}  // namespace

double label_unit(const Schema& schema, Task task, const Model& earlier) {
  if (earlier) return read_unit(earlier.result());
  const double spread = label_spread(schema, task);
  return suits_floats(spread) ? 1 : std::ldexp(1.0, std::ilogb(spread));
}

GbdtSpec GbdtSpec::pose(const Schema& schema, const LabelOptions& labels, const Model& earlier) {
  if (schema.rows > kMostRows) {
    throw InputError(fmt::format("gbdt takes at most {} rows, not {}", kMostRows, schema.rows));
  }
  GbdtSpec problem{.target = continued_target(schema, labels, Learns::kBoth, earlier)};
  problem.features = earlier ? read_columns(earlier.result()) : features_of(schema);
  problem.label_shift = apps::label_shift(schema, problem.target.task);
  problem.label_unit = gbdt::label_unit(schema, problem.target.task, earlier);
  const double spread = label_spread(schema, problem.target.task) / problem.label_unit;
  if (!suits_floats(spread)) {
    throw InputError(
        fmt::format("the values of '{}' are on another scale than those of --model: "
                    "rescale them, or leave out --model",
                    problem.target.label));
  }
  if (const auto place = schema.find(Column::Role::kWeight)) {
    const Column& weight = schema.columns[*place];
    if (weight.max * std::max(spread, 1.0) > 100 * kLargest) {
      throw InputError(fmt::format("the weights in '{}' are too large: rescale them", weight.name));
    }
  }
  return problem;
}

GbdtRows GbdtSpec::prepare(LabelledRows rows, const Schema& schema) const {
  const size_t count = rows.table.rows;
  GbdtRows examples{.first_row = rows.table.first_row};
  if (count == 0) return examples;
  examples.rows = KeyMatrix::of(conform(std::move(rows.table), schema, features), features);
  examples.labels.resize(examples.rows.padded());
  examples.weights.resize(examples.rows.padded());
  for (size_t r = 0; r < count; ++r) {
    examples.labels[r] = narrow((rows.labels[r] - label_shift) / label_unit);
    examples.weights[r] = rows.weights.empty() ? 1 : narrow(rows.weights[r]);
  }
  return examples;
}

}  // namespace bsp::apps::gbdt
