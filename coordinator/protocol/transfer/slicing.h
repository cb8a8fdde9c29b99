// How arrays are cut for the trip between hosts. The leader and every worker work it out alike.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "proto/wire.pb.h"

namespace bsp::coord {

// Smaller payloads go straight between leader and worker.
inline constexpr uint64_t kMinSlicedBytes = uint64_t{128} << 10;

// Every slice costs a message, and `parts` hosts fill their pipeline sooner with small ones. This
// size balances the two on links that carry `rate` bytes a microsecond. It is a power of two, so
// that it seldom changes and is a multiple of every element's size.
inline uint64_t slice_bytes(uint64_t total, uint64_t parts, double rate) {
  constexpr double kMicrosecondsAMessage = 40;
  const uint64_t share = total / parts;
  const auto best = static_cast<uint64_t>(std::sqrt(share * rate * kMicrosecondsAMessage));
  return std::bit_floor(std::clamp<uint64_t>(std::min(best, share), 8 << 10, 1 << 20));
}

struct Slice {
  uint32_t array = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Slice i is reduced by worker i modulo the number of workers.
inline std::vector<Slice> slices_of(const proto::TransferPlan& plan) {
  std::vector<Slice> slices;
  for (int array = 0; array < plan.array_sizes_size(); ++array) {
    const uint64_t size = plan.array_sizes(array);
    for (uint64_t offset = 0; offset < size; offset += plan.slice_bytes()) {
      slices.push_back(
          {static_cast<uint32_t>(array), offset, std::min(plan.slice_bytes(), size - offset)});
    }
  }
  return slices;
}

}  // namespace bsp::coord
