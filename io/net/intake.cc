#include "io/net/intake.h"

#include <algorithm>
#include <utility>

namespace bsp::io {

Intake::Buffer Intake::take(size_t size, const Callback& retry) {
  Buffer buffer;
  // The newest spare is the likeliest to be in the cache still.
  const auto fit = std::find_if(spare_.rbegin(), spare_.rend(),
                                [size](const Buffer& spare) { return spare.capacity >= size; });
  if (fit != spare_.rend()) {
    buffer = std::move(*fit);
    spare_.erase(std::next(fit).base());
  } else if (lent_ == 0 || lent_ + size <= budget_) {
    spare_.clear();
    buffer = {std::make_unique_for_overwrite<char[]>(size), size};
  } else {
    waiting_.push_back(retry);
  }
  lent_ += buffer.capacity;
  return buffer;
}

bool Intake::keep_mapped(uint64_t size) {
  if (mapped_ + size > budget_) return false;
  mapped_ += size;
  return true;
}

void Intake::give_back(Buffer buffer) {
  lent_ -= buffer.capacity;
  spare_.push_back(std::move(buffer));
  for (const Callback& retry : std::exchange(waiting_, {})) retry();
}

}  // namespace bsp::io
