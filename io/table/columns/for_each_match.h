#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace bsp::io {

// Calls handle(i), in order, for each i below `count` that matches(i). The tests run ahead
// without a branch, which would be mispredicted, and so overlap their cache misses.
template <typename Test, typename Handle>
void for_each_match(size_t count, Test matches, Handle handle) {
  for (size_t first = 0; first < count; first += 64) {
    uint64_t found = 0;
    for (size_t at = std::min(count, first + 64); at-- > first;) found = 2 * found + matches(at);
    for (; found != 0; found &= found - 1) handle(first + std::countr_zero(found));
  }
}

}  // namespace bsp::io
