#include "io/input/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace bsp::io {

void Dictionary::grow() {
  const size_t count = std::max<size_t>(16, 2 * slots_.size());
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.number_plus_one == 0) continue;
    size_t at = slot.hash & (count - 1);
    while (slots_[at].number_plus_one != 0) at = (at + 1) & (count - 1);
    slots_[at] = slot;
  }
}

uint32_t Dictionary::intern(std::string_view text) {
  if (2 * size() >= slots_.size()) grow();
  const auto hash = static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()));
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at].number_plus_one != 0; at = (at + 1) & mask) {
    const uint32_t number = slots_[at].number_plus_one - 1;
    if (slots_[at].hash == hash && (*this)[number] == text) return number;
  }
  bytes_ += text;
  starts_.push_back(bytes_.size());
  slots_[at] = {hash, static_cast<uint32_t>(size())};
  return size() - 1;
}

}  // namespace bsp::io
