#include "apps/gbdt/binning.h"

#include <hwy/contrib/sort/vqsort.h>

#include <numeric>

#include "apps/common/column_stats.h"

namespace bsp::apps::gbdt {
namespace {

struct Cut {
  Key least_key = 0;
  std::optional<double> exact;  // If smaller numbers with that key belong to the bin before.
};

// What the count and the sample show of a feature.
struct Distribution {
  std::span<const double> sample;  // Sorted.
  std::span<const float> weights;  // Of those numbers; empty if all are equal.
  double values = 0;               // The weight of the cells that the sample stands for.
  std::optional<double> zeros;     // That of the zeros, if there are any.
};

struct Value {
  double number;
  double rows;

  Key key() const { return key_of(narrow(number)); }
};

// Whether rounding alone may have made them differ. Above 2^53 lie ids and times in nanoseconds,
// which only a whole column can show to be constant.
bool are_one(double lesser, double greater) {
  constexpr double kFarApart = 1e-9;  // Spares most pairs the call.
  if (greater - lesser > kFarApart * std::abs(lesser)) return false;
  return lesser == greater || (std::abs(lesser) < 0x1p53 && is_constant(lesser, greater));
}

void add_value(std::vector<Value>& values, Value value) {
  const auto place = std::ranges::lower_bound(values, value.number, {}, &Value::number);
  if (place != values.end() && are_one(value.number, place->number)) return;
  if (place != values.begin() && are_one(place[-1].number, value.number)) return;
  values.insert(place, value);
}

// The distinct values, rising, and how many rows each stands for.
std::vector<Value> values_of(const FeaturePlan& feature_plan, const Distribution& found,
                             const Schema& features) {
  std::vector<Value> values;
  const double sampled = found.weights.empty()
                             ? found.sample.size()
                             : std::accumulate(found.weights.begin(), found.weights.end(), 0.0);
  const double each = sampled > 0 ? found.values / sampled : 0;
  for (size_t i = 0; i < found.sample.size(); ++i) {
    const double number = found.sample[i];
    if (values.empty() || !are_one(values.back().number, number)) values.push_back({number, 0});
    values.back().rows += found.weights.empty() ? each : each * found.weights[i];
  }
  if (found.zeros) add_value(values, {0, *found.zeros});
  if (feature_plan.rate < 1 && feature_plan.cells.values > 0 && !features.sparse) {
    // The sample may have missed a rare flag.
    const Column& column = features.columns[feature_plan.cells.feature];
    for (const double end : {column.min, column.max})
      add_value(values, {kept_number(end, column), 1});
  }
  if (!values.empty() && is_constant(values.front().number, values.back().number)) values.resize(1);
  return values;
}

// Counts no value as more than fills a bin, so that a common one leaves bins for the others.
// Returns the rows that are then left.
double cap_common_values(std::vector<Value>& values, size_t bins) {
  for (double cap = std::numeric_limits<double>::infinity();;) {
    double light = 0;
    size_t heavy = 0;
    for (const Value& value : values) value.rows >= cap ? ++heavy : light += value.rows;
    const double share = light / (bins - heavy);
    if (heavy >= bins || share >= cap) {
      for (Value& value : values) value.rows = std::min(value.rows, cap);
      return light + heavy * cap;
    }
    cap = share;
  }
}

// XGBoost cannot cut between values that share a float32, so those that would fit one bin stay
// together.
void join_within_floats(std::vector<Value>& values, double most_rows) {
  auto kept = values.begin();
  for (auto first = kept, end = kept; first != values.end(); first = end) {
    double rows = 0;
    for (; end != values.end() && end->key() == first->key(); ++end) rows += end->rows;
    if (rows <= most_rows) {
      *kept++ = {first->number, rows};
    } else {
      for (; first != end; ++first) *kept++ = *first;
    }
  }
  values.erase(kept, values.end());
}

Cut halfway(const Value& below, const Value& above) {
  if (below.key() == above.key()) {
    const double middle = std::midpoint(below.number, above.number);
    return {above.key(), middle > below.number ? middle : above.number};
  }
  const float middle = std::midpoint(narrow(below.number), narrow(above.number));
  return {std::max(key_of(middle), below.key() + 1)};
}

// Where the bins of one numeric feature begin. After the bin of missing cells, they have about
// equal weights.
std::vector<Cut> find_cuts(const FeaturePlan& feature_plan, const Distribution& found,
                           const Schema& features) {
  std::vector<Value> values = values_of(feature_plan, found, features);
  std::vector<Cut> cuts{{kMissingKey}, {key_of(-kLargestFloat)}};
  size_t bins_left = feature_plan.bins - 1;  // With the open one.
  double rows_left = values.size() > bins_left ? cap_common_values(values, bins_left) : 0;
  join_within_floats(values, rows_left / bins_left);
  double filled = 0;
  for (size_t i = 1; i < values.size() && bins_left > 1; ++i) {
    filled += values[i - 1].rows;
    const bool are_few = values.size() - i < bins_left;
    if (!are_few && filled + values[i].rows / 2 < rows_left / bins_left) continue;
    cuts.push_back(halfway(values[i - 1], values[i]));
    rows_left -= filled;
    filled = 0;
    --bins_left;
  }
  return cuts;
}

constexpr Key kUnreached = std::numeric_limits<Key>::max();
constexpr double kNotExact = -std::numeric_limits<double>::infinity();

struct Cuts {
  const FeaturePlan* feature_plan;
  std::vector<Cut> bins;
};

// The sample's numbers, feature after feature.
struct Grouped {
  std::vector<double> numbers;
  std::vector<float> weights;
  std::vector<size_t> ends;

  Grouped(const ValueSample& sample, size_t places)
      : numbers(sample.floats.numbers.size() + sample.doubles.numbers.size()),
        weights(sample.floats.weights.size() + sample.doubles.weights.size()),
        ends(places) {
    for (const auto& segment : sample.floats.segments) ends[segment.place] += segment.count;
    for (const auto& segment : sample.doubles.segments) ends[segment.place] += segment.count;
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
    take(sample.floats);
    take(sample.doubles);
  }

  template <class Number>
  void take(const SampledValues<Number>& part) {
    size_t from = 0;
    for (const auto& segment : part.segments) {
      std::copy_n(&part.numbers[from], segment.count, &numbers[ends[segment.place]]);
      if (!weights.empty())
        std::copy_n(&part.weights[from], segment.count, &weights[ends[segment.place]]);
      ends[segment.place] += segment.count;
      from += segment.count;
    }
  }
};

// Sorts both by the numbers, as pairs of integers.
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

// The feature's distribution, still without its sample.
Distribution weigh(const CellCounts& cells, const ColumnCounts& weighted_counts, RowTotals totals) {
  const auto feature_of = [](const ColumnCount& count) { return count.cells.feature; };
  const ColumnCount count =
      weighted_counts.empty()
          ? ColumnCount{cells, 1.0 * cells.values, 1.0 * cells.missing}
          : *std::ranges::lower_bound(weighted_counts, cells.feature, {}, feature_of);
  Distribution found{.values = count.values};
  if (cells.values + cells.missing < totals.rows) {
    found.zeros = std::max(totals.weight - count.values - count.missing, 0.0);
  }
  return found;
}

std::vector<Cuts> cut_all(const SamplePlan& plan, ValueSample sample,
                          const ColumnCounts& weighted_counts, const Schema& features,
                          RowTotals totals) {
  auto [numbers, weights, ends] = Grouped(sample, plan.feature_plans.size());
  sample = {};
  const hwy::Sorter sort;
  std::vector<Cuts> all;
  for (size_t place = 0, begin = 0; place < ends.size(); begin = ends[place++]) {
    const FeaturePlan& feature_plan = plan.feature_plans[place];
    std::vector<Cut> bins;
    if (feature_plan.is_text) {
      for (Key key = kMissingKey; key < feature_plan.bins; ++key) bins.push_back({key});
    } else {
      const auto own = std::span(numbers).subspan(begin, ends[place] - begin);
      Distribution found = weigh(feature_plan.cells, weighted_counts, totals);
      found.sample = own;
      if (weights.empty()) {
        sort(own.data(), own.size(), hwy::SortAscending());
      } else {
        const auto own_weights = std::span(weights).subspan(begin, own.size());
        sort_together(sort, own, own_weights);
        found.weights = own_weights;
      }
      bins = find_cuts(feature_plan, found, features);
    }
    const bool varies = bins.size() > 2 || feature_plan.cells.missing > 0;
    if (varies && feature_plan.cells.missing < totals.rows)
      all.push_back({&feature_plan, std::move(bins)});
  }
  return all;
}

}  // namespace

Binning Binning::from(const SamplePlan& plan, ValueSample sample,
                      const ColumnCounts& weighted_counts, const Schema& features,
                      RowTotals totals) {
  std::vector<Cuts> all = cut_all(plan, std::move(sample), weighted_counts, features, totals);
  const auto stride_of = [](const Cuts& cuts) -> uint32_t {
    if (!cuts.feature_plan->is_dense) return 0;
    return cuts.bins.size() <= FeatureGroup::kSmallStride ? FeatureGroup::kSmallStride : kMostBins;
  };
  std::ranges::stable_sort(all, std::greater(), stride_of);

  Binning binning{.least_keys = {kUnreached}};  // For kTotalCell.
  for (Cuts& cuts : all) {
    const FeaturePlan& feature_plan = *cuts.feature_plan;
    BinnedFeature feature{.feature = feature_plan.cells.feature,
                          .first_cell = static_cast<uint32_t>(binning.cells()),
                          .bins = static_cast<uint32_t>(cuts.bins.size()),
                          .is_text = feature_plan.is_text};
    if (feature_plan.is_dense) {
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
