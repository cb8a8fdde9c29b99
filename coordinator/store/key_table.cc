#include "coordinator/store/key_table.h"

#include <utility>

namespace bsp::coord::store {

void KeyTable::index(uint32_t number) {
  const std::string& key = entries_[number].key;
  const uint32_t hash = hash_of(key);
  slots_[place_of(key, hash)] = (hash & ~kMaxEntries) | (number + 1);
}

std::string& KeyTable::add(std::string_view key) {
  if (4 * entries_.size() > mask_) {
    slots_.assign(2 * slots_.size(), 0);
    mask_ = slots_.size() - 1;
    for (uint32_t number = 0; number < entries_.size(); ++number) index(number);
  }
  entries_.push_back({std::string(key), {}});
  index(entries_.size() - 1);
  return entries_.back().value;
}

void KeyTable::remove(std::string_view key) {
  size_t gap = place_of(key, hash_of(key));
  const uint32_t number = (slots_[gap] & kMaxEntries) - 1;
  // Those that were pushed past the gap move into it.
  for (size_t at = (gap + 1) & mask_; slots_[at] != 0; at = (at + 1) & mask_) {
    if (((at - hash_of(entry_in(slots_[at]).key)) & mask_) >= ((at - gap) & mask_))
      slots_[std::exchange(gap, at)] = slots_[at];
  }
  slots_[gap] = 0;
  if (number + 1 < entries_.size()) {
    const std::string& last = entries_.back().key;
    uint32_t& slot = slots_[place_of(last, hash_of(last))];
    slot = (slot & ~kMaxEntries) | (number + 1);
    std::swap(entries_[number], entries_.back());
  }
  entries_.pop_back();
}

}  // namespace bsp::coord::store
