// Judging the size of a column's values.
#pragma once

#include <algorithm>
#include <cmath>

namespace bsp::apps {

// Whether values from `least` to `greatest` are all one but for rounding, as are sums of shares.
// A model that learned from such differences would go wild at the first true one.
inline bool is_constant(double least, double greatest) {
  constexpr double kRounding = 1e-13;  // Of a long sum, or of a file with 14 digits.
  const double size = std::max(std::abs(least), std::abs(greatest));
  const bool are_exact =
      size < 0x1p53 && least == std::trunc(least) && greatest == std::trunc(greatest);
  return greatest - least <= (are_exact ? 0 : kRounding * size);
}

// Where a column's values lie.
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
