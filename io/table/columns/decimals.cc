#include <algorithm>
#include <array>
#include <limits>

#include "io/table/columns/scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/table/columns/decimals.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::io::HWY_NAMESPACE {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

#if HWY_TARGET == HWY_SCALAR

bool parse_short_decimals(const CellRun& cells, char, double* out) {
  std::fill_n(out, cells.count, kNone);
  return cells.count == 0;
}

#else

namespace hn = hwy::HWY_NAMESPACE;

constexpr uint32_t kShort = 16;  // Characters, with the sign.
constexpr size_t kGroup = 128;
constexpr size_t kMaxLanes = 8;

using Words = hn::CappedTag<uint64_t, kMaxLanes>;
using Bytes = hn::Repartition<uint8_t, Words>;
using Doubles = hn::Repartition<double, Words>;

// For each length; one that is too long keeps nothing.
constexpr auto kKeptBytes = [] {
  std::array<std::array<uint8_t, kShort>, kShort + 2> masks{};
  for (size_t length = 0; length <= kShort; ++length)
    std::fill_n(masks[length].begin(), length, 0xff);
  return masks;
}();

// For each count of characters before the point; then the same for negative numbers.
constexpr size_t kNegative = 32;
constexpr auto kDivisors = [] {
  std::array<double, 2 * kNegative> divisors{};
  divisors.fill(kNone);
  double power = 10;
  for (size_t place = kShort; place-- > 0; power *= 10) {
    divisors[place] = power;
    divisors[kNegative + place] = -power;
  }
  return divisors;
}();

// Each cell is 16 bytes: its characters, with the bits of '0' flipped, and then zeros. They go
// through several short loops, as the processor cannot overlap the turns of one long loop.
struct Group {
  uint64_t fronts[kGroup + kMaxLanes];
  uint64_t backs[kGroup + kMaxLanes];
  uint64_t lengths[kGroup + kMaxLanes];
  uint64_t shapes[kGroup + kMaxLanes];  // Into kDivisors.
};

HWY_INLINE void gather(const CellRun& cells, size_t first, size_t count, Group& group) {
  const hn::Full128<uint8_t> tag;
  const hn::Full64<uint8_t> half;
  const auto* text = reinterpret_cast<const uint8_t*>(cells.text.data());
  const uint32_t* start = cells.starts + first * cells.stride;
#pragma GCC unroll 2
  for (size_t at = 0; at < count; ++at, start += cells.stride) {
    const uint32_t length = std::min(start[1] - cells.gap - start[0], kShort + 1);
    const auto bytes = hn::And(hn::Xor(hn::LoadU(tag, text + start[0]), hn::Set(tag, '0')),
                               hn::LoadU(tag, kKeptBytes[length].data()));
    hn::StoreU(hn::LowerHalf(half, bytes), half, reinterpret_cast<uint8_t*>(group.fronts + at));
    hn::StoreU(hn::UpperHalf(half, bytes), half, reinterpret_cast<uint8_t*>(group.backs + at));
    group.lengths[at] = length;
  }
  const Words words;
  hn::StoreU(hn::Zero(words), words, group.fronts + count);
  hn::StoreU(hn::Zero(words), words, group.backs + count);
  hn::StoreU(hn::Set(words, 1), words, group.lengths + count);
}

// Joins neighbours into numbers of two, four and eight digits.
HWY_INLINE hn::Vec<Doubles> join_digits(hn::Vec<Words> digits) {
  const hn::Repartition<uint16_t, Words> shorts;
  const hn::Repartition<uint32_t, Words> ints;
  const auto twos =
      hn::ShiftRight<8>(hn::Mul(hn::BitCast(shorts, digits), hn::Set(shorts, 10 << 8 | 1)));
  const auto fours =
      hn::ShiftRight<16>(hn::Mul(hn::BitCast(ints, twos), hn::Set(ints, 100 << 16 | 1)));
  const auto eights = hn::Add(hn::MulEven(fours, hn::Set(ints, 10'000)),
                              hn::ShiftRight<32>(hn::BitCast(Words(), fours)));
  // An integer put into the mantissa of 2^52 is that much more.
  const auto bias = hn::Set(Doubles(), 0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(Doubles(), eights), bias), bias);
}

// With the sign as a zero and the point's gap closed, the bytes are a number of 16 digits whose
// last is 0. That is exact as a double, and so is the divisor, so the division rounds correctly.
HWY_INLINE void align(Group& group, size_t at, char point) {
  const Words words;
  const Bytes bytes;
  const auto zero = hn::Zero(words);
  const auto one = hn::Set(words, 1);
  const auto as_bytes = [&](auto vector) HWY_ATTR { return hn::BitCast(bytes, vector); };
  const auto as_words = [&](auto vector) HWY_ATTR { return hn::BitCast(words, vector); };
  const auto points_in = [&](auto half) HWY_ATTR {
    return as_words(hn::VecFromMask(bytes, hn::Eq(as_bytes(half), hn::Set(bytes, point ^ '0'))));
  };
  const auto below_first = [&](auto marks)
                               HWY_ATTR { return hn::AndNot(marks, hn::Sub(marks, one)); };
  const auto choose = [&](auto mask, auto yes, auto no)
                          HWY_ATTR { return hn::Or(hn::And(mask, yes), hn::AndNot(mask, no)); };

  auto front = hn::LoadU(words, group.fronts + at);
  auto back = hn::LoadU(words, group.backs + at);
  const auto length = hn::LoadU(words, group.lengths + at);
  const auto minus = hn::Set(words, '-' ^ '0');
  const auto negative = hn::VecFromMask(words, hn::Eq(hn::And(front, hn::Set(words, 0xff)), minus));
  front = hn::Xor(front, hn::And(negative, minus));

  const auto front_points = points_in(front);
  const auto back_points = points_in(back);
  const auto front_whole = below_first(front_points);
  const auto back_whole = hn::IfThenElseZero(hn::Eq(front_points, zero), below_first(back_points));
  front = choose(front_whole, front, hn::Or(hn::ShiftRight<8>(front), hn::ShiftLeft<56>(back)));
  back = choose(back_whole, back, hn::ShiftRight<8>(back));

  // Each byte of the masks is -1 or 0.
  const auto whole_bytes =
      hn::Sub(hn::Sub(as_bytes(zero), as_bytes(front_whole)), as_bytes(back_whole));
  const auto place = as_words(hn::Min(as_bytes(hn::SumsOf8(whole_bytes)), as_bytes(length)));

  const auto has_point = hn::Not(hn::VecFromMask(words, hn::Eq(place, length)));
  const auto digits = hn::Add(length, hn::Add(negative, has_point));
  const auto above_nine =
      hn::SaturatedSub(hn::Max(as_bytes(front), as_bytes(back)), hn::Set(bytes, 9));
  const auto is_good = hn::AndNot(hn::Eq(digits, zero), hn::Eq(as_words(above_nine), zero));

  const auto shape = hn::Or(place, hn::And(negative, hn::Set(words, kNegative)));
  hn::StoreU(front, words, group.fronts + at);
  hn::StoreU(back, words, group.backs + at);
  hn::StoreU(hn::IfThenElse(is_good, shape, hn::Set(words, kShort)), words, group.shapes + at);
}

bool parse_short_decimals(const CellRun& run, char point, double* out) {
  const Doubles tag;
  const CellRun cells = run;  // A copy, which the stores cannot change.
  Group group;
  auto are_numbers = hn::Eq(hn::Zero(tag), hn::Zero(tag));
  for (size_t first = 0; first < cells.count; first += kGroup) {
    const size_t count = std::min(kGroup, cells.count - first);
    gather(cells, first, count, group);
    for (size_t at = 0; at < count; at += hn::Lanes(tag)) align(group, at, point);
    double wholes[kGroup];
    double divisors[kGroup];
    for (size_t at = 0; at < count; at += hn::Lanes(tag)) {
      const auto front = join_digits(hn::LoadU(Words(), group.fronts + at));
      const auto back = join_digits(hn::LoadU(Words(), group.backs + at));
      hn::StoreU(hn::MulAdd(front, hn::Set(tag, 1e8), back), tag, wholes + at);
#pragma GCC unroll 8
      for (size_t lane = 0; lane < hn::Lanes(tag); ++lane) {
        divisors[at + lane] = kDivisors[group.shapes[at + lane]];
      }
    }
    for (size_t at = 0; at < count; at += hn::Lanes(tag)) {
      const auto value = hn::Div(hn::LoadU(tag, wholes + at), hn::LoadU(tag, divisors + at));
      are_numbers = hn::And(are_numbers, hn::Eq(value, value));
      if (at + hn::Lanes(tag) <= count) {
        hn::StoreU(value, tag, out + first + at);
      } else {
        for (; at < count; ++at) out[first + at] = wholes[at] / divisors[at];
      }
    }
  }
  return hn::AllTrue(tag, are_numbers);
}

#endif

}  // namespace bsp::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::io {

HWY_EXPORT(parse_short_decimals);

bool parse_short_decimals(const CellRun& cells, char point, double* out) {
  return HWY_DYNAMIC_DISPATCH(parse_short_decimals)(cells, point, out);
}

}  // namespace bsp::io
#endif
