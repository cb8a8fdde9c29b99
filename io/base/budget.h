#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace bsp::io {

// Bytes of memory that several holders share. Any thread may call.
class Budget {
 public:
  explicit Budget(uint64_t limit) : limit_(limit) {}

  // Replaces what one holder has `charged`. False, and nothing, if the new amount does not fit.
  bool charge(uint64_t& charged, uint64_t bytes) {
    used_ -= std::exchange(charged, 0);
    if (used_.fetch_add(bytes) + bytes > limit_) {
      used_ -= bytes;
      return false;
    }
    charged = bytes;
    return true;
  }

 private:
  const uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace bsp::io
