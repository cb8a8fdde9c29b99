#include "io/table/columns/scan.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/table/columns/scan.cc"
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
  hwy::UnsignedFromSize<std::max<size_t>(1, hn::MaxLanes(D()) / 8)> bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

// Appends `base` plus the place of each bit. Writes in eights, whatever the count: a loop of
// varying length would be mispredicted.
HWY_INLINE void write_places(uint64_t bits, uint32_t base, uint32_t*& out) {
  uint32_t* write = out;
  out += hwy::PopCount(bits);
  do {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      *write++ = base + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits | uint64_t{1} << 63);
      bits &= bits - 1;
    }
  } while (bits != 0);
}

// One bit for each of 64 bytes.
HWY_INLINE uint64_t find_byte(const char* text, char byte) {
  const Bytes tag;
  uint64_t bits = 0;
#pragma GCC unroll 4
  for (size_t lane = 0; lane < 64; lane += hn::Lanes(tag)) {
    const auto block = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(text) + lane);
    bits |= to_bits(tag, hn::Eq(block, hn::Set(tag, byte))) << lane;
  }
  return bits;
}

bool is_plain_ascii(std::string_view text) {
  const hn::CappedTag<int8_t, 64> tag;
  const auto* bytes = reinterpret_cast<const int8_t*>(text.data());
  const auto one = hn::Set(tag, 1);
  auto least = one;
  size_t at = 0;
  for (; at + hn::Lanes(tag) <= text.size(); at += hn::Lanes(tag)) {
    least = hn::Min(least, hn::LoadU(tag, bytes + at));
  }
  const auto in_text = hn::FirstN(tag, text.size() - at);
  least = hn::Min(least, hn::IfThenElse(in_text, hn::LoadU(tag, bytes + at), one));
  return hn::AllTrue(tag, hn::Eq(least, one));
}

// Each bit becomes the parity of those up to it.
HWY_INLINE uint64_t running_parity(uint64_t bits) {
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Finds where the cells end in one block of 64 bytes after another.
struct PlainScanner {
  char delimiter;
  size_t lines = 0;
  uint64_t flaws = 0;
  uint64_t bare_feeds = 0;
  uint64_t all_returns = 0;
  uint64_t all_quotes = 0;
  // What the last byte of the block before was: all ones if inside quotes, and else 0 or 1.
  uint64_t was_inside = 0;
  uint64_t was_end = 1;
  uint64_t was_closing = 0;
  uint64_t was_return = 0;

  HWY_INLINE uint64_t find_ends(const char* block, uint64_t in_text) {
    const uint64_t feeds = find_byte(block, '\n') & in_text;
    const uint64_t returns = find_byte(block, '\r') & in_text;
    const uint64_t quotes = find_byte(block, '"') & in_text;
    uint64_t ends = (find_byte(block, delimiter) & in_text) | feeds;
    all_quotes |= quotes;
    // Once there were quotes, a branch would be mispredicted.
    if (all_quotes != 0) {
      const uint64_t inside = running_parity(quotes) ^ was_inside;
      const uint64_t closing = quotes & ~inside;
      const uint64_t after_closing = closing << 1 | was_closing;
      ends &= ~inside;
      flaws |= inside & (feeds | returns);
      flaws |= quotes & inside & ~(ends << 1 | was_end | after_closing);
      flaws |= after_closing & ~(ends | returns | quotes);
      was_inside = -(inside >> 63);
      was_closing = closing >> 63;
    }
    const uint64_t after_returns = returns << 1 | was_return;
    flaws |= after_returns & ~feeds;
    bare_feeds |= feeds & ~after_returns;
    all_returns |= returns;
    was_return = returns >> 63;
    was_end = ends >> 63;
    lines += hwy::PopCount(feeds);
    return ends;
  }
};

PlainRows scan_plain_rows(std::string_view text, char delimiter, uint32_t width, uint32_t* starts,
                          size_t cells) {
  PlainScanner scanner{delimiter};
  uint32_t* out = starts;
  *out++ = 0;
  size_t found = 0;
  for (size_t at = 0; at < text.size() && found < cells && scanner.flaws == 0;) {
    // Two loops, so that no load waits to learn where the stores before it go.
    std::array<uint64_t, 64> ends;
    const size_t first = at;
    size_t blocks = 0;
    for (; blocks < ends.size() && at < text.size() && found < cells; at += 64) {
      const size_t left = text.size() - at;
      ends[blocks] =
          scanner.find_ends(&text[at], left < 64 ? (uint64_t{1} << left) - 1 : ~uint64_t{0});
      found += hwy::PopCount(ends[blocks++]);
    }
    for (size_t block = 0; block < blocks; ++block)
      write_places(ends[block], first + 64 * block + 1, out);
  }
  const size_t rows = scanner.lines;
  const bool mixes_line_ends = scanner.bare_feeds != 0 && scanner.all_returns != 0;
  if (scanner.flaws != 0 || mixes_line_ends || rows * width > found) return {};
  for (size_t row = 1; row <= rows; ++row) {
    if (text[starts[row * width] - 1] != '\n') return {};
  }
  return {rows, scanner.bare_feeds == 0 ? 2U : 1U,
          is_plain_ascii(text.substr(0, starts[rows * width]))};
}

uint32_t scan_cells(std::string_view text, uint32_t at, char mark, char other_mark, char stop,
                    uint32_t*& out, const uint32_t* limit) {
  const Bytes tag;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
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
    if (next <= limit) write_places(marks, at + 1, next);
    if (stops != 0) {
      out = next;
      return at + hwy::Num0BitsBelowLS1Bit_Nonzero64(stops);
    }
  }
}

}  // namespace bsp::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::io {

HWY_EXPORT(scan_cells);
HWY_EXPORT(scan_plain_rows);
HWY_EXPORT(is_plain_ascii);

uint32_t scan_cells(std::string_view text, uint32_t at, char mark, char other_mark, char stop,
                    uint32_t*& out, const uint32_t* limit) {
  return HWY_DYNAMIC_DISPATCH(scan_cells)(text, at, mark, other_mark, stop, out, limit);
}

PlainRows scan_plain_rows(std::string_view text, char delimiter, uint32_t width, uint32_t* starts,
                          size_t cells) {
  return HWY_DYNAMIC_DISPATCH(scan_plain_rows)(text, delimiter, width, starts, cells);
}

bool is_plain_ascii(std::string_view text) { return HWY_DYNAMIC_DISPATCH(is_plain_ascii)(text); }

}  // namespace bsp::io
#endif
