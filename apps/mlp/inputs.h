// Which features feed the network, and how they are brought to one size.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/common/column_stats.h"
#include "apps/common/encoding.h"
#include "apps/common/sparse.h"
#include "bsp/reduce.h"

namespace bsp::apps {

// A numeric column is kept as floats of (value - origin) / unit. They are 0 and 1 unless floats
// need otherwise, since the mean and the spread may be an outlier's.
struct ColumnStorage {
  double origin = 0;
  double unit = 1;

  static std::vector<ColumnStorage> of_columns(const Schema& schema);
};

// The weight of the rows that have each sparse feature.
using FeatureCounts = PerFeature<Sum<double>>;
// Here and below, `weights` is that of each row, or empty if each weighs 1.
FeatureCounts count_features(const SparseRows& rows, std::span<const double> weights);

// Input i is (feature numbers[i] of the Encoding - centers[i]) * scales[i].
struct Inputs {
  static constexpr uint32_t kUnused = FeatureIndex::kAbsent;

  std::vector<uint32_t> numbers;
  std::vector<double> centers;
  std::vector<double> scales;
  uint32_t columns = 0;              // The first inputs are the numeric columns.
  uint32_t dense = 0;                // Then come, up to here, sparse features that most rows have.
  std::vector<uint32_t> compressed;  // Dense inputs with outliers, which then go through asinh.

  // What prepare() derives. A column's input is its stored float * gain + offset.
  std::vector<float> gains;
  std::vector<float> offsets;
  FeatureIndex index;

  // The numeric columns, standardised.
  static Inputs of_columns(const Schema& schema);
  // Adds at most `most` sparse features, the commonest. `weight` is that of all rows.
  void add_sparse(const FeatureCounts& found, double weight, size_t most);
  // Those that occur, and have no input.
  size_t count_unused(const FeatureCounts& found) const;
  // For a warm start: takes over how `fresh` scales those of the first `count` inputs whose units
  // have changed.
  void adopt_new_units(const Inputs& fresh, size_t count);
  // Call it after any change.
  void prepare(const std::vector<ColumnStorage>& stored);

  size_t size() const { return numbers.size(); }
  // The input for an index of SparseRows, or kUnused.
  uint32_t find(uint32_t sparse_index) const { return index.find(columns + sparse_index); }
};

// Weighted sums over each input's sparse entries, less its center.
struct InputSums {
  SumArray<double> counts;
  SumArray<double> sums;
  SumArray<double> squares;

  void add(const SparseRows& rows, std::span<const double> weights, const Inputs& inputs);
  // Standardises the dense inputs, which is exact the second time round, when their centers are
  // near. The others keep their zeros, and get a mean square of 1 where they are not 0.
  void rescale(Inputs& inputs, double weight) const;
};

// A few far values, such as a code of 999999 for "unknown", can account for a column's `stddev`.
// Standardising would then leave its other rows all alike. If this sample of the column shows that,
// returns the scale of the usual values.
std::optional<Scale> scale_without_outliers(std::vector<double> sample, double stddev);

// A field for a Partial: a few hundred rows.
struct RowSample {
  Concatenated<double> cells;  // The dense features, row after row.
  Concatenated<double> labels;

  // Centers and scales the inputs with outliers by their usual values, and has them compressed.
  void compress_outliers(Inputs& inputs) const;
};

}  // namespace bsp::apps
