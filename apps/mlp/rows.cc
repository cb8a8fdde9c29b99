#include "apps/mlp/rows.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "apps/common/kernel.h"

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
double differentiate_loss(const MlpRows& examples, const MlpSpec& spec, const MiniBatch& mini_batch,
                          std::span<const uint32_t> rows, Matrix<float> scores) {
  std::array<float, kBlockRows> labels;
  std::array<float, kBlockRows> weights;
  const double per_scale = 1 / spec.labels.spread;
  for (size_t place = 0; place < rows.size(); ++place) {
    const size_t row = rows[place];
    labels[place] = standardised(examples.labels[row], spec.labels.center, per_scale);
    weights[place] = mini_batch.factor * weight_of(examples.weights, row);
    if (!mini_batch.huber) continue;
    const float score = scores.row(place)[0];
    labels[place] = std::clamp(labels[place], score - kHuberLimit, score + kHuberLimit);
  }
  const LabelView<float> view{spec.task, spec.outputs(), rows.size(), labels.data(),
                              weights.data()};
  thread_local Scratch<float> scratch;
  float* values = scratch.take(view.outputs * rows.size());
  copy_by_output(scores, view.outputs, values, rows.size());
  const double loss = activate(view, values);
  differentiate<float>(view, values, values, nullptr);
  for (size_t k = 0; k < view.outputs; ++k) {
    for (size_t row = 0; row < rows.size(); ++row)
      scores.row(row)[k] = values[k * rows.size() + row];
  }
  return loss;
}

}  // namespace

MlpRows MlpRows::encode(Table table, const Schema& schema) {
  const Encoding encoding(schema);
  const std::vector<ColumnStorage> stored = ColumnStorage::of_columns(schema);
  MlpRows examples{.rows = table.rows};
  if (table.rows == 0) return examples;
  examples.sparse = encoding.take_sparse(table);
  examples.dense = encoding.dense_rows<float>(table, stored.size(), [&](size_t j, double value) {
    return standardised(value, stored[j].origin, 1 / stored[j].unit,
                        std::numeric_limits<float>::max());
  });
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

RowSample MlpRows::sample(const Inputs& inputs, const Schema& schema, double share) const {
  constexpr double kSampledRows = 512;
  const size_t count = std::min<size_t>(rows, std::ceil(share * kSampledRows));
  const std::vector<ColumnStorage> stored = ColumnStorage::of_columns(schema);
  RowSample sample;
  sample.cells.resize(count * inputs.dense);
  sample.labels.assign(labels.data(), labels.data() + count);
  for (size_t row = 0; row < count; ++row) {
    double* out = sample.cells.data() + row * inputs.dense;
    for (size_t j = 0; j < inputs.columns; ++j) {
      out[j] = stored[j].origin + stored[j].unit * dense[row * inputs.columns + j];
    }
    if (inputs.dense == inputs.columns) continue;
    for (size_t entry = sparse.offsets[row]; entry < sparse.offsets[row + 1]; ++entry) {
      const uint32_t input = inputs.find(sparse.indices[entry]);
      if (input < inputs.dense) out[input] = sparse.values[entry];
    }
  }
  return sample;
}

void score_rows(const MlpRows& examples, const MlpSpec& spec, const float* parameters,
                double* out) {
  NetworkPass pass(spec.network, parameters);
  std::array<uint32_t, kBlockRows> numbers;
  for (size_t first = 0; first < examples.rows; first += kBlockRows) {
    const auto rows = std::span(numbers).first(std::min<size_t>(kBlockRows, examples.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    copy_by_output(pass.forward(gather(examples, spec.inputs, rows)), spec.outputs(), out + first,
                   examples.rows);
  }
  if (spec.task != Task::kRegression) return;
  for (double& score : std::span(out, examples.rows)) {
    score = spec.labels.center + spec.labels.spread * score;
  }
}

double add_gradient(const MlpRows& examples, const MlpSpec& spec, const float* parameters,
                    const MiniBatch& mini_batch, float* gradient) {
  NetworkPass pass(spec.network, parameters);
  std::vector<Random> streams;
  double loss = 0;
  for (size_t first = 0; first < mini_batch.rows.size(); first += kBlockRows) {
    const auto rows =
        mini_batch.rows.subspan(first, std::min(kBlockRows, mini_batch.rows.size() - first));
    streams.clear();
    for (size_t place = 0; mini_batch.dropout > 0 && place < rows.size(); ++place) {
      streams.emplace_back(mini_batch.dropout_seed, 0, rows[place]);
    }
    const InputBlock block = gather(examples, spec.inputs, rows);
    loss += differentiate_loss(examples, spec, mini_batch, rows,
                               pass.forward(block, {mini_batch.dropout, streams}));
    pass.backward(block, gradient);
  }
  return loss;
}

}  // namespace bsp::apps
