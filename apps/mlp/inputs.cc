#include "apps/mlp/inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bsp::apps {
namespace {

// A constant says nothing, so it is switched off.
double scale_for(double spread, double center) {
  if (!std::isfinite(spread)) refuse("some features are too large to square; rescale them");
  return is_constant(center - spread, center + spread) ? 0 : 1 / spread;
}

// A standard deviation of more than so many usual spreads is the work of outliers.
constexpr double kMostSpreads = 10;
constexpr double kSpreadPerDeviation = 1.4826;  // Of a normal distribution's median deviation.

double lower_median(std::vector<double>& values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

FeatureCounts count_features(const SparseRows& rows, std::span<const double> weights) {
  return FeatureCounts::of(rows, [&](const auto& count_of) {
    for_each_entry(rows, weights, [&](size_t entry, double weight) { count_of(entry) += weight; });
  });
}

std::vector<ColumnStorage> ColumnStorage::of_columns(const Schema& schema) {
  std::vector<ColumnStorage> stored;
  const Encoding encoding(schema);
  for (size_t j = 0; j < encoding.dense_width(); ++j) {
    const Column& column = encoding.column(j);
    const bool fits = column.stddev == 0 || (column.stddev > 1e-25 && column.stddev < 2e38);
    stored.push_back(
        {std::abs(column.mean) > 100 * column.stddev ? column.mean : 0, fits ? 1 : column.stddev});
  }
  return stored;
}

Inputs Inputs::of_columns(const Schema& schema) {
  Inputs inputs;
  const Encoding encoding(schema);
  for (size_t j = 0; j < encoding.dense_width(); ++j) {
    const Column& column = encoding.column(j);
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
                           [&](uint32_t place) { return found.values[place].value(); });
  chosen.resize(std::min(chosen.size(), most));
  const auto rarer = std::ranges::find_if(
      chosen, [&](uint32_t place) { return found.values[place].value() <= weight / 2; });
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

std::optional<Scale> scale_without_outliers(std::vector<double> sample, double stddev) {
  if (sample.empty()) return std::nullopt;
  // Each value once, so that neither a common code nor a common zero counts for much.
  std::ranges::sort(sample);
  sample.erase(std::unique(sample.begin(), sample.end()), sample.end());
  const double center = lower_median(sample);
  for (double& value : sample) value = std::abs(value - center);
  const double spread = kSpreadPerDeviation * lower_median(sample);
  if (!std::isfinite(stddev / spread) || stddev / spread <= kMostSpreads) return std::nullopt;
  return Scale{center, spread};
}

void RowSample::compress_outliers(Inputs& inputs) const {
  for (uint32_t input = 0; input < inputs.dense; ++input) {
    std::vector<double> values;
    for (size_t at = input; at < cells.size(); at += inputs.dense) values.push_back(cells[at]);
    const auto usual = scale_without_outliers(std::move(values), 1 / inputs.scales[input]);
    if (!usual) continue;
    inputs.centers[input] = usual->center;
    inputs.scales[input] = 1 / usual->spread;
    inputs.compressed.push_back(input);
  }
}

}  // namespace bsp::apps
