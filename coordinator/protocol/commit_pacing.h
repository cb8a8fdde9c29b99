// How often steps are committed, unless --commit each says always.
#pragma once

#include <algorithm>
#include <cstdint>

#include "io/base/loop.h"

namespace bsp::coord {

// A larger commit goes into a file.
inline constexpr size_t kMaxBytesInZooKeeper = size_t{1} << 20;

// One failure often follows another, so after one this many small commits come without a pause.
inline constexpr int kCommitsAfterFailure = 3;

// A commit carries the metrics of the steps that it skips. Past this many it takes one for each
// interval, or steps of microseconds would spend their time on the log.
inline constexpr int kNotesAlwaysKept = 256;
inline constexpr Duration kNoteInterval = 2ms;

// The run is to take this many times as long as writing its files, which keeps those well below a
// twentieth.
inline constexpr int kRunTimePerWriteTime = 30;

// From the start of one commit to the next: what a shared ensemble should be asked to take, or
// what the run can afford.
inline Duration commit_interval(uint64_t bytes, Duration time_to_write) {
  constexpr Duration kShortest = 150ms;
  return std::max<Duration>(kShortest, bytes > kMaxBytesInZooKeeper
                                           ? kRunTimePerWriteTime * time_to_write
                                           : Duration(4 * bytes));
}

// A slow write is paid for in full, but one that has sat through an outage of its store says
// nothing about the next.
inline Duration usual_time_to_write(Duration latest, Duration the_one_before) {
  constexpr Duration kLongestHiccup = 200ms;
  return std::min(latest, std::max(the_one_before, kLongestHiccup));
}

inline Duration guess_time_to_write(uint64_t bytes) {
  constexpr uint64_t kBytesPerMicrosecond = 500;
  return Duration(bytes / kBytesPerMicrosecond);
}

// From the start of a term to its first commit.
inline Duration first_commit_delay(uint64_t bytes) {
  return bytes > kMaxBytesInZooKeeper ? commit_interval(bytes, guess_time_to_write(bytes))
                                      : Duration();
}

}  // namespace bsp::coord
