// Finds the cells of a record of delimited text, by RFC 4180 unless the dialect has other quotes.
// A quote inside an unquoted cell is an ordinary character.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/input.pb.h"

namespace bsp::io {

inline constexpr std::string_view kBlankRuns = " ";

struct Record {
  enum class Flaw { kNone, kOpenQuote, kTextAfterQuote };

  Flaw flaw = Flaw::kNone;
  uint32_t cells = 0;  // With a flaw: up to the one that has it. Stops soon after `max_cells`.
  uint32_t next = 0;   // Where the next record starts. A flawed record is just its first line.
  uint32_t lines = 1;
};

class Splitter {
 public:
  explicit Splitter(const proto::Dialect& dialect)
      : delimiter_(dialect.delimiter()), quotes_(dialect.quotes()) {}

  // Splits the record at `at` in the lines of a TextWindow. Cell i, with its blanks and quotes,
  // runs from starts[i] to gap() bytes before starts[i + 1]. `starts` has room(max_cells) entries.
  Record split(std::string_view text, uint32_t at, uint32_t* starts, size_t max_cells) const;

  uint32_t gap() const { return delimiter_.size(); }
  static size_t room(size_t max_cells);

 private:
  uint32_t scan(std::string_view text, uint32_t at, uint32_t*& out, const uint32_t* limit) const;
  bool ends_cell(std::string_view text, uint32_t at) const;

  std::string delimiter_;
  proto::Dialect::Quotes quotes_;
};

// Where the line after the one at `at` starts.
uint32_t next_line(std::string_view text, uint32_t at);

}  // namespace bsp::io
