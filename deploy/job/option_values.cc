#include "deploy/job/option_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "bsp/flags.h"
#include "bsp/table.h"
#include "io/base/error.h"
#include "io/storage/location.h"

namespace bsp::deploy {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view wanted) {
  throw std::invalid_argument(fmt::format("'{}' is not {}", text, wanted));
}

}  // namespace

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) {
    reject(text, most >= INT64_MAX ? fmt::format("a whole number of at least {}", least)
                                   : fmt::format("a whole number from {} to {}", least, most));
  }
  return value;
}

uint64_t parse_size(std::string_view text, uint64_t least) {
  try {
    const uint64_t bytes = ByteSize::parse(text).bytes;
    if (bytes < least) reject(text, fmt::format("at least {}MiB", least >> 20));
    return bytes;
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  }
}

Duration parse_time(std::string_view text, Duration least) {
  static const std::map<std::string_view, Duration> kUnits{
      {"", 1s}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"min", 1min}, {"h", 1h}, {"d", 24h}};
  constexpr Duration kLongest = 10000 * 24h;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = kUnits.find({end, text.end()});
  if (error != std::errc() || unit == kUnits.end() || !(number >= 0) ||
      number * unit->second > kLongest) {
    reject(text, "a time such as 0.5, 200ms, 90s, 10m or 2h");
  }
  const auto time = std::chrono::round<Duration>(number * unit->second);
  if (time < least) reject(text, fmt::format("at least {} s", to_seconds(least)));
  return time;
}

double parse_ratio(std::string_view text) {
  double ratio = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), ratio);
  if (error != std::errc() || end != text.end() || !(ratio > 0) || ratio > 1)
    reject(text, "above 0 and at most 1");
  return ratio;
}

std::pair<uint16_t, uint16_t> parse_ports(std::string_view text) {
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) reject(text, "a range such as 7000-7010");
  const uint64_t first = parse_count(text.substr(0, dash), 1, UINT16_MAX);
  return {first, parse_count(text.substr(dash + 1), first, UINT16_MAX)};
}

std::pair<std::string, uint16_t> parse_host_and_port(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string host(colon == std::string_view::npos ? "" : text.substr(0, colon));
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  return {host, parse_count(text.substr(colon + 1), 0, UINT16_MAX)};
}

std::string_view parse_choice(std::string_view text,
                              std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, text) == choices.end())
    reject(text, fmt::to_string(fmt::join(choices, " or ")));
  return text;
}

std::string parse_path(std::string_view text) {
  namespace fs = std::filesystem;
  if (text.starts_with("file://")) text.remove_prefix(std::string_view("file://").size());
  if (io::is_url(text)) throw std::invalid_argument("this must be a path, not a URL");
  if (text.empty()) reject(text, "a path");
  const fs::path given = fs::absolute(text);
  // Past a symbolic link, ".." cannot be resolved by spelling.
  const bool goes_up = std::find(given.begin(), given.end(), "..") != given.end();
  std::error_code unreadable;
  std::string path = goes_up ? fs::weakly_canonical(given, unreadable) : given.lexically_normal();
  if (unreadable) path = given;
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string parse_location(std::string_view text) {
  if (!io::is_url(text) || text.starts_with("file://")) return parse_path(text);
  try {
    return io::normal_url(text);
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace bsp::deploy
