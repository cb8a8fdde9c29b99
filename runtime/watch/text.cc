#include "runtime/watch/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

namespace bsp::watch {
namespace {

struct Character {
  char32_t code = 0;
  std::string_view bytes;
};

// A byte that starts no UTF-8 sequence counts as U+FFFD.
Character take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto size = static_cast<size_t>(std::countl_one(first));
  const auto continues = [](char byte) { return (byte & 0xC0) == 0x80; };
  Character taken{size == 0 ? char32_t{first} : U'\uFFFD', text.substr(0, 1)};
  if (size > 1 && size <= std::min<size_t>(4, text.size()) &&
      std::ranges::all_of(text.substr(1, size - 1), continues)) {
    taken = {first & (0x7FU >> size), text.substr(0, size)};
    for (const char byte : taken.bytes.substr(1)) taken.code = taken.code << 6 | (byte & 0x3F);
  }
  text.remove_prefix(taken.bytes.size());
  return taken;
}

using CodeRanges = std::initializer_list<std::pair<char32_t, char32_t>>;

bool is_in(char32_t code, CodeRanges ranges) {
  return std::ranges::any_of(
      ranges, [code](auto each) { return code >= each.first && code <= each.second; });
}

// C0, C1, the line and paragraph separators, and Unicode's Bidi_Control.
bool is_control(char32_t code) {
  return is_in(code, {{0, 0x1F},
                      {0x7F, 0x9F},
                      {0x61C, 0x61C},
                      {0x200E, 0x200F},
                      {0x2028, 0x202E},
                      {0x2066, 0x2069}});
}

// The blocks that Unicode keeps for such scripts.
bool is_right_to_left(char32_t code) {
  return is_in(
      code,
      {{0x590, 0x8FF}, {0xFB1D, 0xFDFF}, {0xFE70, 0xFEFE}, {0x10800, 0x10FFF}, {0x1E800, 0x1EFFF}});
}

// One of these between two words does not end a phrase.
bool joins_words(char32_t code) {
  return code == ' ' || code == '_' || code == '-' || code == 0x200C || code == 0x200D;
}

bool continues_phrase(std::string_view rest) {
  char32_t next = rest.empty() ? 0 : take_character(rest).code;
  if (joins_words(next) && !rest.empty()) next = take_character(rest).code;
  return is_right_to_left(next);
}

}  // namespace

std::string round_text(double number) {
  return number >= 9.95 || number < 0.001 ? fmt::format("{:.0f}", number)
                                          : fmt::format("{:.2g}", number);
}

std::string time_text(double seconds) {
  if (seconds < 0.9995) return round_text(std::max(seconds, 0.0) * 1000) + " ms";
  if (seconds < 99.5) return round_text(seconds) + " s";
  if (seconds < 3599.5) {
    const int64_t whole = std::llround(seconds);
    return fmt::format("{} min {} s", whole / 60, whole % 60);
  }
  const int64_t minutes = std::llround(seconds / 60);
  return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::string size_text(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{} {}", round_text(size), unit);
    size /= 1024;
  }
  return round_text(size) + " TiB";
}

std::string metric_text(double value) {
  const bool is_count = std::abs(value) < 1e15 && value == std::round(value);
  return is_count ? fmt::format("{:.0f}", value) : fmt::format("{:.7g}", value);
}

std::string percent_text(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0.0);
}

std::string count_text(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    plain += is_control(code) ? " " : bytes;
  }
  return plain;
}

std::string left_to_right(std::string_view text) {
  std::string marked;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    marked += bytes;
    if (is_right_to_left(code) && !continues_phrase(text)) marked += "\u200E";
  }
  return marked;
}

std::string event_text(std::string_view line) {
  const auto event = nlohmann::json::parse(line);
  std::string text = event.value("event", "");
  for (const auto& [key, value] : event.items()) {
    if (key == "time" || key == "event" || key == "journal") continue;
    const auto* word = value.get_ptr<const std::string*>();
    const bool is_bare = word != nullptr && !word->empty() && word->find(' ') == std::string::npos;
    text += fmt::format(
        " {}={}", key,
        is_bare ? *word : value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  return printable(text);
}

std::vector<std::string> in_columns(const std::vector<std::vector<std::string>>& rows,
                                    std::vector<bool> is_on_right) {
  std::vector<size_t> widths(rows.front().size());
  is_on_right.resize(widths.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      line += is_on_right[i] ? fmt::format("{:>{}}  ", row[i], widths[i])
                             : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace bsp::watch
