#include "apps/gbdt/cuts.h"

#include <numeric>

#include "apps/common/scale.h"

namespace bsp::apps::gbdt {
namespace {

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
std::vector<Value> values_of(const FeaturePlan& quota, const Distribution& found,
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
  if (quota.rate < 1 && quota.tally.values > 0 && !features.sparse) {
    // The sample may have missed a rare flag.
    const Column& column = features.columns[quota.tally.feature];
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

}  // namespace

std::vector<Cut> find_cuts(const FeaturePlan& quota, const Distribution& found,
                           const Schema& features) {
  std::vector<Value> values = values_of(quota, found, features);
  std::vector<Cut> cuts{{kMissingKey}, {key_of(-kLargestFloat)}};
  size_t bins_left = quota.bins - 1;  // With the open one.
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

}  // namespace bsp::apps::gbdt
