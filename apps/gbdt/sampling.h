// The two passes that the bins are made from: a count of each feature's cells, then a sample.
// Zeros and gaps are only counted, so a feature that is nearly all of them is still sampled well.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/common/sparse.h"
#include "apps/gbdt/key_matrix.h"

namespace bsp::apps::gbdt {

struct CellCounts {
  uint32_t feature = 0;
  uint32_t values = 0;  // Cells that are neither zero nor missing.
  uint32_t missing = 0;
};

struct ColumnCount {
  CellCounts cells;
  double values = 0;  // The weight of those cells.
  double missing = 0;

  void reduce(const ColumnCount& other) {
    cells = {other.cells.feature, cells.values + other.cells.values,
             cells.missing + other.cells.missing};
    values += other.values;
    missing += other.missing;
  }
};

// By rising feature. A feature that no sparse row has is left out.
using ColumnCounts = std::vector<ColumnCount>;

// Here and below, `weights` is empty if the input has none.
ColumnCounts count_columns(const KeyMatrix& rows, std::span<const float> weights);

// How a feature is to be sampled and binned.
struct FeaturePlan {
  CellCounts cells;
  uint32_t bins = 0;  // At most so many, including the bin of missing cells.
  bool is_text = false;
  bool is_dense = false;  // It gets a byte in every row; otherwise an entry where it has a value.
  double rate = 0;        // The share of its values that is sampled.
};

struct SamplePlan {
  std::vector<FeaturePlan> feature_plans;  // By rising feature.
  uint64_t too_rare = 0;                   // The sparse features that were left out.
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
SamplePlan plan_sample(ColumnCounts counts, const Schema& features, double weight, uint32_t bins);

// Sampled numbers, in segments that are each of one feature.
template <class Number>
struct SampledValues {
  struct Segment {
    uint32_t place = 0;  // The index of its FeaturePlan.
    uint32_t count = 0;
  };
  Concatenated<Segment> segments;
  Concatenated<Number> numbers;
  Concatenated<float> weights;  // Relative to those of the same feature. Empty if all are equal.

  void add(uint32_t place, Number number, std::optional<float> weight) {
    if (weight) weights.push_back(*weight);
    if (segments.empty() || segments.back().place != place) segments.push_back({place});
    ++segments.back().count;
    numbers.push_back(number);
  }
};

struct ValueSample {
  SampledValues<float> floats;
  SampledValues<double> doubles;  // Only those that need it, since the leader holds several copies.

  void add(uint32_t place, double number, std::optional<float> weight);
};

struct SampleRequest {
  std::vector<FeaturePlan> feature_plans;
  double mean_weight = 1;
};

void take_sample(const KeyMatrix& rows, std::span<const float> weights,
                 const SampleRequest& request, uint64_t seed, uint64_t first_row, ValueSample& out);

}  // namespace bsp::apps::gbdt
