#include "io/table/columns/cells.h"

#include <fast_float/fast_float.h>
#include <utf8proc.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "io/table/columns/messages.h"

namespace bsp::io {
namespace {

// Includes the infinities, which an overflow also gives.
bool parse_double(std::string_view text, char point, double& value) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  const fast_float::parse_options options(fast_float::chars_format::general, point);
  const auto result = fast_float::from_chars_advanced(text.begin(), text.end(), value, options);
  return result.ec == std::errc() && result.ptr == text.end();
}

bool is_usual_missing(std::string_view cell) {
  if (cell.size() > 4) return false;
  return cell.empty() || cell == "NA" || cell == "?" || cell == "null" || cell == "NULL" ||
         cell == "NaN" || cell == "nan" || cell == "NAN" || cell == "-nan";
}

// How other programs write a missing value. Each of these could also be a category.
bool is_other_missing(std::string_view cell) {
  constexpr auto kMarks =
      std::to_array<std::string_view>({"N/A", "n/a", "#N/A", "#NA", "<NA>", "None", "\\N", "NaT",
                                       "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"});
  return cell.size() <= 8 && std::ranges::count(kMarks, cell) > 0;
}

// These may as well mean 0 or be typing errors, so they are missing only if --missing says so.
bool looks_missing(std::string_view cell) {
  constexpr auto kMarks = std::to_array<std::string_view>(
      {"N.A.", "n.a.", "na", "none", "Null", "nil", "-", "--", "."});
  return cell.size() <= 4 && std::ranges::count(kMarks, cell) > 0;
}

// Digits among group marks, currency signs and typographic spaces or signs; hexadecimal; or a
// spreadsheet's error value. A row that was commented out starts with one too.
bool looks_numeric(std::string_view cell) {
  if (cell.starts_with('#')) {
    if (cell.ends_with('!') || cell.ends_with('?')) return true;
    cell.remove_prefix(1);
  }
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.starts_with("0x")) return true;
  bool has_digit = false;
  while (!cell.empty()) {
    const char byte = cell[0];
    const size_t length = byte == '\xc2' ? 2 : byte == '\xe2' ? 3 : 1;
    const bool is_mark = std::string_view(".,' ()$%").find(byte) != std::string_view::npos;
    if (length == 1 && !is_digit(byte) && !is_mark) return false;
    has_digit |= is_digit(byte);
    cell.remove_prefix(std::min(length, cell.size()));
  }
  return has_digit;
}

// Leaves alone what is not UTF-8, which is refused elsewhere.
std::string normalised(std::string_view text, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), text.size(), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | options));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), size);
}

constexpr std::array<std::string_view, 3> kSpaces = {" ", "\u00a0", "\u202f"};
constexpr size_t kLongestNumber = 64;

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

void skip_spaces(std::string_view& text) {
  while (std::ranges::any_of(kSpaces, [&](std::string_view space) { return take(text, space); })) {
  }
}

int take_unit(std::string_view& text) {
  if (text.empty() || is_digit(text[0])) return -1;
  skip_spaces(text);
  for (size_t unit = 0; unit < kUnits.size(); ++unit) {
    if (!take(text, kUnits[unit])) continue;
    skip_spaces(text);
    return static_cast<int>(unit);
  }
  return -1;
}

// Accountants put a negative number in parentheses. True if it is negative.
bool take_sign(std::string_view& text) {
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    text = text.substr(1, text.size() - 2);
    return true;
  }
  return !take(text, "+") && (take(text, "-") || take(text, "\u2212"));
}

size_t take_digits(std::string_view& text, std::string& digits) {
  const size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
  digits += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

// The mark that groups the digits which follow it, or nothing.
std::string_view group_mark_at(std::string_view text, char point) {
  const std::string_view other = point == '.' ? "," : ".";
  for (const std::string_view mark :
       {other, kSpaces[0], kSpaces[1], kSpaces[2], std::string_view("'"), std::string_view("’")}) {
    if (text.size() > mark.size() && text.starts_with(mark) && is_digit(text[mark.size()]))
      return mark;
  }
  return {};
}

// After the first digits. Groups have three, or in India two before the last. Returns how many
// there are, or -1 if they are no such groups.
int take_groups(std::string_view& text, std::string_view mark, std::string& digits) {
  const size_t first = digits.size();
  if (first == 0 || first > 3 || digits[0] == '0') return -1;
  int groups = 0;
  int pairs = 0;
  size_t last = 0;
  while (text.size() > mark.size() && is_digit(text[mark.size()]) && take(text, mark)) {
    last = take_digits(text, digits);
    if (last != 3 && last != 2) return -1;
    ++groups;
    pairs += last == 2 ? 1 : 0;
  }
  const bool is_indian = mark == "," && first < 3 && pairs + 1 == groups;
  return last == 3 && (pairs == 0 || is_indian) ? groups : -1;
}

}  // namespace

std::string_view trim_spaces(std::string_view text) {
  constexpr std::string_view kNoBreak = "\xc2\xa0";
  text = trim(text);
  while (text.starts_with(kNoBreak)) text = trim(text.substr(kNoBreak.size()));
  while (text.ends_with(kNoBreak)) text = trim(text.substr(0, text.size() - kNoBreak.size()));
  return text;
}

std::string_view canonical(std::string_view text, std::string& scratch) {
  text = trim_spaces(text);
  // NFC changes nothing below U+0300, whose first byte this is.
  const auto may_change = [](char byte) { return static_cast<unsigned char>(byte) >= 0xcc; };
  if (std::ranges::none_of(text, may_change)) return text;
  return scratch = normalised(text, UTF8PROC_COMPOSE);
}

std::string folded(std::string_view text) {
  return normalised(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

std::string_view unescape(std::string_view quoted, bool has_backslashes, std::string& scratch) {
  const auto find_escape = [&] {
    return has_backslashes ? quoted.find_first_of("\"\\") : quoted.find('"');
  };
  size_t escape = find_escape();
  if (escape == std::string_view::npos) return quoted;
  scratch.clear();
  for (; escape != std::string_view::npos; escape = find_escape()) {
    const std::string_view next = quoted.substr(escape + 1, 1);
    const bool escapes = next == "\"" || (next == "\\" && quoted[escape] == '\\');
    scratch += quoted.substr(0, escape);
    scratch += quoted[escape + (escapes ? 1 : 0)];
    quoted.remove_prefix(escape + (escapes ? 2 : 1));
  }
  return scratch += quoted;
}

std::optional<double> parse_number(std::string_view text, char point) {
  double value = 0;
  if (parse_double(text, point, value) && std::isfinite(value)) return value;
  return std::nullopt;
}

size_t utf8_length(std::string_view text) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
  const unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < low || byte(1) > high) return 0;
  for (size_t at = 2; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
  }
  return length;
}

size_t find_non_text(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    if (static_cast<signed char>(text[at]) > 0) {
      ++at;
      continue;
    }
    const size_t length = utf8_length(text.substr(at));
    if (length == 0) return at;
    at += length;
  }
  return std::string_view::npos;
}

CellReader::CellReader(const proto::Dialect& dialect)
    : has_format_1_(dialect.format() == 1),
      point_(dialect.decimal_comma() ? ',' : '.'),
      quotes_(dialect.quotes()),
      date_orders_(dialect.has_date_order() ? 1U << (dialect.date_order() - proto::DAY_FIRST)
                                            : kAnyDateOrder),
      missing_words_(dialect.missing().begin(), dialect.missing().end()),
      not_missing_words_(dialect.not_missing().begin(), dialect.not_missing().end()) {
  for (const std::string& word : missing_words_) {
    if (const auto number = parse_number(word)) missing_numbers_.push_back(*number);
  }
}

bool CellReader::read_bare_number(std::string_view raw, double& value) const {
  double number = 0;
  if (!missing_words_.empty() || !parse_double(raw, point_, number) || !std::isfinite(number)) {
    return false;
  }
  value = number;
  return true;
}

// A word that --not-missing names is text, but it does not turn a column of numbers into text.
std::optional<CellKind> CellReader::kind_of_mark(std::string_view cell) const {
  if (std::ranges::count(missing_words_, cell) > 0) return CellKind::kMissing;
  const auto is_off_the_list = [&] { return std::ranges::count(not_missing_words_, cell) > 0; };
  if (is_usual_missing(cell))
    return is_off_the_list() ? CellKind::kMaybeMissing : CellKind::kMissing;
  if (is_other_missing(cell))
    return is_off_the_list() || has_format_1_ ? CellKind::kInvalidNumber : CellKind::kMaybeMissing;
  return std::nullopt;
}

Cell CellReader::read(std::string_view cell, proto::Notation notation) const {
  cell = trim_spaces(cell);
  if (const auto kind = kind_of_mark(cell)) return {*kind};
  Cell number{CellKind::kNumber};
  if (!parse_double(cell, point_, number.value)) number = read_other(cell, notation);
  if (!is_number(number.kind)) return number;
  if (!std::isfinite(number.value)) return {CellKind::kInvalidNumber};
  return std::ranges::count(missing_numbers_, number.value) > 0 ? Cell() : number;
}

Cell CellReader::read_other(std::string_view cell, proto::Notation notation) const {
  const auto unusable = [&] {
    return Cell{looks_numeric(cell) || looks_missing(cell) ? CellKind::kInvalidNumber
                                                           : CellKind::kWord};
  };
  if (has_format_1_) return unusable();
  if (const auto time = parse_time(cell, date_orders_)) {
    if (!time->has_date) return {CellKind::kTimeOfDay, 0, time->seconds[0]};
    Cell date{CellKind::kDate, ~time->orders & kAnyDateOrder,
              time->seconds[std::countr_zero(time->orders)]};
    const double first = date.value;
    for (int order = 0; order < kDateOrders; ++order) {
      if ((time->orders >> order & 1) == 0) continue;
      if (time->seconds[order] != first) date.format_bits |= kNeedsDateOrder;
      if (notation == proto::DAY_FIRST + order) date.value = time->seconds[order];
    }
    return date;
  }
  if (const auto number =
          is_letter(cell[0]) ? std::nullopt : parse_formatted_number(cell, point_)) {
    const uint32_t format_bits = (number->unit < 0 ? 0U : kPercent << number->unit) |
                                 (number->may_be_decimal ? kMayBeDecimal : 0U) |
                                 (number->proves_mark ? kProvesDecimalMark : 0U);
    return {CellKind::kFormattedNumber, format_bits, number->value};
  }
  return has_shape_of_time(cell) ? Cell{CellKind::kInvalidTime} : unusable();
}

Cell CellReader::read_raw(std::string_view raw, std::string& scratch,
                          proto::Notation notation) const {
  // R and pandas write a missing value as NA without quotes. With quotes it may mean Namibia.
  const bool is_quoted_na =
      !has_format_1_ && quotes_ != proto::Dialect::NONE && trim(raw) == "\"NA\"";
  if (is_quoted_na && std::ranges::count(missing_words_, "NA") == 0)
    return {CellKind::kMaybeMissing};
  return read(unquote(raw, scratch), notation);
}

std::string missing_value_error(const proto::InputPlan::Field& field, std::string_view mark) {
  const bool is_weight = field.role() == proto::Column::WEIGHT;
  const bool may_be_class =
      !is_weight && field.guess() != proto::AS_NUMBER && !mark.empty() && is_usual_missing(mark);
  return fmt::format(
      "column {}: the {} is missing{}", excerpt(field.name()), is_weight ? "weight" : "label",
      may_be_class ? fmt::format("; if {0} is a class, say --not-missing '{0}'", mark) : "");
}

std::string mismatch_error(std::string_view column, std::string_view cell, proto::Notation notation,
                           bool type_is_from_model) {
  const bool is_numeric = notation == proto::NUMBERS;
  const bool has_mark = is_numeric && (parse_number(cell, ',') || parse_number(cell, '.'));
  const bool is_hashed = cell.starts_with('#') && parse_number(trim(cell.substr(1)));
  const bool has_order = is_of_dates(notation) && parse_time(cell, kAnyDateOrder);
  return fmt::format(
      "column {}: {} is not {}{}; correct it, or use {}--missing if it marks a missing value{}",
      excerpt(column), excerpt(cell),
      is_numeric              ? "a finite number, but the column holds numbers"
      : is_of_dates(notation) ? "a date, but the column holds dates"
                              : "a time of day, but the column holds such times",
      type_is_from_model ? " in the training input" : "",
      has_mark    ? "--decimal if its mark is the decimal one, "
      : is_hashed ? "--comment '#' if the line is a comment, "
      : has_order ? "--dates if its day and month have another order, "
                  : "",
      type_is_from_model ? "" : ", or --categorical if the column is text");
}

std::optional<FormattedNumber> parse_formatted_number(std::string_view text, char point) {
  if (text.size() > kLongestNumber) return std::nullopt;
  FormattedNumber number;
  bool is_negative = take_sign(text);
  number.unit = take_unit(text);
  const bool leads_with_currency = number.unit > 0;
  if (leads_with_currency && text == "-") return number;  // 0 in an accounting format.
  if (leads_with_currency && !is_negative) is_negative = take_sign(text);

  std::string digits;
  take_digits(text, digits);
  const std::string_view mark = group_mark_at(text, point);
  const int groups = mark.empty() ? 0 : take_groups(text, mark, digits);
  if (groups < 0) return std::nullopt;
  const bool has_fraction = take(text, {&point, 1});
  if (has_fraction) digits += '.';
  if (has_fraction && take_digits(text, digits) == 0) return std::nullopt;
  if (number.unit < 0) number.unit = take_unit(text);
  if (!text.empty() || digits.empty()) return std::nullopt;

  if (number.unit == 0) digits += "e-2";
  number.value = parse_number(digits).value() * (is_negative ? -1 : 1);
  if (mark == "," || mark == ".") {
    // Locales that write the currency first use a decimal point, except for some that use the euro.
    number.proves_mark =
        groups > 1 || has_fraction || (leads_with_currency && number.unit != kEuro && mark == ",");
    number.may_be_decimal = !number.proves_mark;
  }
  return number;
}

proto::Notation proven_date_order(uint32_t format_bits) {
  const uint32_t orders = ~format_bits & kAnyDateOrder;
  if (!std::has_single_bit(orders)) return proto::DATES;
  return static_cast<proto::Notation>(proto::DAY_FIRST + std::countr_zero(orders));
}

}  // namespace bsp::io
