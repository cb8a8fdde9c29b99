#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/base/loop.h"

namespace bsp::io {

// The memory that all of a loop's connections together may use for large frames. A connection that
// gets none stops reading, and TCP then holds its sender back.
class ReceiveBuffers {
 public:
  struct Buffer {
    std::unique_ptr<char[]> bytes;
    size_t capacity = 0;
  };

  explicit ReceiveBuffers(uint64_t budget) : budget_(budget) {}

  // One frame is always let in, whatever its size. Otherwise the buffer may be empty, and `retry`
  // is called once there is more room.
  Buffer take(size_t size, const Callback& retry);
  void give_back(Buffer buffer);

  // Whether a peer's in use buffer may stay mapped for next time. It counts as ours while it does.
  bool keep_mapped(uint64_t size);
  void unmapped(uint64_t size) { mapped_ -= size; }

 private:
  uint64_t budget_;
  uint64_t in_use_ = 0;
  uint64_t mapped_ = 0;
  std::vector<Buffer> spare_;
  std::vector<Callback> waiting_;
};

}  // namespace bsp::io
