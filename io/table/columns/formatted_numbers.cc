#include "io/table/columns/formatted_numbers.h"

#include <algorithm>
#include <string>

#include "io/table/columns/cells.h"

namespace bsp::io {
namespace {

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

std::optional<FormattedNumber> parse_formatted_number(std::string_view text, char point) {
  if (text.size() > kLongestNumber) return std::nullopt;
  FormattedNumber number;
  bool is_negative = take_sign(text);
  number.unit = take_unit(text);
  const bool leads_with_currency = number.unit > 0;
  if (leads_with_currency && text == "-") return number;  // The accountants' 0.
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
    // Those who write the currency first write a decimal point, but for the euro's users.
    number.proves_mark =
        groups > 1 || has_fraction || (leads_with_currency && number.unit != kEuro && mark == ",");
    number.may_be_decimal = !number.proves_mark;
  }
  return number;
}

}  // namespace bsp::io
