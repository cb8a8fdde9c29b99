#pragma once

#include <atomic>
#include <string>

#include "bsp/detail/app.h"
#include "bsp/paged_vector.h"
#include "io/base/spill.h"

namespace bsp::runtime {

// Keeps values usable past the budget, at a cost that follows what is touched: their PagedVectors
// move into nameless files, at the same addresses. Any thread may call.
class Pager {
 public:
  // `budget` is for the rest of those values.
  Pager(uint64_t budget, std::string folder) : budget_(budget), folder_(std::move(folder)) {}

  // Call it after each use. Returns false, and charges nothing, unless most of the value is in
  // PagedVectors and the rest fits the budget.
  bool page_out(const detail::Value& value, uint64_t& charged);
  void release(uint64_t& charged) { budget_.charge(charged, 0); }
  uint64_t take_bytes_written() { return written_.exchange(0); }

 private:
  void move_to_disk(detail::Mapping& mapping, size_t array_bytes);

  io::Budget budget_;
  std::string folder_;
  std::atomic<uint64_t> written_ = 0;
};

}  // namespace bsp::runtime
