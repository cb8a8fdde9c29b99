// Fields of a Partial that the runtime combines by itself, element by element.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace bsp {
namespace detail {

struct Add {
  template <class T>
  static constexpr T kIdentity = 0;
  template <class T>
  static T apply(T a, T b) {
    return a + b;
  }
};

// A NaN is the result of a Min or a Max, as it is of a Sum.
template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

struct Least {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity = Limits::has_infinity ? Limits::infinity() : Limits::max();
  template <class T>
  static T apply(T a, T b) {
    if (is_nan(b)) [[unlikely]]
      return b;
    return std::min(a, b);
  }
};

struct Greatest {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  template <class T>
  static T apply(T a, T b) {
    if (is_nan(b)) [[unlikely]]
      return b;
    return std::max(a, b);
  }
};

// Leaves new elements unwritten, for arrays that are about to be filled.
template <class T>
struct UninitialisedAllocator : std::allocator<T> {
  template <class U>
  void construct(U* place) {
    ::new (place) U;
  }
};

}  // namespace detail

// A number that reads like a T.
template <class T, class Op>
class Reduced {
 public:
  Reduced() = default;
  Reduced(T value) : value_(value) {}
  operator T() const { return value_; }
  T value() const { return value_; }

  void reduce(const Reduced& other) { value_ = Op::apply(value_, other.value_); }
  Reduced& operator+=(T value)
    requires std::is_same_v<Op, detail::Add>
  {
    value_ += value;
    return *this;
  }

  auto fields() { return std::tie(value_); }

 private:
  T value_ = Op::template kIdentity<T>;
};

// An array that travels as raw bytes, and between hosts in slices. The shorter of two counts as
// padded with the identity. An app's own combine() sees it empty.
template <class T, class Op>
class ReducedArray {
 public:
  ReducedArray() = default;
  explicit ReducedArray(size_t size) { resize(size); }

  // New elements are the identity: 0 in a SumArray.
  void resize(size_t size) { values_.resize(size, Op::template kIdentity<T>); }
  // The caller must write every element.
  void resize_for_overwrite(size_t size) { values_.resize(size); }

  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t index) { return values_[index]; }
  const T& operator[](size_t index) const { return values_[index]; }

  void reduce(const ReducedArray& other) {
    reduce_bytes({reinterpret_cast<const char*>(other.data()), other.size() * sizeof(T)});
  }

  void reduce_bytes(std::string_view other) {
    if (size() < other.size() / sizeof(T)) resize(other.size() / sizeof(T));
    reduce(data(), other.data(), other.size() / sizeof(T));
  }

  // The same for one slice of two arrays, as bytes.
  static void reduce_slice(std::string& into, std::string_view next) {
    const T identity = Op::template kIdentity<T>;
    while (into.size() < next.size())
      into.append(reinterpret_cast<const char*>(&identity), sizeof(T));
    reduce(reinterpret_cast<T*>(into.data()), next.data(), next.size() / sizeof(T));
  }

  auto fields() { return std::tie(values_); }

 private:
  // `from` need not be aligned.
  static void reduce(T* __restrict into, const char* __restrict from, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      T next;
      std::memcpy(&next, from + i * sizeof next, sizeof next);
      into[i] = Op::apply(into[i], next);
    }
  }

  std::vector<T, detail::UninitialisedAllocator<T>> values_;
};

template <class T>
using Sum = Reduced<T, detail::Add>;
template <class T>
using Min = Reduced<T, detail::Least>;
template <class T>
using Max = Reduced<T, detail::Greatest>;
template <class T>
using SumArray = ReducedArray<T, detail::Add>;
template <class T>
using MinArray = ReducedArray<T, detail::Least>;
template <class T>
using MaxArray = ReducedArray<T, detail::Greatest>;

}  // namespace bsp
