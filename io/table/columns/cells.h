// What the text of one cell means.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/columns/times.h"
#include "proto/input.pb.h"

namespace bsp::io {

inline bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }
inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Takes the text between a cell's quotes, and turns "" into a quote. With `has_backslashes`, \" and
// \\ are escapes too. The result may live in `scratch`.
std::string_view unescape(std::string_view quoted, bool has_backslashes, std::string& scratch);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Ignores the case of ASCII letters.
inline bool starts_with_folded(std::string_view text, std::string_view start) {
  const auto lower = [](char byte) { return is_letter(byte) ? byte | 0x20 : byte; };
  return std::ranges::equal(text.substr(0, start.size()), start, {}, lower, lower);
}

using Quotes = proto::Dialect::Quotes;

// Removes the blanks and quotes around a cell.
inline std::string_view unquote(std::string_view cell, Quotes quotes, std::string& scratch) {
  cell = trim(cell);
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"' ||
      quotes == proto::Dialect::NONE)
    return cell;
  return unescape(cell.substr(1, cell.size() - 2), quotes == proto::Dialect::BACKSLASH, scratch);
}

// Removes the blanks and no-break spaces around a text.
std::string_view trim_spaces(std::string_view text);

// Trims the text and puts it into Unicode's form NFC, so that texts which look alike are equal.
// Both the text and the result may live in `scratch`.
std::string_view canonical(std::string_view text, std::string& scratch);

// Removes differences of letter case and character width.
std::string folded(std::string_view text);

// The whole text as a finite decimal number, correctly rounded.
std::optional<double> parse_number(std::string_view text, char point = '.');

// The bytes of the first character, or 0 if it is NUL or not UTF-8.
size_t utf8_length(std::string_view text);
// The offset of the first byte that is NUL or not UTF-8, or npos.
size_t find_non_text(std::string_view text);

enum class CellKind : uint8_t {
  kNumber,
  kMissing,
  kMaybeMissing,     // Missing among numbers or dates, and a category in text: N/A, None, "NA".
  kFormattedNumber,  // 1,234.5 or $4.99 or 10%.
  kDate,
  kTimeOfDay,
  kInvalidNumber,  // Meant as a number, but not one that can be used: inf, #DIV/0!, 1,23.
  kInvalidTime,    // Such as 25:30 or 2012-13, which show that 12:30 or 2011-12 is no time either.
  kWord,
};
inline constexpr size_t kCellKinds = 9;

inline bool is_number(CellKind kind) {
  return kind == CellKind::kNumber || kind == CellKind::kFormattedNumber;
}
inline bool may_be_missing(CellKind kind) {
  return kind == CellKind::kMissing || kind == CellKind::kMaybeMissing;
}
inline bool is_time(CellKind kind) {
  return kind == CellKind::kDate || kind == CellKind::kTimeOfDay;
}
inline bool is_of_dates(proto::Notation notation) {
  return notation != proto::NUMBERS && notation != proto::TIME_OF_DAY;
}
// Whether such a cell has a value in a column of this notation.
inline bool fits(CellKind kind, proto::Notation notation) {
  if (notation == proto::NUMBERS) return is_number(kind);
  return kind == (is_of_dates(notation) ? CellKind::kDate : CellKind::kTimeOfDay);
}

// What a cell shows about the format of its column. The lowest three bits are the date orders that
// the cell rules out. From kPercent on, there is one bit for each of kUnits.
enum FormatBit : uint32_t {
  kNeedsDateOrder = 1 << 3,
  kMayBeDecimal = 1 << 4,
  kProvesDecimalMark = 1 << 5,
  kIsNoPercentage = 1 << 6,  // Only for a column: some number other than 0 is no percentage.
  kPercent = 1 << 7,
  kAmbiguousBits = kNeedsDateOrder | kMayBeDecimal | kPercent,
};

// The one order of dates that these signs leave, or else DATES.
proto::Notation proven_date_order(uint32_t format_bits);

struct Cell {
  CellKind kind = CellKind::kMissing;
  uint32_t format_bits = 0;
  double value = 0;  // Of a number, or the seconds of a date or time.
};

class CellReader {
 public:
  explicit CellReader(const proto::Dialect& dialect);

  std::string_view unquote(std::string_view raw, std::string& scratch) const {
    return io::unquote(raw, quotes_, scratch);
  }
  // Takes an unquoted cell. The notation only chooses among the values of a date.
  Cell read(std::string_view cell, proto::Notation notation = proto::NUMBERS) const;
  // Takes one that still has its quotes.
  Cell read_raw(std::string_view raw, std::string& scratch,
                proto::Notation notation = proto::NUMBERS) const;
  // The fast path, for a cell that is a number with nothing around it. False for any other.
  bool read_bare_number(std::string_view raw, double& value) const;
  CellKind kind(std::string_view cell) const { return read(cell).kind; }

  // A fast test of a cell that still has its quotes; false means that read() must decide. A cell
  // that starts with a letter is a word, unless it is a date or the like of inf, NaN and None.
  bool is_plainly_word(std::string_view raw) const {
    if (raw.size() < 2 || !missing_words_.empty()) return false;
    const size_t first = raw[0] == '"' ? 1 : 0;
    const char letter = raw[first] | 0x20;
    if (letter < 'a' || letter > 'z' || letter == 'i' || letter == 'n') return false;
    return !may_be_named_date(raw.substr(first));
  }

  // A fast test that a cell is not missing. Most labels pass it.
  bool is_plainly_present(std::string_view raw) const {
    const size_t digit = raw.starts_with('-') ? 1 : 0;  // -nan is missing.
    if (digit < raw.size() && missing_words_.empty() && is_digit(raw[digit])) return true;
    return is_plainly_word(raw);
  }

  char point() const { return point_; }
  Quotes quotes() const { return quotes_; }
  bool has_format_1() const { return has_format_1_; }
  const std::vector<double>& missing_numbers() const { return missing_numbers_; }

 private:
  std::optional<CellKind> kind_of_mark(std::string_view cell) const;
  Cell read_other(std::string_view cell, proto::Notation notation) const;

  bool has_format_1_;
  char point_;
  Quotes quotes_;
  uint32_t date_orders_;
  std::vector<std::string> missing_words_;
  std::vector<std::string> not_missing_words_;
  std::vector<double> missing_numbers_;
};

// The error for a label or weight that is missing. `mark` is the text of its cell.
std::string missing_value_error(const proto::InputPlan::Field& field, std::string_view mark);

// The error for a cell that does not fit the notation of its column, with the flags that help.
std::string mismatch_error(std::string_view column, std::string_view cell, proto::Notation notation,
                           bool type_is_from_model);

// The percent sign, and then the currencies.
inline constexpr std::array<std::string_view, 16> kUnits = {
    "%", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "₦", "₴", "฿", "￥"};

inline constexpr int kEuro = 2;

struct FormattedNumber {
  double value = 0;
  int unit = -1;                // Into kUnits.
  bool may_be_decimal = false;  // Its only group mark could be a decimal mark.
  bool proves_mark = false;     // Its marks cannot be read the other way round.
};

// `point` is the decimal mark, and the other of point and comma groups digits. So do spaces and
// apostrophes.
std::optional<FormattedNumber> parse_formatted_number(std::string_view text, char point);

}  // namespace bsp::io
