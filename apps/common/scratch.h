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

}  // namespace bsp::apps
