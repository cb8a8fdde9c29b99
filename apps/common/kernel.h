// What the apps' inner loops share: working memory, and the choice of an instruction set.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace bsp::apps {

constexpr size_t round_up(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// Working memory that grows and is kept, so that a step allocates nothing. Make it thread_local,
// and carry nothing in it from one call to the next.
template <class T>
class Scratch {
 public:
  // Aligned to a cache line, for speed alone.
  T* take(size_t count) {
    constexpr size_t kLine = 64;
    size_t bytes = count * sizeof(T) + kLine;
    if (buffer_.size() * sizeof(T) < bytes) buffer_.resize(bytes / sizeof(T));
    void* start = buffer_.data();
    return static_cast<T*>(std::align(kLine, count * sizeof(T), start, bytes));
  }

 private:
  std::vector<T> buffer_;
};

// A function that Highway compiles once for each instruction set. A header declares it with
// `extern Kernel<void(float x)> name;`. The source file defines `name` in HWY_NAMESPACE, and then,
// under HWY_ONCE, says BSP_DEFINE_KERNEL(name). Each call goes to the job's instruction set.
template <class Signature>
using Kernel = Signature* const;

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared.
#define BSP_DEFINE_KERNEL(name)                                          \
  HWY_EXPORT(name);                                                      \
  decltype(name) name = []<class... Arguments>(Arguments... arguments) { \
    return HWY_DYNAMIC_DISPATCH(name)(arguments...);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace bsp::apps
