#include "apps/mlp/rows.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "apps/common/scratch.h"

namespace bsp::apps {
namespace {

float standardised(double value, double center, double scale, double farthest = kFarthestInput) {
  return static_cast<float>(std::min(std::max((value - center) * scale, -farthest), farthest));
}

void compress_column(Matrix<float> block, size_t input) {
  std::array<float, kBlockRows> values{};
  for (size_t row = 0; row < block.rows; ++row) values[row] = block.row(row)[input];
  compress(values);
  for (size_t row = 0; row < block.rows; ++row) block.row(row)[input] = values[row];
}

// The block lasts until this thread gathers the next.
InputBlock gather(const MlpRows& examples, const Inputs& inputs, std::span<const uint32_t> rows) {
  thread_local Scratch<float> scratch;
  thread_local std::vector<SparseCell> kept_entries;
  std::vector<SparseCell>& entries = kept_entries;
  entries.clear();
  const Matrix<float> dense{scratch.take(rows.size() * inputs.dense), rows.size(), inputs.dense};
  const SparseRows& sparse = examples.sparse;
  for (uint32_t place = 0; place < rows.size(); ++place) {
    const size_t row = rows[place];
    float* out = dense.row(place);
    standardise({examples.dense.data() + row * inputs.columns, inputs.columns}, inputs.gains.data(),
                inputs.offsets.data(), out);
    if (inputs.size() == inputs.columns) continue;
    for (size_t input = inputs.columns; input < inputs.dense; ++input) {
      out[input] = standardised(0, inputs.centers[input], inputs.scales[input]);
    }
    for (size_t entry = sparse.offsets[row]; entry < sparse.offsets[row + 1]; ++entry) {
      const uint32_t input = inputs.find(sparse.indices[entry]);
      if (input == Inputs::kUnused) continue;
      const double value = sparse.values[entry];
      if (input < inputs.dense) {
        out[input] = standardised(value, inputs.centers[input], inputs.scales[input]);
      } else {
        entries.push_back({place, input, standardised(value, 0, inputs.scales[input])});
      }
    }
  }
  for (const uint32_t input : inputs.compressed) compress_column(dense, input);
  return {dense, entries};
}

// From the network's order, row after row, to the objective's.
template <class T>
void copy_by_output(Matrix<const float> scores, size_t outputs, T* out, size_t stride) {
  for (size_t k = 0; k < outputs; ++k) {
    for (size_t row = 0; row < scores.rows; ++row) out[k * stride + row] = scores.row(row)[k];
  }
}

// Replaces the scores by the derivatives of the loss, which it returns.
double judge(const MlpRows& examples, const MlpSpec& design, const MiniBatch& lesson,
             std::span<const uint32_t> rows, Matrix<float> scores) {
  std::array<float, kBlockRows> labels;
  std::array<float, kBlockRows> weights;
  const double per_scale = 1 / design.labels.scale;
  for (size_t place = 0; place < rows.size(); ++place) {
    const size_t row = rows[place];
    labels[place] = standardised(examples.labels[row], design.labels.center, per_scale);
    weights[place] = lesson.factor * (examples.weights.empty() ? 1 : examples.weights[row]);
    if (!lesson.huber) continue;
    const float score = scores.row(place)[0];
    labels[place] = std::clamp(labels[place], score - kHuberLimit, score + kHuberLimit);
  }
  const LabelView<float> outcomes{design.task, design.outputs(), rows.size(), labels.data(),
                                  weights.data()};
  thread_local Scratch<float> scratch;
  float* values = scratch.take(outcomes.outputs * rows.size());
  copy_by_output(scores, outcomes.outputs, values, rows.size());
  const double loss = activate(outcomes, values);
  differentiate<float>(outcomes, values, values, nullptr);
  for (size_t k = 0; k < outcomes.outputs; ++k) {
    for (size_t row = 0; row < rows.size(); ++row)
      scores.row(row)[k] = values[k * rows.size() + row];
  }
  return loss;
}

}  // namespace

LabelScale LabelScale::of(const Schema& schema, Task task) {
  if (task != Task::kRegression) return {};
  const Column& label = schema.columns[schema.find(Column::Role::kLabel).value()];
  if (!std::isfinite(label.stddev))
    throw InputError("the label is too large to square; rescale it");
  return {label.mean, label.stddev > 0 ? label.stddev : 1};
}

void MlpRows::set_outcomes(LabelledRows from) {
  labels = std::move(from.labels);
  weights = std::move(from.weights);
  weight = weights.empty() ? static_cast<double>(rows)
                           : std::accumulate(weights.begin(), weights.end(), 0.0);
}

MlpRows MlpRows::encode(Table table, const Schema& schema) {
  const Encoding encoding(schema);
  const std::vector<ColumnStorage> stored = ColumnStorage::of_columns(schema);
  const size_t columns = stored.size();
  MlpRows examples{.rows = table.rows};
  if (table.rows == 0) return examples;
  examples.sparse = encoding.take_sparse(table);
  examples.dense.reserve(table.rows * columns);
  constexpr size_t kTransposed = 64;  // Rows at a time, within the cache.
  for (size_t first = 0; first < table.rows; first += kTransposed) {
    const size_t last = std::min<size_t>(first + kTransposed, table.rows);
    examples.dense.resize(last * columns);
    for (size_t j = 0; j < columns; ++j) {
      const size_t index = encoding.dense_columns()[j];
      const double origin = stored[j].origin;
      const double scale = 1 / stored[j].unit;
      const double* cells = table.numbers[index].data();
      for (size_t row = first; row < last; ++row) {
        examples.dense[row * columns + j] =
            standardised(filled(cells[row], schema.columns[index]), origin, scale,
                         std::numeric_limits<float>::max());
      }
    }
  }
  return examples;
}

void MlpRows::shuffle(Random random) {
  std::vector<uint32_t> order(sparse.offsets.empty() ? 0 : rows);
  std::iota(order.begin(), order.end(), 0);
  for (size_t row = 1; row < rows; ++row) {
    const size_t other = random.below(row + 1);
    if (other == row) continue;
    const auto swap_rows = [&](auto& cells, size_t width) {
      if (cells.empty()) return;
      std::swap_ranges(&cells[row * width], cells.data() + (row + 1) * width,
                       &cells[other * width]);
    };
    swap_rows(dense, dense.size() / rows);
    swap_rows(order, 1);
    swap_rows(labels, 1);
    swap_rows(weights, 1);
  }
  sparse = select_rows({.sparse = std::move(sparse)}, order).sparse;
}

void score_rows(const MlpRows& examples, const MlpSpec& design, const float* parameters,
                double* out) {
  NetworkPass pass(design.network, parameters);
  std::array<uint32_t, kBlockRows> numbers;
  for (size_t first = 0; first < examples.rows; first += kBlockRows) {
    const auto rows = std::span(numbers).first(std::min<size_t>(kBlockRows, examples.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    copy_by_output(pass.forward(gather(examples, design.inputs, rows)), design.outputs(),
                   out + first, examples.rows);
  }
  if (design.task != Task::kRegression) return;
  for (double& score : std::span(out, examples.rows)) {
    score = design.labels.center + design.labels.scale * score;
  }
}

double add_gradient(const MlpRows& examples, const MlpSpec& design, const float* parameters,
                    const MiniBatch& lesson, float* gradient) {
  NetworkPass pass(design.network, parameters);
  std::vector<Random> streams;
  double loss = 0;
  for (size_t first = 0; first < lesson.rows.size(); first += kBlockRows) {
    const auto rows = lesson.rows.subspan(first, std::min(kBlockRows, lesson.rows.size() - first));
    streams.clear();
    for (size_t place = 0; lesson.dropout > 0 && place < rows.size(); ++place) {
      streams.emplace_back(lesson.dropout_seed, 0, rows[place]);
    }
    const InputBlock block = gather(examples, design.inputs, rows);
    loss += judge(examples, design, lesson, rows, pass.forward(block, {lesson.dropout, streams}));
    pass.backward(block, gradient);
  }
  return loss;
}

}  // namespace bsp::apps
