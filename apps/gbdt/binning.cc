#include "apps/gbdt/binning.h"

#include <hwy/contrib/sort/vqsort.h>

#include <numeric>

#include "apps/gbdt/cuts.h"

namespace bsp::apps::gbdt {
namespace {

constexpr Key kUnreached = std::numeric_limits<Key>::max();
constexpr double kNotExact = -std::numeric_limits<double>::infinity();

struct Cuts {
  const FeaturePlan* quota;
  std::vector<Cut> bins;
};

// The sample's numbers, quota after quota.
struct Grouped {
  std::vector<double> numbers;
  std::vector<float> weights;
  std::vector<size_t> ends;

  Grouped(const ValueSample& sample, size_t places)
      : numbers(sample.floats.numbers.size() + sample.doubles.numbers.size()),
        weights(sample.floats.weights.size() + sample.doubles.weights.size()),
        ends(places) {
    for (const auto& run : sample.floats.runs) ends[run.place] += run.count;
    for (const auto& run : sample.doubles.runs) ends[run.place] += run.count;
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
    take(sample.floats);
    take(sample.doubles);
  }

  template <class Number>
  void take(const SampledValues<Number>& part) {
    size_t from = 0;
    for (const auto& run : part.runs) {
      std::copy_n(&part.numbers[from], run.count, &numbers[ends[run.place]]);
      if (!weights.empty()) std::copy_n(&part.weights[from], run.count, &weights[ends[run.place]]);
      ends[run.place] += run.count;
      from += run.count;
    }
  }
};

// Both by the numbers, as pairs of integers.
void sort_together(const hwy::Sorter& sort, std::span<double> numbers, std::span<float> weights) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  std::vector<hwy::uint128_t> pairs(numbers.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto bits = std::bit_cast<uint64_t>(numbers[i]);
    pairs[i] = {.lo = std::bit_cast<uint32_t>(weights[i]),
                .hi = bits < kSign ? bits ^ kSign : ~bits};
  }
  sort(pairs.data(), pairs.size(), hwy::SortAscending());
  for (size_t i = 0; i < pairs.size(); ++i) {
    numbers[i] = std::bit_cast<double>(pairs[i].hi < kSign ? ~pairs[i].hi : pairs[i].hi ^ kSign);
    weights[i] = std::bit_cast<float>(static_cast<uint32_t>(pairs[i].lo));
  }
}

// Without the sample.
Distribution weigh(const CellCounts& tally, const ColumnCounts& weighed, RowTotals totals) {
  const auto feature_of = [](const ColumnCount& count) { return count.tally.feature; };
  const ColumnCount count = weighed.empty()
                                ? ColumnCount{tally, 1.0 * tally.values, 1.0 * tally.missing}
                                : *std::ranges::lower_bound(weighed, tally.feature, {}, feature_of);
  Distribution found{.values = count.values};
  if (tally.values + tally.missing < totals.rows) {
    found.zeros = std::max(totals.weight - count.values - count.missing, 0.0);
  }
  return found;
}

std::vector<Cuts> cut_all(const SamplePlan& plan, ValueSample sample, const ColumnCounts& weighed,
                          const Schema& features, RowTotals totals) {
  auto [numbers, weights, ends] = Grouped(sample, plan.quotas.size());
  sample = {};
  const hwy::Sorter sort;
  std::vector<Cuts> all;
  for (size_t place = 0, begin = 0; place < ends.size(); begin = ends[place++]) {
    const FeaturePlan& quota = plan.quotas[place];
    std::vector<Cut> bins;
    if (quota.is_text) {
      for (Key key = kMissingKey; key < quota.bins; ++key) bins.push_back({key});
    } else {
      const auto own = std::span(numbers).subspan(begin, ends[place] - begin);
      Distribution found = weigh(quota.tally, weighed, totals);
      found.sample = own;
      if (weights.empty()) {
        sort(own.data(), own.size(), hwy::SortAscending());
      } else {
        const auto own_weights = std::span(weights).subspan(begin, own.size());
        sort_together(sort, own, own_weights);
        found.weights = own_weights;
      }
      bins = find_cuts(quota, found, features);
    }
    const bool varies = bins.size() > 2 || quota.tally.missing > 0;
    if (varies && quota.tally.missing < totals.rows) all.push_back({&quota, std::move(bins)});
  }
  return all;
}

}  // namespace

Binning Binning::from(const SamplePlan& plan, ValueSample sample, const ColumnCounts& weighed,
                      const Schema& features, RowTotals totals) {
  std::vector<Cuts> all = cut_all(plan, std::move(sample), weighed, features, totals);
  const auto stride_of = [](const Cuts& cuts) -> uint32_t {
    if (!cuts.quota->is_dense) return 0;
    return cuts.bins.size() <= FeatureGroup::kSmallStride ? FeatureGroup::kSmallStride : kMostBins;
  };
  std::ranges::stable_sort(all, std::greater(), stride_of);

  Binning binning{.least_keys = {kUnreached}};  // For kTotalCell.
  for (Cuts& cuts : all) {
    const FeaturePlan& quota = *cuts.quota;
    BinnedFeature feature{.feature = quota.tally.feature,
                          .first_cell = static_cast<uint32_t>(binning.cells()),
                          .bins = static_cast<uint32_t>(cuts.bins.size()),
                          .is_text = quota.is_text};
    if (quota.is_dense) {
      if (binning.dense++ % FeatureGroup::kMostWidth == 0) {
        binning.groups.push_back({feature.first_cell, stride_of(cuts)});
      }
      ++binning.groups.back().width;
      cuts.bins.resize(binning.groups.back().stride, {kUnreached});
    }
    for (const Cut& cut : cuts.bins) binning.least_keys.push_back(cut.least_key);
    if (std::ranges::any_of(cuts.bins, [](const Cut& cut) { return cut.exact.has_value(); })) {
      feature.first_exact = binning.least_numbers.size();
      for (const Cut& cut : cuts.bins)
        binning.least_numbers.push_back(cut.exact.value_or(kNotExact));
    }
    if (features.sparse) feature.implied_bin = binning.bin_of(feature, kZeroKey);
    if (features.sparse && feature.first_exact) {
      feature.implied_bin = binning.refine(feature, feature.implied_bin, 0);
    }
    binning.features.push_back(feature);
  }
  return binning;
}

uint32_t Binning::bin_of(const BinnedFeature& feature, Key key) const {
  const Key* least = &least_keys[feature.first_cell];
  uint32_t bin = 0;
  for (uint32_t count = feature.bins; count > 1; count -= count / 2) {
    bin += least[bin + count / 2] <= key ? count / 2 : 0;
  }
  return bin;
}

uint32_t Binning::refine(const BinnedFeature& feature, uint32_t bin, double number) const {
  const Key* keys = &least_keys[feature.first_cell];
  const double* numbers = &least_numbers[*feature.first_exact];
  const Key* first = std::lower_bound(keys, keys + bin, keys[bin]);
  // Of the bins that begin at one key, only the first may lack an exact cut.
  return std::upper_bound(numbers + (first - keys), numbers + bin + 1, number) - numbers - 1;
}

std::optional<double> Binning::exact_cut(const BinnedFeature& feature, uint32_t bin) const {
  if (!feature.first_exact) return std::nullopt;
  const double least = least_numbers[*feature.first_exact + bin];
  return least == kNotExact ? std::nullopt : std::optional(least);
}

}  // namespace bsp::apps::gbdt
