#include "apps/mlp/inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "apps/common/scale.h"
#include "apps/common/sparse_view.h"
#include "apps/common/used_features.h"

namespace bsp::apps {
namespace {

// A constant says nothing, so it is switched off.
double scale_for(double spread, double center) {
  if (!std::isfinite(spread))
    throw InputError("some features are too large to square; rescale them");
  return is_constant(center - spread, center + spread) ? 0 : 1 / spread;
}

// Calls visit(entry, the weight of its row).
template <class Visit>
void for_each_entry(const SparseRows& rows, std::span<const double> weights, Visit visit) {
  for (size_t row = 0; row + 1 < rows.offsets.size(); ++row) {
    const double weight = weights.empty() ? 1 : weights[row];
    for (size_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; ++entry) {
      visit(entry, weight);
    }
  }
}

}  // namespace

FeatureCounts FeatureCounts::of(const SparseRows& rows, std::span<const double> weights) {
  if (rows.indices.empty()) return {};
  std::vector<uint32_t> numbers = rows.indices;
  UsedFeatures used = renumber(numbers, size_t{std::ranges::max(numbers)} + 1);
  std::vector<double> by_number(used.features.size());
  for_each_entry(rows, weights,
                 [&](size_t entry, double weight) { by_number[numbers[entry]] += weight; });
  FeatureCounts found{std::move(used.features)};
  found.counts.reserve(by_number.size());
  for (const uint32_t number : used.numbers) found.counts.push_back(by_number[number]);
  return found;
}

void FeatureCounts::reduce(const FeatureCounts& other) {
  FeatureCounts both;
  for_either<double>({features, counts}, {other.features, other.counts},
                     [&](uint32_t feature, double ours, double theirs) {
                       both.features.push_back(feature);
                       both.counts.push_back(ours + theirs);
                     });
  *this = std::move(both);
}

std::vector<ColumnStorage> ColumnStorage::of_columns(const Schema& schema) {
  std::vector<ColumnStorage> stored;
  const Encoding encoding(schema);
  for (const size_t place : encoding.dense_columns()) {
    const Column& column = schema.columns[place];
    const bool fits = column.stddev == 0 || (column.stddev > 1e-25 && column.stddev < 2e38);
    stored.push_back(
        {std::abs(column.mean) > 100 * column.stddev ? column.mean : 0, fits ? 1 : column.stddev});
  }
  return stored;
}

Inputs Inputs::of_columns(const Schema& schema) {
  Inputs inputs;
  const Encoding encoding(schema);
  for (const size_t place : encoding.dense_columns()) {
    const Column& column = schema.columns[place];
    inputs.numbers.push_back(inputs.columns++);
    inputs.centers.push_back(column.mean);
    inputs.scales.push_back(scale_for(column.stddev, column.mean));
  }
  inputs.dense = inputs.columns;
  return inputs;
}

void Inputs::add_sparse(const FeatureCounts& found, double weight, size_t most) {
  std::vector<uint32_t> chosen(found.features.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::stable_sort(chosen, std::greater(),
                           [&](uint32_t place) { return found.counts[place]; });
  chosen.resize(std::min(chosen.size(), most));
  const auto rarer = std::ranges::find_if(
      chosen, [&](uint32_t place) { return found.counts[place] <= weight / 2; });
  dense += rarer - chosen.begin();
  std::sort(chosen.begin(), rarer);
  std::sort(rarer, chosen.end());
  for (const uint32_t place : chosen) numbers.push_back(columns + found.features[place]);
  centers.resize(size(), 0);
  scales.resize(size(), 1);
}

size_t Inputs::count_unused(const FeatureCounts& found) const {
  return std::ranges::count_if(found.features,
                               [&](uint32_t feature) { return find(feature) == kUnused; });
}

void Inputs::adopt_new_units(const Inputs& fresh, size_t count) {
  const auto scale_of = [](const Inputs& inputs, size_t input) {
    return Scale{inputs.centers[input], inputs.scales[input] == 0 ? 0 : 1 / inputs.scales[input]};
  };
  for (uint32_t input = 0; input < count; ++input) {
    if (!has_new_units(scale_of(*this, input), scale_of(fresh, input))) continue;
    centers[input] = fresh.centers[input];
    scales[input] = fresh.scales[input];
    std::erase(compressed, input);
    if (std::ranges::binary_search(fresh.compressed, input)) compressed.push_back(input);
  }
  std::ranges::sort(compressed);
}

void Inputs::prepare(const std::vector<ColumnStorage>& stored) {
  gains.resize(columns);
  offsets.resize(columns);
  for (size_t j = 0; j < columns; ++j) {
    gains[j] = static_cast<float>(stored[j].unit * scales[j]);
    offsets[j] = static_cast<float>((stored[j].origin - centers[j]) * scales[j]);
  }
  index = size() > columns ? FeatureIndex(numbers) : FeatureIndex();
}

void InputSums::add(const SparseRows& rows, std::span<const double> weights, const Inputs& inputs) {
  for (SumArray<double>* array : {&counts, &sums, &squares}) array->resize(inputs.size());
  for_each_entry(rows, weights, [&](size_t entry, double weight) {
    const uint32_t input = inputs.find(rows.indices[entry]);
    if (input == Inputs::kUnused) return;
    const double offset = rows.values[entry] - inputs.centers[input];
    counts[input] += weight;
    sums[input] += weight * offset;
    squares[input] += weight * offset * offset;
  });
}

void InputSums::rescale(Inputs& inputs, double weight) const {
  for (size_t input = inputs.columns; input < inputs.size(); ++input) {
    if (counts[input] == 0) continue;  // An input of --model that these rows lack.
    double& center = inputs.centers[input];
    if (input >= inputs.dense) {
      inputs.scales[input] = scale_for(std::sqrt(squares[input] / counts[input]), 0);
      continue;
    }
    const double zeros = weight - counts[input];
    const double shift = (sums[input] - zeros * center) / weight;
    const double variance = (squares[input] + zeros * center * center) / weight - shift * shift;
    center += shift;
    inputs.scales[input] = scale_for(std::sqrt(std::max(variance, 0.0)), center);
  }
}

}  // namespace bsp::apps
