// The two passes that the bins are made from: a count of each feature's cells, then a sample.
// Zeros and gaps are only counted, so a feature that is nearly all of them is still sampled well.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/gbdt/rows.h"

namespace bsp::apps::gbdt {

struct Tally {
  uint32_t feature = 0;
  uint32_t values = 0;  // Cells that are neither zero nor missing.
  uint32_t missing = 0;
};

struct Count {
  Tally tally;
  double values = 0;  // The weight of those cells.
  double missing = 0;
};

// By rising feature. A feature that no sparse row has is left out.
using Census = std::vector<Count>;

// Here and below, `weights` is empty if the input has none.
Census take_census(const Rows& rows, std::span<const float> weights);
void merge(Census& into, const Census& next);

// What is to become of a feature.
struct Quota {
  Tally tally;
  uint32_t bins = 0;  // The most, with that of missing cells.
  bool is_text = false;
  bool is_dense = false;  // It gets a byte in every row; otherwise an entry where it has a value.
  double rate = 0;        // The share of its values that is sampled.
};

struct SurveyPlan {
  std::vector<Quota> quotas;  // By rising feature.
  uint64_t too_rare = 0;      // The sparse features that were left out.
};

inline constexpr size_t kMostSparseFeatures = 100'000;
inline constexpr uint32_t kMostBins = 256;

// Of all the rows to train on.
struct Totals {
  uint64_t rows = 0;
  double weight = 0;

  double mean_weight() const { return weight / rows; }
};

// `features` has only features as its columns.
SurveyPlan plan_survey(Census census, const Schema& features, double weight, uint32_t bins);

// Runs of numbers, each of one feature.
template <class Number>
struct Runs {
  struct Run {
    uint32_t place = 0;  // Of its quota.
    uint32_t count = 0;
  };
  std::vector<Run> runs;
  std::vector<Number> numbers;
  std::vector<float> weights;  // Relative to those of the same feature. Empty if all are equal.

  void add(uint32_t place, Number number, std::optional<float> weight) {
    if (weight) weights.push_back(*weight);
    if (runs.empty() || runs.back().place != place) runs.push_back({place});
    ++runs.back().count;
    numbers.push_back(number);
  }
  void append(const Runs& next) {
    runs.insert(runs.end(), next.runs.begin(), next.runs.end());
    numbers.insert(numbers.end(), next.numbers.begin(), next.numbers.end());
    weights.insert(weights.end(), next.weights.begin(), next.weights.end());
  }
};

struct Sample {
  Runs<float> floats;
  Runs<double> doubles;  // Only those that need it, since the leader holds several copies.

  void add(uint32_t place, double number, std::optional<float> weight);
  void append(const Sample& next);
};

struct SampleOrder {
  std::vector<Quota> quotas;
  double mean_weight = 1;
};

void take_sample(const Rows& rows, std::span<const float> weights, const SampleOrder& order,
                 uint64_t seed, uint64_t first_row, Sample& out);

}  // namespace bsp::apps::gbdt
