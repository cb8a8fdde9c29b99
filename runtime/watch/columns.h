#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

namespace bsp::watch {

// A line for each row, with the cells lined up on the left. No row is longer than the first.
inline std::vector<std::string> in_columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}", row[i], widths[i] + 2);
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace bsp::watch
