// The statistics of a column's values, and the shifts and scales that apps derive from them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "bsp/table.h"

namespace bsp::apps {

// A sum that keeps what each addition rounds away.
struct CompensatedSum {
  double rounded = 0;
  double lost = 0;

  void add(double value) {
    const double sum = rounded + value;
    const double taken = sum - rounded;
    lost += (rounded - (sum - taken)) + (value - taken);
    rounded = sum;
  }
  void add(const CompensatedSum& other) {
    add(other.rounded);
    lost += other.lost;
  }
  double value() const { return rounded + lost; }
};

// The count, sum, variance and range of some numbers. It takes two passes: give each number to
// add(), and then, once the mean is known, to add_deviation().
struct Moments {
  uint64_t count = 0;
  CompensatedSum sum;
  double squared_deviations = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();

  // Skips missing values.
  static Moments of(std::span<const double> cells);
  static Moments of_zeros(uint64_t count) { return {.count = count, .min = 0, .max = 0}; }

  void add(double value) {
    ++count;
    sum.add(value);
    min = std::min(min, value);
    max = std::max(max, value);
  }
  void add_deviation(double deviation) { squared_deviations += deviation * deviation; }

  void reduce(const Moments& other) {
    if (other.count == 0) return;
    if (count > 0) {
      const double gap = other.mean() - mean();
      const double share = static_cast<double>(count) / static_cast<double>(count + other.count);
      squared_deviations += gap * gap * share * static_cast<double>(other.count);
    }
    squared_deviations += other.squared_deviations;
    count += other.count;
    sum.add(other.sum);
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }

  // Rounding must not move the mean of a constant column off its value.
  double mean() const { return std::min(std::max(sum.value() / count, min), max); }
  double stddev() const { return std::sqrt(squared_deviations / count); }
  double sample_stddev() const { return std::sqrt(squared_deviations / (count - 1)); }
};

// Whether values from `least` to `greatest` differ only by rounding, as sums of shares do. A model
// that learned from such differences would give absurd predictions at the first real change.
inline bool is_constant(double least, double greatest) {
  constexpr double kRounding = 1e-13;  // Of a long sum, or of a file with 14 digits.
  const double size = std::max(std::abs(least), std::abs(greatest));
  const bool are_exact =
      size < 0x1p53 && least == std::trunc(least) && greatest == std::trunc(greatest);
  return greatest - least <= (are_exact ? 0 : kRounding * size);
}

inline bool is_constant(const Column& column) { return is_constant(column.min, column.max); }

// What to subtract from a column that lies far from 0, so that rounding keeps its differences. A
// mean within the spread is left in: it may come from one outlier, and subtracting it would then
// round away all the other values.
inline double shift_for(const Column& column) {
  return std::abs(column.mean) > column.stddev ? std::clamp(column.mean, column.min, column.max)
                                               : 0;
}
// The largest magnitude in the column after that shift.
inline double largest_shifted(const Column& column) {
  const double shift = shift_for(column);
  return std::max(column.max - shift, shift - column.min);
}

// Standardised values are (value - center) / spread.
struct Scale {
  double center = 0;
  double spread = 1;
};

// Whether values lie so far from where a model knew them that their units must have changed. A
// narrow part of the old range, such as one day of a year, is no such change.
inline bool has_new_units(Scale before, Scale now) {
  constexpr double kFar = 20;
  if (before.spread == 0 || now.spread == 0) return false;
  const auto size = [](Scale scale) { return std::hypot(scale.center, scale.spread); };
  return std::hypot(now.center - before.center, now.spread) > kFar * before.spread ||
         (kFar * now.spread < before.spread && kFar * size(now) < size(before));
}

}  // namespace bsp::apps
