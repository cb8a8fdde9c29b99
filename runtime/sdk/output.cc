#include "bsp/output.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "growth.h"

namespace bsp {
namespace {

// After a sign or an @, it takes a function, another program (|) or another sheet (!) to call
// anything. Ids and telephone numbers that merely start so must stay as they are.
bool could_call(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.starts_with('=')) return true;
  return (text.starts_with('+') || text.starts_with('-') || text.starts_with('@')) &&
         text.find_first_of("(|!") != std::string_view::npos;
}

template <class T>
void append_number(std::string& text, T number) {
  if (!std::isfinite(number)) {
    text += "null";
    return;
  }
  std::array<char, 32> digits;
  text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

template <class T>
void append_array(std::string& text, std::span<const T> numbers) {
  text += '[';
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i > 0) text += ',';
    append_number(text, numbers[i]);
  }
  text += ']';
}

}  // namespace

void append_json(std::string& text, double number) { append_number(text, number); }
void append_json(std::string& text, float number) { append_number(text, number); }
void append_json(std::string& text, std::span<const double> numbers) {
  append_array(text, numbers);
}
void append_json(std::string& text, std::span<const float> numbers) { append_array(text, numbers); }

void append_json(std::string& text, std::string_view string) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(string, is_plain)) {
    text.append(1, '"').append(string).append(1, '"');
  } else {
    text += Json(string).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

void PartFile::cell(double number) {
  if (std::isnan(number)) return append("NaN");
  if (std::isinf(number)) return append(number > 0 ? "Infinity" : "-Infinity");
  std::array<char, 32> text;
  append({text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), number)});
}

void PartFile::cell(float number) {
  if (!std::isfinite(number)) return cell(double{number});
  std::array<char, 32> text;
  append({text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), number)});
}

void PartFile::cell(std::string_view text) {
  const bool is_formula = could_call(text);
  formulas_ += is_formula ? 1 : 0;
  const auto needs_quotes = [](char c) { return c == ',' || c == '"' || c == '\r' || c == '\n'; };
  if (!is_formula && std::ranges::none_of(text, needs_quotes)) return append(text);
  append(is_formula ? "\"'" : "\"");
  for (const char c : text) bytes_.append(c == '"' ? 2 : 1, c);
  bytes_ += '"';
}

void PartFile::end_row() {
  bytes_ += '\n';
  in_row_ = false;
}

void PartFile::append(std::string_view cell) {
  detail::reserve_more(bytes_, cell.size() + 2);
  if (in_row_) bytes_ += ',';
  in_row_ = true;
  bytes_ += cell;
}

}  // namespace bsp
