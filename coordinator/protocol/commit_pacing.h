// How often steps are committed, unless --commit each says always.
#pragma once

#include <algorithm>
#include <cstdint>

#include "io/base/loop.h"

namespace bsp::coord {

// A larger commit goes into a file.
inline constexpr size_t kMaxBytesInZooKeeper = size_t{1} << 20;

// Writing files may take a thirtieth of a run's time.
inline constexpr int kRunTimePerWriteTime = 30;

// From the start of one commit to the next. Small commits are limited by what a shared ZooKeeper
// should be asked to take, and files by the time that writing them costs.
inline Duration commit_interval(uint64_t bytes, Duration time_to_write) {
  constexpr Duration kShortest = 150ms;
  return std::max<Duration>(kShortest, bytes > kMaxBytesInZooKeeper
                                           ? kRunTimePerWriteTime * time_to_write
                                           : Duration(4 * bytes));
}

// One very slow write may have met an outage of the storage, so it counts only if the one before
// was slow too.
inline Duration usual_time_to_write(Duration latest, Duration previous) {
  constexpr Duration kAlwaysCounted = 200ms;
  return std::min(latest, std::max(previous, kAlwaysCounted));
}

inline Duration guess_time_to_write(uint64_t bytes) {
  constexpr uint64_t kBytesPerMicrosecond = 500;
  return Duration(bytes / kBytesPerMicrosecond);
}

}  // namespace bsp::coord
