// Finds the bsp::Sum, Min and Max fields of a Partial, in nested structs too.
#pragma once

#include <string>
#include <utility>

#include "bsp/archive.h"
#include "bsp/reduce.h"

namespace bsp::detail {

template <class T>
concept Reduction = requires(T& into, const T& next) { into.reduce(next); };
template <class T>
concept ArrayReduction = requires(std::string& bytes) { T::reduce_slice(bytes, bytes); };

// Makes a call that is to change `into`. If it returns a new value instead, that takes its place.
template <class T, class Call>
void change(T& into, const Call& call) {
  if constexpr (std::is_same_v<std::remove_const_t<decltype(call())>, T>) {
    into = call();
  } else {
    call();
  }
}

inline constexpr auto kReduce = [](auto& into, const auto& next) {
  change(into, [&]() -> decltype(auto) { return into.reduce(next); });
};

// Calls `visit` with each such field of `a` and its twin in `b`. The type of the result says
// whether those were all the fields.
template <class T, class Visit>
auto visit_reductions(T& a, T& b, const Visit& visit) {
  if constexpr (Reduction<T>) {
    visit(a, b);
    return std::true_type();
  } else if constexpr (HasFields<T> && !TupleLike<T>) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      [[maybe_unused]] auto ours = tie_fields(a);
      [[maybe_unused]] auto theirs = tie_fields(b);
      (visit_reductions(std::get<kIndex>(ours), std::get<kIndex>(theirs), visit), ...);
      return std::bool_constant<(
          decltype(visit_reductions(std::get<kIndex>(ours), std::get<kIndex>(theirs),
                                    visit))::value &&
          ...)>();
    }(std::make_index_sequence<std::tuple_size_v<FieldsOf<T>>>());
  } else {
    return std::false_type();
  }
}

template <class T, class Visit>
void visit_arrays(const T& partial, const Visit& visit) {
  visit_reductions(const_cast<T&>(partial), const_cast<T&>(partial),
                   [&]<class Field>(Field& field, Field&) {
                     if constexpr (ArrayReduction<Field>) visit(field);
                   });
}

template <class T>
void swap_array_fields(T& a, T& b) {
  visit_reductions(a, b, []<class Field>(Field& ours, Field& theirs) {
    if constexpr (ArrayReduction<Field>) std::swap(ours, theirs);
  });
}

// Reads a stored T into `rest`, whose arrays end up empty. The bytes of each array go to `take`
// instead, with its twin in `other`.
template <class T, class Take>
void load_all_but_arrays(Reader& in, T& rest, T& other, const Take& take) {
  if constexpr (ArrayReduction<T>) {
    take(other, in.take(load_new<uint64_t>(in), sizeof rest[0]));
    rest.resize(0);
  } else if constexpr (!Reduction<T> && HasFields<T> && !TupleLike<T>) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      [[maybe_unused]] auto ours = tie_fields(rest);
      [[maybe_unused]] auto theirs = tie_fields(other);
      (load_all_but_arrays(in, std::get<kIndex>(ours), std::get<kIndex>(theirs), take), ...);
    }(std::make_index_sequence<std::tuple_size_v<FieldsOf<T>>>());
  } else {
    load(in, rest);
  }
}

// Keeps a Partial's reductions from an app's combine(). While it lives those that own memory, such
// as arrays, are empty, and afterwards all are as they were.
template <class T>
class ReductionsGuard {
 public:
  explicit ReductionsGuard(T& partial) : partial_(partial) { move_reductions(partial_, aside_); }
  ~ReductionsGuard() { move_reductions(aside_, partial_); }

 private:
  static void move_reductions(T& from, T& to) {
    visit_reductions(from, to, []<class Field>(Field& source, Field& target) {
      std::swap(source, target);
      if constexpr (std::is_trivially_copyable_v<Field>) source = target;
    });
  }

  T& partial_;
  T aside_{};
};

}  // namespace bsp::detail
