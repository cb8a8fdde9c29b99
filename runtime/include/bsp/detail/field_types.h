// Describes how a value is stored, so that a checkpoint is never read as another type.
#pragma once

#include <string>
#include <vector>

#include "bsp/archive.h"

namespace bsp::detail {

template <class T>
void add_field_types(std::vector<std::string>& types);

template <class T>
std::string type_with_elements(const char* container) {
  std::vector<std::string> types;
  add_field_types<T>(types);
  std::string text = container;
  text += '<';
  for (const std::string& type : types) text.append(&type == types.data() ? "" : ", ").append(type);
  return text += '>';
}

// A struct adds no bytes to those of its fields, so nested ones are flattened.
template <class T>
void add_field_types(std::vector<std::string>& types) {
  if constexpr (std::is_enum_v<T>) {
    add_field_types<std::underlying_type_t<T>>(types);
  } else if constexpr (std::is_same_v<T, bool>) {
    types.emplace_back("bool");
  } else if constexpr (std::is_same_v<T, char>) {
    types.emplace_back("char");
  } else if constexpr (Scalar<T>) {
    types.emplace_back(std::is_floating_point_v<T> ? "float"
                       : std::is_signed_v<T>       ? "int"
                                                   : "uint")
        .append(std::to_string(8 * sizeof(T)));
  } else if constexpr (Sequence<T> || kIs<T, std::map>) {
    types.push_back(type_with_elements<typename T::value_type>("vector"));
  } else if constexpr (StdArray<T>) {
    types.push_back(type_with_elements<typename T::value_type>("array"));
    types.back().append("[").append(std::to_string(std::tuple_size_v<T>)).append("]");
  } else if constexpr (kIs<T, std::optional>) {
    types.push_back(type_with_elements<typename T::value_type>("optional"));
  } else if constexpr (TupleLike<T>) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (add_field_types<std::remove_cvref_t<std::tuple_element_t<kIndex, T>>>(types), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Protobuf<T>) {
    types.emplace_back("protobuf");
  } else {
    add_field_types<FieldsOf<T>>(types);
  }
}

}  // namespace bsp::detail
