#include "io/table/plan/flags.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"

namespace bsp::io {

std::optional<std::string> ReaderFlags::text(std::string_view name) const {
  std::optional<std::string> value;
  for (const auto& flag : options_.flags()) {
    if (flag.name() == name) value = flag.value();
  }
  return value;
}

std::string ReaderFlags::choice(std::string_view name,
                                std::initializer_list<std::string_view> choices) const {
  const auto value = text(name);
  if (!value || std::ranges::count(choices, *value) > 0) return value.value_or("");
  std::string list;
  for (const std::string_view choice : choices) append_item(list, choice);
  refuse("--{} {} is not one of: {}", name, *value, list);
}

std::vector<std::string> ReaderFlags::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const auto& flag : options_.flags()) {
    if (flag.name() != name) continue;
    for (const auto item : std::views::split(flag.value(), ',')) {
      if (!item.empty()) items.emplace_back(trim({item.begin(), item.end()}));
    }
  }
  return items;
}

std::optional<std::string> ReaderFlags::delimiter() const {
  std::optional<std::string> value = text("delimiter");
  if (value == "tab" || value == "\\t" || (!value && text("format") == "tsv")) return "\t";
  if (value == "space") return " ";
  if (value == "none") return "";
  if (value && (value->empty() || value->find_first_of("\"\r\n") != std::string::npos)) {
    refuse("--delimiter cannot be empty, or hold a quote or a line end");
  }
  return value;
}

uint32_t ReaderFlags::skip_lines() const {
  const std::string value = text("skip-lines").value_or("0");
  const char* end = value.data() + value.size();
  uint32_t lines = 0;
  const auto result = std::from_chars(value.data(), end, lines);
  if (result.ec != std::errc() || result.ptr != end) {
    refuse("--skip-lines {} is not a number of lines", value);
  }
  return lines;
}

}  // namespace bsp::io
