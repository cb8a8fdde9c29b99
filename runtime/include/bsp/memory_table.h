// Input that is already in memory, for the in-process driver.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace bsp {

struct MemoryColumn {
  std::string name;
  // NaN is a missing number. Text is missing as in a file: when it is empty, NA and so on.
  std::variant<std::vector<double>, std::vector<std::string>> cells;
};

// The columns must have one length. Each keeps its type, so text is never read as numbers or dates.
// Partitions get equal numbers of rows, whereas those of a file get equal numbers of bytes.
using MemoryTable = std::vector<MemoryColumn>;

// A table's name is used in the place of a path, also in messages.
using MemoryTables = std::map<std::string, MemoryTable>;

}  // namespace bsp
