#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string>
#include <string_view>

#include "coordinator/protocol/partition_set.h"

namespace bsp::coord {

// Reduces one slice of several nodes' arrays along the combine tree, so to the bytes that whole
// arrays would give. Its partial sums are a slice long, and so stay in the cache.
class SliceReducer {
 public:
  struct Part {
    Range node;
    std::string_view bytes;
  };

  // `parts` are in order, and not none. `reduce(std::string& into, std::string_view next)` is the
  // array's. The result lasts until the next call.
  template <class Reduce>
  std::string& total(std::span<const Part> parts, const Reduce& reduce) {
    sum(parts, 0, reduce);
    return sums_[0];
  }

 private:
  template <class Reduce>
  void sum(std::span<const Part> parts, size_t depth, const Reduce& reduce) {
    if (parts.size() == 1) {
      sums_[depth] = parts[0].bytes;
      return;
    }
    // The first and the last part ways at the highest bit in which they differ.
    const uint32_t last = parts.back().node.begin;
    const uint32_t middle = last & ~(std::bit_floor(parts.front().node.begin ^ last) - 1);
    const auto right = std::ranges::partition_point(
        parts, [middle](const Part& part) { return part.node.begin < middle; });
    sum({parts.begin(), right}, depth, reduce);
    if (right + 1 == parts.end()) return reduce(sums_[depth], right->bytes);
    sum({right, parts.end()}, depth + 1, reduce);
    reduce(sums_[depth], sums_[depth + 1]);
  }

  std::array<std::string, 32> sums_;
};

}  // namespace bsp::coord
