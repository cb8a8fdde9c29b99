#include "io/table/columns/moments.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "io/table/columns/limits.h"

namespace bsp::io {
namespace {

// A fixed width, not the processor's, so that sums round alike everywhere.
using Pair = double __attribute__((vector_size(16)));
using PairMask = int64_t __attribute__((vector_size(16)));

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

// Visits the cells in fours, as two pairs whose sums do not wait for each other.
template <bool kIsWeighted, typename Visit>
void for_each_pair(std::span<const double> cells, std::span<const double> weights, Visit visit) {
  Pair pairs[2];
  Pair pair_weights[2] = {{1, 1}, {1, 1}};
  size_t at = 0;
  for (; at + 4 <= cells.size(); at += 4) {
    std::memcpy(&pairs[0], &cells[at], sizeof(Pair));
    std::memcpy(&pairs[1], &cells[at + 2], sizeof(Pair));
    if constexpr (kIsWeighted) std::memcpy(pair_weights, &weights[at], sizeof pair_weights);
    visit(0, pairs[0], pair_weights[0]);
    visit(1, pairs[1], pair_weights[1]);
  }
  for (; at < cells.size(); ++at) {
    visit(0, Pair{cells[at], kMissing}, Pair{kIsWeighted ? weights[at] : 1, 1});
  }
}

double total(const Pair (&sums)[2]) {
  return (sums[0][0] + sums[0][1]) + (sums[1][0] + sums[1][1]);
}

// A power of two that brings the number near to 1.
double scale_for(double number) {
  int exponent = 0;
  std::frexp(number, &exponent);
  return std::ldexp(1.0, -std::clamp(exponent, -1000, 1000));
}

template <bool kIsWeighted>
void summarise(std::span<const double> cells, std::span<const double> weights,
               proto::ColumnReport& report) {
  Pair low[2] = {{kInfinity, kInfinity}, {kInfinity, kInfinity}};
  Pair high[2] = {-low[0], -low[0]};
  Pair rough[2] = {};
  Pair present[2] = {};
  const double unit = kIsWeighted ? scale_for(std::ranges::max(weights)) : 1;
  const double share = 1.0 / std::max<size_t>(cells.size(), 1);  // Keeps the sum from overflowing.
  for_each_pair<kIsWeighted>(cells, weights, [&](int half, Pair cell, Pair weight) {
    const PairMask is_number = cell <= kInfinity;
    low[half] = cell < low[half] ? cell : low[half];
    high[half] = cell > high[half] ? cell : high[half];
    rough[half] += is_number ? cell * share * (weight * unit) : Pair{};
    present[half] += is_number ? weight * unit : Pair{};
  });
  const double count = total(present);
  if (count == 0) return;
  report.set_weight(count / unit);
  report.set_min(std::min({low[0][0], low[0][1], low[1][0], low[1][1]}));
  report.set_max(std::max({high[0][0], high[0][1], high[1][0], high[1][1]}));

  // The second pass corrects the first's mean, in units that keep the squares within range.
  const double centre = std::clamp(total(rough) / (share * count), report.min(), report.max());
  const double scale = scale_for(std::max(-report.min(), report.max()));
  Pair sums[2] = {};
  Pair squares[2] = {};
  for_each_pair<kIsWeighted>(cells, weights, [&](int half, Pair cell, Pair weight) {
    const Pair deviation = cell <= kInfinity ? cell * scale - centre * scale : Pair{};
    sums[half] += deviation * (weight * unit);
    squares[half] += deviation * deviation * (weight * unit);
  });
  const double shift = total(sums) / count;
  report.set_mean(centre + shift / scale);
  report.set_stddev(std::sqrt(std::max(0.0, total(squares) / count - shift * shift)) / scale);
}

}  // namespace

void summarise_numbers(std::span<const double> cells, std::span<const double> weights,
                       proto::ColumnReport& report) {
  weights.empty() ? summarise<false>(cells, {}, report) : summarise<true>(cells, weights, report);
}

void list_values(std::span<const double> cells, proto::ColumnReport& report) {
  std::vector<double> values;
  // Most labels have two values in random order, so one predictable branch tests for both.
  double last = kMissing;
  double before_last = kMissing;
  for (const double cell : cells) {
    if (std::min(std::abs(cell - last), std::abs(cell - before_last)) == 0 || std::isnan(cell))
      continue;
    before_last = std::exchange(last, cell);
    const auto place = std::ranges::lower_bound(values, cell);
    if (place != values.end() && *place == cell) continue;
    if (values.size() == kMaxLabelValues) return report.set_truncated(true);
    values.insert(place, cell + 0.0);  // Turns -0 into 0.
  }
  report.mutable_values()->Assign(values.begin(), values.end());
}

void merge_moments(proto::ColumnReport& into, const proto::ColumnReport& next) {
  if (next.weight() == 0) return;
  const bool is_first = into.weight() == 0;
  into.set_min(is_first ? next.min() : std::min(into.min(), next.min()));
  into.set_max(is_first ? next.max() : std::max(into.max(), next.max()));
  const long double weight = static_cast<long double>(into.weight()) + next.weight();
  const long double old_share = into.weight() / weight;
  const long double new_share = next.weight() / weight;
  const long double step = static_cast<long double>(next.mean()) - into.mean();
  into.set_stddev(std::sqrt(old_share * into.stddev() * into.stddev() +
                            new_share * next.stddev() * next.stddev() +
                            old_share * new_share * step * step));
  into.set_mean(into.mean() + new_share * step);
  into.set_weight(weight);
}

}  // namespace bsp::io
