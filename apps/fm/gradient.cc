#include "apps/fm/gradient.h"

#include "apps/common/kernel.h"

namespace bsp::apps {
namespace {

// Leaves each row's score, and 2 * factors floats of work for each if it `keeps_work`.
void score_rows(const BatchSlice& slice, size_t factors, const SparseTable& table, float bias,
                float* scores, float* work, bool keeps_work) {
  const KeyedRows& entries = slice.examples.entries;
  const size_t base = slice.first_entry();
  const auto term = [&](size_t entry) {
    const float* row = table.row(entry - base).data();
    return std::pair(entries.values[entry] * row[RowLayout::kScale], row + RowLayout::kWeight);
  };
  for (size_t row = slice.first; row < slice.end; ++row) {
    *scores++ =
        bias + score_row(entries.offsets[row], entries.offsets[row + 1], factors, work, term);
    if (keeps_work) work += 2 * factors;
  }
}

// Each entry bears its share of the feature's penalty, so that an epoch bears all of it, once. A
// common feature's gradient is a mean over its entries in a usual batch, which suits one rate to
// all.
void add_gradient(const FmSpec& spec, float value, float slope, float row_weight,
                  const float* __restrict sums, const float* __restrict row,
                  float* __restrict gradient, float* __restrict penalties) {
  const float share = row[RowLayout::kShare];
  const float damping = std::min(1.0F, share * spec.batches);
  const float x = value * row[RowLayout::kScale];
  const float force = damping * slope * x;
  const float weight = row[RowLayout::kWeight];
  const float on_weight = row_weight * share * spec.weight_penalty;
  gradient[RowLayout::kWeight] += force + damping * on_weight * weight;
  penalties[0] += on_weight * weight * weight;
  const float on_factors =
      row_weight * (share * spec.factor_penalty + std::sqrt(share) * spec.noise_penalty);
  for (size_t f = 0, count = spec.factors; f < count; ++f) {
    // Factors that reached 0 could never grow again, and on the way there floats get slow.
    constexpr float kLeft = 1e-4F;
    const float factor = row[RowLayout::kWeight + 1 + f];
    const float pull = on_factors * (factor - std::min(std::max(factor, -kLeft), kLeft));
    gradient[RowLayout::kWeight + 1 + f] += force * (sums[f] - x * factor) + damping * pull;
    penalties[1 + f] += pull * factor;
  }
}

void inherit_row(std::span<float> parameters, double scale) {
  float largest = 0;
  for (float& parameter : parameters) {
    parameter = static_cast<float>(parameter / scale);
    largest = std::max(largest, std::abs(parameter));
  }
  if (largest <= kLargestPlausible) return;
  constexpr float kNew = 0.1F;  // About the size of a new feature's factors.
  for (float& parameter : parameters) parameter *= kNew / largest;
}

}  // namespace

FmRows FmRows::make(LabelledRows rows, const FeatureKeys& features, Scale units, bool learns,
                    const Context& context) {
  std::vector<uint32_t> order;
  Random random = context.random(context.partition);
  for (uint32_t row = 0; row < rows.table.rows; ++row) {
    order.push_back(row);
    if (learns) std::swap(order.back(), order[random.below(order.size())]);
  }
  if (order.empty()) return {};
  const Schema& schema = context.schema;
  const Table table = conform(std::move(rows.table), schema, features.schema());
  FmRows examples{features.encode(table, order)};
  for (const uint32_t row : order) {
    examples.labels.push_back(static_cast<float>((rows.labels[row] - units.center) / units.spread));
  }
  if (rows.weights.empty()) return examples;
  for (const uint32_t row : order)
    examples.weights.push_back(static_cast<float>(rows.weights[row]));
  return examples;
}

void count_features(const BatchSlice& slice, SparseTable& table) {
  const std::span<const uint64_t> keys = slice.keys();
  std::vector<float> rows(keys.size() * RowLayout::kWeight);
  const KeyedRows& entries = slice.examples.entries;
  float* own = rows.data();
  for (size_t row = slice.first; row < slice.end; ++row) {
    const float weight = slice.examples.weight(row);
    for (size_t entry = entries.offsets[row]; entry < entries.offsets[row + 1]; ++entry) {
      own[RowLayout::kShare] = weight;
      own[RowLayout::kScale] = weight * entries.values[entry] * entries.values[entry];
      own += RowLayout::kWeight;
    }
  }
  table.add(keys, rows, RowLayout::kWeight);
}

void finish_counts(TableShard& shard, size_t inherited, double weight) {
  constexpr double kLeastSquare = 1e-36;
  for (size_t number = 0; number < shard.size(); ++number) {
    const std::span<float> row = shard.row(number);
    const double count = row[RowLayout::kShare];
    // A rare one may be the rounding of a 0. Only LIBSVM's values are not standardised.
    if (count > weight / 100 && row[RowLayout::kScale] < kLeastSquare * count) {
      refuse("all values of feature {} are below 1e-18, too small for fm; scale them up",
             shard.key(number));
    }
    const double scale = row[RowLayout::kScale] > 0 ? std::sqrt(count / row[RowLayout::kScale]) : 1;
    row[RowLayout::kShare] = count > 0 ? static_cast<float>(1 / count) : 0;
    row[RowLayout::kScale] = static_cast<float>(scale);
    if (number >= inherited || count == 0) continue;
    inherit_row(row.subspan(RowLayout::kWeight), scale);
  }
}

void score_slice(const BatchSlice& slice, const FmSpec& spec, const SparseTable& table, float bias,
                 PagedVector<float>& scores) {
  std::vector<float> work(size_t{2} * spec.factors);
  scores.resize(slice.end);
  score_rows(slice, spec.factors, table, bias, scores.data() + slice.first, work.data(), false);
}

GradientSums differentiate_slice(const BatchSlice& slice, const FmSpec& spec, SparseTable& table,
                                 float bias) {
  const size_t rows = slice.end - slice.first;
  if (rows == 0) return {};
  const size_t stride = size_t{2} * spec.factors;
  thread_local Scratch<float> scratch;
  float* slopes = scratch.take(rows * (1 + stride));
  float* work = slopes + rows;
  score_rows(slice, spec.factors, table, bias, slopes, work, true);
  const LabelView<float> view = slice.examples.label_view(spec.task, slice.first, slice.end);
  GradientSums gradient_sums{.loss = activate(view, slopes)};
  differentiate<float>(view, slopes, slopes, nullptr);

  const KeyedRows& entries = slice.examples.entries;
  const size_t base = slice.first_entry();
  std::vector<float> penalties(1 + spec.factors);
  for (size_t row = 0; row < rows; ++row) {
    gradient_sums.slopes += slopes[row];
    const float weight = slice.examples.weight(slice.first + row);
    gradient_sums.squared_slopes += slopes[row] * slopes[row] / weight;
    const size_t end = entries.offsets[slice.first + row + 1];
    for (size_t entry = entries.offsets[slice.first + row]; entry < end; ++entry) {
      add_gradient(spec, entries.values[entry], slopes[row], weight, work + row * stride,
                   table.row(entry - base).data(), table.gradient(entry - base).data(),
                   penalties.data());
    }
  }
  for (const float penalty : penalties) gradient_sums.penalty += penalty / 2;
  return gradient_sums;
}

}  // namespace bsp::apps
