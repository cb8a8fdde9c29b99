// Reaches the fields of a plain struct without their names, so that none can be forgotten.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

namespace bsp::detail {

inline constexpr size_t kMostFields = 24;

struct AnyField {
  template <class T>
  operator T() const;
};

template <class T, class... Fields>
constexpr size_t count_fields() {
  if constexpr (sizeof...(Fields) <= kMostFields && requires { T{Fields{}..., AnyField{}}; }) {
    return count_fields<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <class T>
concept NamesItsFields = requires(T& value) { value.fields(); };

template <class T>
concept HasFields = NamesItsFields<T> || (std::is_class_v<T> && std::is_aggregate_v<T>);

#define BSP_TIE(count, ...)          \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    return std::tie(__VA_ARGS__);    \
  }

// A tuple of references to the fields.
template <HasFields T>
auto tie_fields(T& value) {
  if constexpr (NamesItsFields<T>) {
    return value.fields();
  } else {
    constexpr size_t kCount = count_fields<T>();
    static_assert(kCount <= kMostFields, "too many fields: group some in a nested struct");
    if constexpr (kCount == 0) return std::tuple<>();
    BSP_TIE(1, a)
    BSP_TIE(2, a, b)
    BSP_TIE(3, a, b, c)
    BSP_TIE(4, a, b, c, d)
    BSP_TIE(5, a, b, c, d, e)
    BSP_TIE(6, a, b, c, d, e, f)
    BSP_TIE(7, a, b, c, d, e, f, g)
    BSP_TIE(8, a, b, c, d, e, f, g, h)
    BSP_TIE(9, a, b, c, d, e, f, g, h, i)
    BSP_TIE(10, a, b, c, d, e, f, g, h, i, j)
    BSP_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
    BSP_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
    BSP_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    BSP_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    BSP_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    BSP_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    BSP_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    BSP_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
    BSP_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
    BSP_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
    BSP_TIE(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
    BSP_TIE(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
    BSP_TIE(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
    BSP_TIE(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  }
}

#undef BSP_TIE

template <HasFields T>
using FieldsOf = decltype(tie_fields(std::declval<T&>()));

}  // namespace bsp::detail
