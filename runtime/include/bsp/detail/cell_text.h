// The rules for blanks and quotes in a cell, which tables and edge lists share.
#pragma once

#include <string>
#include <string_view>

namespace bsp::detail {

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
[[gnu::noinline]] inline std::string_view unescape(std::string_view quoted, bool has_backslashes,
                                                   std::string& scratch) {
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

}  // namespace bsp::detail
