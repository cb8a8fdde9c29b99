// What one call of an app has done with its sparse tables, so that no push is lost in silence.
#pragma once

#include <string>
#include <vector>

#include "bsp/archive.h"

namespace bsp {
class TableShard;
}

namespace bsp::detail {

struct TableUses {
  // Throws std::logic_error.
  void check(bool has_unread_letters) const;

  bool is_last = false;  // The call is write().
  std::vector<uint64_t> opened;
  std::vector<uint64_t> addressed;  // By the letters.
  std::vector<std::string> unpushed;
};

template <class T>
constexpr bool holds_table() {
  if constexpr (std::is_same_v<T, TableShard>) {
    return true;
  } else if constexpr (Sequence<T> || StdArray<T> || kIs<T, std::map> || kIs<T, std::optional>) {
    return holds_table<typename T::value_type>();
  } else if constexpr (TupleLike<T>) {
    return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (holds_table<std::remove_cvref_t<std::tuple_element_t<kIndex, T>>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (HasFields<T>) {
    return holds_table<FieldsOf<T>>();
  } else {
    return false;
  }
}

}  // namespace bsp::detail
