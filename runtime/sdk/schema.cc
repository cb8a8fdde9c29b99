#include <fmt/core.h>

#include "bsp/table.h"

namespace bsp {

size_t Schema::find(std::string_view name) const {
  std::string names;
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].name == name) return index;
    names += (index > 0 ? ", " : "") + columns[index].name;
  }
  throw InputError(fmt::format("there is no column '{}'; the columns are {}", name, names));
}

std::optional<size_t> Schema::find(Column::Role role) const {
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].role == role) return index;
  }
  return std::nullopt;
}

}  // namespace bsp
