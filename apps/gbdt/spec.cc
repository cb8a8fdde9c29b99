#include "apps/gbdt/spec.h"

#include <cmath>

#include "apps/common/encoding.h"
#include "apps/common/labels.h"
#include "apps/gbdt/model_file.h"
#include "apps/gbdt/quantiser.h"

namespace bsp::apps::gbdt {
namespace {

// Leaves room in float32 for the squares of gradients.
constexpr double kLargest = 1e15;

double label_spread(const Schema& schema, Task task) {
  if (task != Task::kRegression) return 1;
  const Column& label = label_column(schema);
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

GbdtSpec GbdtSpec::of(const Schema& schema, const LabelOptions& labels, const Model& earlier) {
  if (schema.rows > kMostRows) {
    refuse("gbdt takes at most {} rows, not {}", kMostRows, schema.rows);
  }
  GbdtSpec spec{.target = continued_target(schema, labels, Learns::kBoth, earlier)};
  if (!earlier) refuse_varied_text(schema);
  spec.features = earlier ? read_columns(earlier.result()) : only_features(schema);
  spec.label_shift = apps::label_shift(schema, spec.target.task);
  spec.label_unit = gbdt::label_unit(schema, spec.target.task, earlier);
  const double spread = label_spread(schema, spec.target.task) / spec.label_unit;
  if (!suits_floats(spread)) {
    refuse(
        "the values of '{}' are on another scale than those of --model: "
        "rescale them, or leave out --model",
        spec.target.label);
  }
  const Column* weight = weight_column(schema);
  if (weight && weight->max * std::max(spread, 1.0) > 100 * kLargest) {
    refuse("the weights in '{}' are too large: rescale them", weight->name);
  }
  return spec;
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
