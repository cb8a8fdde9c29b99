// The two passes that the bins are made from: a count of each feature's cells, then a sample.
// Zeros and gaps are only counted, so a feature that is nearly all of them is still sampled well.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/gbdt/key_matrix.h"

namespace bsp::apps::gbdt {

struct CellCounts {
  uint32_t feature = 0;
  uint32_t values = 0;  // Cells that are neither zero nor missing.
  uint32_t missing = 0;
};

struct ColumnCount {
  CellCounts tally;
  double values = 0;  // The weight of those cells.
  double missing = 0;
};

// By rising feature. A feature that no sparse row has is left out.
using ColumnCounts = std::vector<ColumnCount>;

// Here and below, `weights` is empty if the input has none.
ColumnCounts count_columns(const KeyMatrix& rows, std::span<const float> weights);
void merge(ColumnCounts& into, const ColumnCounts& next);

// What is to become of a feature.
struct FeaturePlan {
  CellCounts tally;
  uint32_t bins = 0;  // The most, with that of missing cells.
  bool is_text = false;
  bool is_dense = false;  // It gets a byte in every row; otherwise an entry where it has a value.
  double rate = 0;        // The share of its values that is sampled.
};

struct SamplePlan {
  std::vector<FeaturePlan> quotas;  // By rising feature.
  uint64_t too_rare = 0;            // The sparse features that were left out.
};

inline constexpr size_t kMostSparseFeatures = 100'000;
inline constexpr uint32_t kMostBins = 256;

// Of all the rows to train on.
struct RowTotals {
  uint64_t rows = 0;
  double weight = 0;

  double mean_weight() const { return weight / rows; }
};

// `features` has only features as its columns.
SamplePlan plan_sample(ColumnCounts census, const Schema& features, double weight, uint32_t bins);

// SampledValues of numbers, each of one feature.
template <class Number>
struct SampledValues {
  struct Segment {
    uint32_t place = 0;  // Of its quota.
    uint32_t count = 0;
  };
  std::vector<Segment> runs;
  std::vector<Number> numbers;
  std::vector<float> weights;  // Relative to those of the same feature. Empty if all are equal.

  void add(uint32_t place, Number number, std::optional<float> weight) {
    if (weight) weights.push_back(*weight);
    if (runs.empty() || runs.back().place != place) runs.push_back({place});
    ++runs.back().count;
    numbers.push_back(number);
  }
  void append(const SampledValues& next) {
    runs.insert(runs.end(), next.runs.begin(), next.runs.end());
    numbers.insert(numbers.end(), next.numbers.begin(), next.numbers.end());
    weights.insert(weights.end(), next.weights.begin(), next.weights.end());
  }
};

struct ValueSample {
  SampledValues<float> floats;
  SampledValues<double> doubles;  // Only those that need it, since the leader holds several copies.

  void add(uint32_t place, double number, std::optional<float> weight);
  void append(const ValueSample& next);
};

struct SampleRequest {
  std::vector<FeaturePlan> quotas;
  double mean_weight = 1;
};

void take_sample(const KeyMatrix& rows, std::span<const float> weights, const SampleRequest& order,
                 uint64_t seed, uint64_t first_row, ValueSample& out);

}  // namespace bsp::apps::gbdt
