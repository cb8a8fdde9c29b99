#include "apps/common/heavy_rows.h"

#include <algorithm>
#include <cmath>

namespace bsp::apps {
namespace {

// A small input may grow to so many rows and cells.
constexpr double kMostRows = 32768;
constexpr double kMostCells = 4e6;
// A copy in a large input has at least this many mean weights, which adds at most a quarter.
constexpr double kHeavy = 4;
constexpr double kLightest = 1e-15;  // The apps sum weights in floats, and divide by the sums.

// The weight of a copy, at which the whole input would have as many rows as it may grow to.
double affordable_weight(const Schema& schema) {
  const double rows = std::min(kMostRows, kMostCells / static_cast<double>(schema.columns.size()));
  return mean_weight(schema) * (static_cast<double>(schema.rows) / rows);
}

}  // namespace

double weight_unit(const Schema& schema) {
  return std::max(1.0, std::min(affordable_weight(schema), mean_weight(schema)));
}

void repeat_heavy_rows(TrainingSplit& split, const Schema& schema) {
  const double unit = weight_unit(schema);
  for (double& weight : split.validation.weights) weight /= unit;
  LabelledRows& rows = split.training;
  if (rows.weights.empty()) return;

  const double of_copy =
      std::max(1.0, std::min(affordable_weight(schema), kHeavy * mean_weight(schema)));
  std::vector<uint32_t> order;
  LabelledRows repeated;
  for (uint32_t row = 0; row < rows.table.rows; ++row) {
    const auto copies = static_cast<size_t>(std::max(1.0, rows.weights[row] / of_copy));
    const double weight = rows.weights[row] / static_cast<double>(copies) / unit;
    order.insert(order.end(), copies, row);
    repeated.labels.insert(repeated.labels.end(), copies, rows.labels[row]);
    repeated.weights.insert(repeated.weights.end(), copies, std::max(weight, kLightest));
  }
  repeated.table =
      order.size() == rows.table.rows ? std::move(rows.table) : select_rows(rows.table, order);
  rows = std::move(repeated);
}

}  // namespace bsp::apps
