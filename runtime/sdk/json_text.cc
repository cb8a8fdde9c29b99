#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bsp/output.h"

namespace bsp {
namespace {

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

}  // namespace bsp
