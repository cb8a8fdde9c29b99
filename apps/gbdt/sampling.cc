#include "apps/gbdt/sampling.h"

#include <hwy/contrib/sort/vqsort.h>

#include <functional>
#include <numeric>

#include "bsp/random.h"

namespace bsp::apps::gbdt {
namespace {

constexpr double kMostSampled = 2 << 20;
constexpr double kSampledPerBin = 64;
// A sparse feature that this share of the rows has is faster to train on as a byte in each.
constexpr double kDenseShare = 0.25;
// For all the others together: every node's histogram has them, however few its rows.
constexpr uint64_t kMostSparseBins = 1 << 17;

// Numbers that are too small for a float32 have the key of 0 too.
bool is_zero(const KeyMatrix& rows, size_t entry) {
  return rows.keys[entry] == kZeroKey && rows.entry(entry) == 0;
}

// The entries sort by their features.
template <class Entry, class FeatureOf, class WeightOf>
ColumnCounts count_sorted(std::vector<Entry>& entries, FeatureOf feature_of, WeightOf weight_of) {
  hwy::Sorter()(entries.data(), entries.size(), hwy::SortAscending());
  ColumnCounts counts;
  for (const Entry entry : entries) {
    const uint32_t feature = feature_of(entry);
    if (counts.empty() || counts.back().cells.feature != feature) counts.push_back({{feature}});
    ++counts.back().cells.values;
    counts.back().values += weight_of(entry);
  }
  return counts;
}

ColumnCounts count_entries(const KeyMatrix& rows, std::span<const float> weights) {
  if (weights.empty()) {
    std::vector<uint32_t> features;
    features.reserve(rows.keys.size());
    for (size_t i = 0; i < rows.keys.size(); ++i) {
      if (!is_zero(rows, i)) features.push_back(rows.features[i]);
    }
    return count_sorted(features, std::identity(), [](uint32_t) { return 1; });
  }
  std::vector<uint64_t> entries;  // A feature, and a row.
  entries.reserve(rows.keys.size());
  for (uint32_t r = 0; r < rows.count; ++r) {
    for (size_t i = rows.offsets[r]; i < rows.offsets[r + 1]; ++i) {
      if (!is_zero(rows, i)) entries.push_back(uint64_t{rows.features[i]} << 32 | r);
    }
  }
  return count_sorted(
      entries, [](uint64_t entry) { return entry >> 32; },
      [&](uint64_t entry) { return weights[static_cast<uint32_t>(entry)]; });
}

void count_tile(const KeyMatrix& rows, size_t first, std::span<const float> weights,
                double tile_weight, ColumnCount& count) {
  const uint32_t feature = count.cells.feature;
  const size_t size = std::min(kTile, rows.count - first);
  const Key* keys = rows.tile(first, feature);
  const std::vector<double>& doubles = rows.doubles[feature];
  uint32_t missing = 0;
  uint32_t zeros = 0;
  for (size_t r = 0; r < size; ++r) {
    missing += keys[r] == kMissingKey;
    zeros += keys[r] == kZeroKey;
  }
  if (zeros > 0 && !doubles.empty()) zeros = std::count(&doubles[first], &doubles[first] + size, 0);
  count.cells.missing += missing;
  count.cells.values += size - missing - zeros;
  if (weights.empty()) {
    count.missing += missing;
    count.values += size - missing - zeros;
    return;
  }
  if (missing + zeros == 0) {
    count.values += tile_weight;
    return;
  }
  for (size_t r = 0; r < size; ++r) {
    const bool is_missing = keys[r] == kMissingKey;
    const bool is_zero = doubles.empty() ? keys[r] == kZeroKey : doubles[first + r] == 0;
    count.missing += weights[first + r] * static_cast<float>(is_missing);
    count.values += weights[first + r] * static_cast<float>(!is_missing && !is_zero);
  }
}

void keep_commonest(ColumnCounts& counts) {
  if (counts.size() <= kMostSparseFeatures) return;
  std::ranges::stable_sort(counts, std::greater(), &ColumnCount::values);
  counts.resize(kMostSparseFeatures);
  std::ranges::sort(counts, {}, [](const ColumnCount& count) { return count.cells.feature; });
}

// Rare features get fewer bins, until all fit. There is a plan for each count.
void limit_bins(std::vector<FeaturePlan>& feature_plans, const ColumnCounts& counts) {
  constexpr uint32_t kFixedBins = 3;  // Missing, zero, and one for the values.
  for (double values_per_bin = 1;; values_per_bin += std::floor(values_per_bin / 4) + 1) {
    uint64_t total = 0;
    for (size_t place = 0; place < feature_plans.size(); ++place) {
      FeaturePlan& feature_plan = feature_plans[place];
      if (feature_plan.is_dense) continue;
      const double further = std::max(counts[place].values - 1, 0.0) / values_per_bin;
      feature_plan.bins =
          static_cast<uint32_t>(std::min<double>(feature_plan.bins, kFixedBins + further));
      total += feature_plan.bins - kFixedBins;
    }
    if (total <= kMostSparseBins) return;
  }
}

}  // namespace

ColumnCounts count_columns(const KeyMatrix& rows, std::span<const float> weights) {
  if (rows.is_sparse()) return count_entries(rows, weights);
  ColumnCounts counts(rows.width);
  for (uint32_t feature = 0; feature < rows.width; ++feature) {
    counts[feature].cells.feature = feature;
  }
  for (size_t first = 0; first < rows.count; first += kTile) {
    const double tile_weight =
        weights.empty() ? 0 : std::accumulate(&weights[first], &weights[first] + kTile, 0.0);
    for (ColumnCount& count : counts) count_tile(rows, first, weights, tile_weight, count);
  }
  return counts;
}

SamplePlan plan_sample(ColumnCounts counts, const Schema& features, double weight, uint32_t bins) {
  SamplePlan plan{.too_rare = counts.size()};
  if (features.sparse) keep_commonest(counts);
  plan.too_rare -= counts.size();
  for (const ColumnCount& count : counts) {
    FeaturePlan feature_plan{.cells = count.cells, .bins = bins, .is_dense = true};
    if (features.sparse) {
      feature_plan.is_dense = count.values >= kDenseShare * weight;
    } else if (const Column& column = features.columns[count.cells.feature];
               column.type == Column::Type::kText) {
      feature_plan.is_text = true;
      feature_plan.bins = column.categories.size() + 1;
      feature_plan.is_dense = feature_plan.bins <= kMostBins;
    }
    plan.feature_plans.push_back(feature_plan);
  }
  if (features.sparse) limit_bins(plan.feature_plans, counts);

  double all_bins = 0;
  for (const FeaturePlan& feature_plan : plan.feature_plans)
    all_bins += feature_plan.is_text ? 0 : feature_plan.bins;
  const double per_bin = std::clamp(kMostSampled / std::max(all_bins, 1.0), 4.0, kSampledPerBin);
  for (FeaturePlan& feature_plan : plan.feature_plans) {
    if (feature_plan.is_text || feature_plan.cells.values == 0) continue;
    feature_plan.rate = std::min(1.0, per_bin * feature_plan.bins / feature_plan.cells.values);
  }
  return plan;
}

void ValueSample::add(uint32_t place, double number, std::optional<float> weight) {
  narrow(number) == number ? floats.add(place, narrow(number), weight)
                           : doubles.add(place, number, weight);
}

// A row is in the sample of every feature whose rate is above its draw. One that weighs twice the
// mean is twice as likely to be, and then counts for as much less.
void take_sample(const KeyMatrix& rows, std::span<const float> weights,
                 const SampleRequest& request, uint64_t seed, uint64_t first_row,
                 ValueSample& out) {
  const std::vector<FeaturePlan>& feature_plans = request.feature_plans;
  std::vector<uint32_t> features;
  double highest_rate = 0;
  for (const FeaturePlan& feature_plan : feature_plans) {
    features.push_back(feature_plan.cells.feature);
    highest_rate = std::max(highest_rate, feature_plan.rate);
  }
  const auto rarity = [&](size_t r) {
    return weights.empty() ? 1 : std::min(request.mean_weight / weights[r], 1.0);
  };
  std::vector<std::pair<size_t, double>> drawn;
  for (size_t r = 0; r < rows.count; ++r) {
    const double draw = Random(seed, 0, first_row + r).uniform() * rarity(r);
    if (draw < highest_rate) drawn.emplace_back(r, draw);
  }
  const auto add = [&](uint32_t place, size_t r, double number) {
    if (number == 0 || std::isnan(number)) return;
    if (weights.empty()) return out.add(place, number, std::nullopt);
    out.add(place, number, narrow(weights[r] * std::max(rarity(r), feature_plans[place].rate)));
  };
  if (!rows.is_sparse()) {
    for (uint32_t place = 0; place < features.size(); ++place) {
      for (const auto& [r, draw] : drawn) {
        if (draw < feature_plans[place].rate) add(place, r, rows.number(r, features[place]));
      }
    }
    return;
  }
  const FeatureIndex places(features);
  for (const auto& [r, draw] : drawn) {
    for (size_t i = rows.offsets[r]; i < rows.offsets[r + 1]; ++i) {
      const uint32_t place = places.find(rows.features[i]);
      if (place != FeatureIndex::kAbsent && draw < feature_plans[place].rate)
        add(place, r, rows.entry(i));
    }
  }
}

}  // namespace bsp::apps::gbdt
