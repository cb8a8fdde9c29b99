// How an app's values are stored and sent. These need no code of the app's:
//   numbers, enums and bool; std::string, vector, array, pair, tuple, optional and map;
//   protobuf messages; and plain structs of these, with no base class and no C array.
// A class with private members names them once: `auto fields() { return std::tie(a_, b_); }`.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "bsp/detail/fields.h"

namespace bsp::detail {

class Writer {
 public:
  virtual void write(const void* bytes, size_t size) = 0;

 protected:
  ~Writer() = default;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count, size_t size_of_each = 1) {
    if (count > rest_.size() / size_of_each)
      throw std::runtime_error("a stored value is cut short");
    const std::string_view taken = rest_.substr(0, count * size_of_each);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool is_done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

// long double is left out: its padding bytes differ from run to run.
template <class T>
concept Scalar = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::is_same_v<T, long double>;
template <class T>
concept Sequence = kIs<T, std::vector> || kIs<T, std::basic_string>;
template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept Protobuf = requires(T& message) { message.ParseFromString(message.SerializeAsString()); };
template <class T>
concept StdArray = TupleLike<T> && requires(T& array) { array.data(); };

template <class T>
void save(Writer& out, const T& value) {
  if constexpr (Scalar<T>) {
    out.write(&value, sizeof value);
  } else if constexpr (Sequence<T> || StdArray<T> || kIs<T, std::map>) {
    if constexpr (!StdArray<T>) save<uint64_t>(out, value.size());
    if constexpr (Scalar<typename T::value_type> && requires { value.data()[0]; }) {
      if (!value.empty()) out.write(value.data(), value.size() * sizeof value[0]);
    } else {
      for (const auto& element : value) save<typename T::value_type>(out, element);
    }
  } else if constexpr (kIs<T, std::optional>) {
    save(out, value.has_value());
    if (value) save(out, *value);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... parts) { (save(out, parts), ...); }, value);
  } else if constexpr (Protobuf<T>) {
    save(out, value.SerializeAsString());
  } else {
    static_assert(HasFields<T>, "this type cannot be stored: see bsp/archive.h");
    save(out, tie_fields(const_cast<T&>(value)));
  }
}

template <class T>
void load(Reader& in, T& value);

template <class T>
T load_new(Reader& in) {
  T value{};
  load(in, value);
  return value;
}

template <class T>
void load_elements(Reader& in, T& elements, size_t count) {
  using Element = typename T::value_type;
  if constexpr (Scalar<Element> && requires { elements.data()[0]; }) {
    const std::string_view bytes = in.take(count, sizeof(Element));
    if constexpr (Sequence<T>) elements.resize(count);
    if (count > 0) std::memcpy(elements.data(), bytes.data(), bytes.size());
  } else {
    if constexpr (Sequence<T>) elements.resize(count);
    for (auto&& element : elements) {
      if constexpr (std::is_same_v<Element, bool>) {
        element = load_new<bool>(in);
      } else {
        load(in, element);
      }
    }
  }
}

// Overwrites all of `value`, and reuses its buffers.
template <class T>
void load(Reader& in, T& value) {
  if constexpr (Scalar<T>) {
    const std::string_view bytes = in.take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
  } else if constexpr (Sequence<T>) {
    load_elements(in, value, load_new<uint64_t>(in));
  } else if constexpr (StdArray<T>) {
    load_elements(in, value, value.size());
  } else if constexpr (kIs<T, std::map>) {
    value.clear();
    for (auto left = load_new<uint64_t>(in); left > 0; --left) {
      load(in, value[load_new<typename T::key_type>(in)]);
    }
  } else if constexpr (kIs<T, std::optional>) {
    value.reset();
    // A value that was stored before its type gained optionals at the end lacks them.
    if (!in.is_done() && load_new<bool>(in)) value = load_new<typename T::value_type>(in);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](auto&... parts) { (load(in, parts), ...); }, value);
  } else if constexpr (Protobuf<T>) {
    const std::string_view bytes = in.take(load_new<uint64_t>(in));
    if (!value.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw std::runtime_error("a stored protobuf message does not parse");
    }
  } else {
    auto fields = tie_fields(value);
    load(in, fields);
  }
}

// Whether save() and load() compile for T.
template <class T>
constexpr bool storable() {
  if constexpr (Scalar<T> || Protobuf<T>) {
    return true;
  } else if constexpr (Sequence<T> || StdArray<T> || kIs<T, std::map> || kIs<T, std::optional>) {
    return storable<typename T::value_type>();
  } else if constexpr (TupleLike<T>) {
    return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (storable<std::remove_cvref_t<std::tuple_element_t<kIndex, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (HasFields<T>) {
    return storable<FieldsOf<T>>();
  } else {
    return false;
  }
}

}  // namespace bsp::detail
