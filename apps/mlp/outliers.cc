#include "apps/mlp/outliers.h"

#include <algorithm>
#include <cmath>

namespace bsp::apps {
namespace {

constexpr double kSampledRows = 512;
// A standard deviation of more than so many usual spreads is the work of outliers.
constexpr double kMostSpreads = 10;
constexpr double kSpreadPerDeviation = 1.4826;  // Of a normal distribution's median deviation.

double lower_median(std::vector<double>& values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

std::optional<Scale> usual_among_outliers(std::vector<double> sample, double stddev) {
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

void RowSample::take(const MlpRows& examples, const Inputs& inputs, const Schema& schema,
                     double share) {
  const size_t rows = std::min<size_t>(examples.rows, std::ceil(share * kSampledRows));
  const std::vector<ColumnStorage> stored = ColumnStorage::of_columns(schema);
  const SparseRows& sparse = examples.sparse;
  labels.assign(examples.labels.data(), examples.labels.data() + rows);
  cells.resize(rows * inputs.dense);
  for (size_t row = 0; row < rows; ++row) {
    double* out = cells.data() + row * inputs.dense;
    for (size_t j = 0; j < inputs.columns; ++j) {
      out[j] = stored[j].origin + stored[j].unit * examples.dense[row * inputs.columns + j];
    }
    if (inputs.dense == inputs.columns) continue;
    for (size_t entry = sparse.offsets[row]; entry < sparse.offsets[row + 1]; ++entry) {
      const uint32_t input = inputs.find(sparse.indices[entry]);
      if (input < inputs.dense) out[input] = sparse.values[entry];
    }
  }
}

void RowSample::reduce(const RowSample& other) {
  cells.insert(cells.end(), other.cells.begin(), other.cells.end());
  labels.insert(labels.end(), other.labels.begin(), other.labels.end());
}

void RowSample::tame(Inputs& inputs) const {
  for (uint32_t input = 0; input < inputs.dense; ++input) {
    std::vector<double> values;
    for (size_t at = input; at < cells.size(); at += inputs.dense) values.push_back(cells[at]);
    const auto usual = usual_among_outliers(std::move(values), 1 / inputs.scales[input]);
    if (!usual) continue;
    inputs.centers[input] = usual->center;
    inputs.scales[input] = 1 / usual->spread;
    inputs.compressed.push_back(input);
  }
}

}  // namespace bsp::apps
