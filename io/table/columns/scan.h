// The loops that see every byte, on the widest vectors that the processor has. Their text must lie
// in a TextWindow, whose padding they load. Every instruction set gives the same results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bsp::io {

// These loops may load, but not use, this many bytes on either side of their text.
inline constexpr size_t kTextPadding = 64;

// scan_cells() may write this many entries past `limit`.
inline constexpr size_t kScanSlack = 80;

// Returns the place of the first CR, LF or `stop` from `at` on, and appends the place after each
// `mark` or `other_mark` before it to `out`. Once `out` passes `limit`, it stays there.
uint32_t scan_cells(std::string_view text, uint32_t at, char mark, char other_mark, char stop,
                    uint32_t*& out, const uint32_t* limit);

struct PlainRows {
  size_t rows = 0;
  uint32_t line_end_bytes = 1;
  bool is_ascii = true;  // Otherwise they may not be.
};

// Splits whole lines from the start of the text until it has about `cells` cells, and notes where
// each starts; there must be room for kScanSlack more. Finds no rows unless all are plain: they
// have `width` cells and the same line end, and quotes stand only around cells of one line.
PlainRows scan_plain_rows(std::string_view text, char delimiter, uint32_t width, uint32_t* starts,
                          size_t cells);

// True if every byte is from 1 to 127.
bool is_plain_ascii(std::string_view text);

// Cell i is text[starts[i * stride]] up to `gap` bytes before text[starts[i * stride + 1]].
struct CellRun {
  std::string_view text;
  const uint32_t* starts;
  size_t stride;
  uint32_t gap;
  size_t count;

  std::string_view operator[](size_t i) const {
    const uint32_t* cell = starts + i * stride;
    return {text.data() + cell[0], cell[1] - gap - cell[0]};
  }
};

// Converts the cells that are short plain decimals, to the very bits that parse_number() gives.
// The others become NaN. Returns false if there are any.
bool parse_short_decimals(const CellRun& cells, char point, double* out);

}  // namespace bsp::io
