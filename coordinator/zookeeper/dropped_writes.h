#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>

namespace bsp::coord {

// A server answers a request over its jute.maxbuffer by closing the connection, which looks like
// any other loss. This tells the two apart: only such a write is lost on one connection after
// another, while none of its size gets through.
class DroppedWrites {
 public:
  static constexpr size_t kMostConnections = 10;

  void answered(size_t bytes) {
    std::erase_if(largest_lost_, [bytes](const auto& lost) { return lost.second <= bytes; });
  }

  // True if it is of no use to send that write again.
  bool lost(uint64_t connection, size_t bytes) {
    size_t& largest = largest_lost_[connection];
    largest = std::max(largest, bytes);
    return bytes == largest && largest_lost_.size() >= kMostConnections;
  }

 private:
  std::map<uint64_t, size_t> largest_lost_;  // By connection.
};

}  // namespace bsp::coord
