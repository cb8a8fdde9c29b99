#include "io/net/receive_buffers.h"

#include <algorithm>
#include <utility>

namespace bsp::io {

ReceiveBuffers::Buffer ReceiveBuffers::take(size_t size, const Callback& retry) {
  Buffer buffer;
  // The newest spare is the likeliest to be in the cache still.
  const auto fit = std::find_if(spare_.rbegin(), spare_.rend(),
                                [size](const Buffer& spare) { return spare.capacity >= size; });
  if (fit != spare_.rend()) {
    buffer = std::move(*fit);
    spare_.erase(std::next(fit).base());
  } else if (in_use_ == 0 || in_use_ + size <= budget_) {
    spare_.clear();
    buffer = {std::make_unique_for_overwrite<char[]>(size), size};
  } else {
    waiting_.push_back(retry);
  }
  in_use_ += buffer.capacity;
  return buffer;
}

bool ReceiveBuffers::keep_mapped(uint64_t size) {
  if (mapped_ + size > budget_) return false;
  mapped_ += size;
  return true;
}

void ReceiveBuffers::give_back(Buffer buffer) {
  in_use_ -= buffer.capacity;
  spare_.push_back(std::move(buffer));
  for (const Callback& retry : std::exchange(waiting_, {})) retry();
}

}  // namespace bsp::io
