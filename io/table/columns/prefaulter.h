// Maps the pages of a growing vector several at a time. Taken one by one, the page faults cost a
// third of the time of loading.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace bsp::io {

class Prefaulter {
 public:
  // Call it before appending `count` items.
  template <typename T>
  void prepare(std::vector<T>& items, size_t count) {
    if (items.size() + count <= ready_) return;
    ready_ = std::min(items.capacity(), items.size() + count + kAheadBytes / sizeof(T));
    const size_t bytes = (ready_ - items.size()) * sizeof(T);
    if (bytes < 2 * kPageBytes) return;
    char* from = reinterpret_cast<char*>(items.data() + items.size());
    const size_t into_page = reinterpret_cast<uintptr_t>(from) % kPageBytes;
    // Only advice: where it fails, the pages come by faults.
    madvise(from - into_page, into_page + bytes, MADV_POPULATE_WRITE);
  }

 private:
  static constexpr size_t kPageBytes = 4 << 10;
  static constexpr size_t kAheadBytes = 64 << 10;
  size_t ready_ = 0;
};

}  // namespace bsp::io
