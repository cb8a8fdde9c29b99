#include "io/input/scan.h"

#include <algorithm>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/input/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::io::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::CappedTag<uint8_t, 64>;

template <typename D, typename Mask>
HWY_INLINE uint64_t to_bits(D tag, Mask mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(tag, mask, bytes);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

uint32_t scan_cells(const char* text, uint32_t at, char mark, char other_mark, char stop,
                    uint32_t*& out, const uint32_t* limit) {
  const Bytes tag;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text);
  uint32_t* next = out;
  for (;; at += 64) {
    uint64_t marks = 0;
    uint64_t stops = 0;
    for (size_t lane = 0; lane < 64; lane += hn::Lanes(tag)) {
      const auto block = hn::LoadU(tag, bytes + at + lane);
      const auto is = [&](char byte) HWY_ATTR { return hn::Eq(block, hn::Set(tag, byte)); };
      marks |= to_bits(tag, hn::Or(is(mark), is(other_mark))) << lane;
      stops |= to_bits(tag, hn::Or(hn::Or(is('\n'), is('\r')), is(stop))) << lane;
    }
    marks &= (stops - 1) & ~stops;
    if (next <= limit) {
      // Writes in eights, whatever the count: a loop of varying length would be mispredicted.
      uint32_t* write = next;
      next += hwy::PopCount(marks);
      do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i) {
          *write++ = at + 1 + hwy::Num0BitsBelowLS1Bit_Nonzero64(marks | uint64_t{1} << 63);
          marks &= marks - 1;
        }
      } while (marks != 0);
    }
    if (stops != 0) {
      out = next;
      return at + hwy::Num0BitsBelowLS1Bit_Nonzero64(stops);
    }
  }
}

bool is_plain_ascii(std::string_view text) {
  const hn::ScalableTag<int8_t> tag;
  const auto* bytes = reinterpret_cast<const int8_t*>(text.data());
  auto least = hn::Set(tag, 1);
  size_t at = 0;
  for (; at + hn::Lanes(tag) <= text.size(); at += hn::Lanes(tag)) {
    least = hn::Min(least, hn::LoadU(tag, bytes + at));
  }
  return hn::AllTrue(tag, hn::Gt(least, hn::Zero(tag))) &&
         std::all_of(bytes + at, bytes + text.size(), [](int8_t byte) { return byte > 0; });
}

bool parse_short_decimals(const CellRun& cells, char, double* out) {
  std::fill_n(out, cells.count, std::numeric_limits<double>::quiet_NaN());
  return false;
}

}  // namespace bsp::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::io {

HWY_EXPORT(scan_cells);
HWY_EXPORT(is_plain_ascii);
HWY_EXPORT(parse_short_decimals);

uint32_t scan_cells(const char* text, uint32_t at, char mark, char other_mark, char stop,
                    uint32_t*& out, const uint32_t* limit) {
  return HWY_DYNAMIC_DISPATCH(scan_cells)(text, at, mark, other_mark, stop, out, limit);
}

bool is_plain_ascii(std::string_view text) { return HWY_DYNAMIC_DISPATCH(is_plain_ascii)(text); }

bool parse_short_decimals(const CellRun& cells, char point, double* out) {
  return HWY_DYNAMIC_DISPATCH(parse_short_decimals)(cells, point, out);
}

}  // namespace bsp::io
#endif
