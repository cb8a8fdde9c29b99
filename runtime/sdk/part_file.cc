#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bsp/output.h"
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

}  // namespace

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
