#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace bsp::detail {

// Makes room for `more` in a large vector or string without holding it twice: the old pages go as
// they are copied. A small one is left to grow by itself.
template <class Array>
void reserve_more(Array& array, size_t more) {
  constexpr size_t kAtOnce = (size_t{4} << 20) / sizeof array[0];
  if (array.size() + more <= array.capacity() || array.size() < kAtOnce) [[likely]]
    return;
  const uintptr_t page = getpagesize();
  Array grown;
  grown.reserve(2 * array.size() + more);
  for (size_t at = 0; at < array.size(); at += kAtOnce) {
    const size_t count = std::min(kAtOnce, array.size() - at);
    grown.insert(grown.end(), array.data() + at, array.data() + at + count);
    char* const copied = reinterpret_cast<char*>(array.data() + at);
    const size_t lead = -reinterpret_cast<uintptr_t>(copied) % page;
    const size_t bytes = count * sizeof array[0];
    if (bytes > lead) madvise(copied + lead, (bytes - lead) / page * page, MADV_DONTNEED);
  }
  array.swap(grown);
}

}  // namespace bsp::detail
