// For each length of a short decimal and each place of its point, how to make an integer of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace bsp::io {

inline constexpr size_t kShortDecimal = 16;  // Characters, without the sign.

// The decimal is the end of a 16-byte vector.
struct DecimalShape {
  std::array<uint8_t, kShortDecimal> shuffle;  // Closes the point's gap, and zeroes what is before.
  std::array<double, 4> divisors;              // If positive, if negative, and twice if malformed.
};

// A `point` of kShortDecimal means none.
constexpr DecimalShape make_decimal_shape(size_t length, size_t point) {
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  constexpr uint8_t kZero = 0x80;
  const bool has_point = point < kShortDecimal;
  DecimalShape shape{{}, {kNone, kNone, kNone, kNone}};
  if (length > kShortDecimal || length <= (has_point ? 1 : 0)) return shape;
  double divisor = 1;
  for (size_t to = 0; to < kShortDecimal; ++to) {
    const size_t shift = has_point && to <= point ? 1 : 0;
    shape.shuffle[to] = to + length >= kShortDecimal + shift ? to - shift : kZero;
    if (to > point) divisor *= 10;
  }
  shape.divisors = {divisor, -divisor, kNone, kNone};
  return shape;
}

inline constexpr auto kDecimalShapes = [] {
  std::array<std::array<DecimalShape, kShortDecimal + 1>, kShortDecimal + 2> shapes{};
  for (size_t length = 0; length < shapes.size(); ++length) {
    for (size_t point = 0; point <= kShortDecimal; ++point) {
      shapes[length][point] = make_decimal_shape(length, point);
    }
  }
  return shapes;
}();

}  // namespace bsp::io
