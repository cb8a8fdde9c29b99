#include "runtime/watch/words.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace bsp::watch {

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
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = [&](size_t index) { return static_cast<unsigned char>(text[index]); };
    // U+0080 to U+009F are controls too.
    const bool is_wide = byte(at) == 0xC2 && at + 1 < text.size() && byte(at + 1) < 0xA0;
    plain += is_wide || byte(at) < ' ' || byte(at) == 0x7F ? ' ' : text[at];
    if (is_wide) ++at;
  }
  return plain;
}

std::string event_text(const nlohmann::json& event) {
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

}  // namespace bsp::watch
