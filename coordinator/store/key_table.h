// The hash table of a store in memory. All that a call needs is inline: it takes nanoseconds.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace bsp::coord::store {

inline uint64_t word_at(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Keys and values are mostly a word or two, for which a call of memcmp costs more than the work.
inline bool is_same(std::string_view held, std::string_view other) {
  const size_t size = other.size();
  if (held.size() != size) return false;
  if (size < 8 || size > 32) return held == other;
  const auto difference = [&](size_t at) { return word_at(&held[at]) ^ word_at(&other[at]); };
  const uint64_t ends = difference(0) | difference(size - 8);
  return (size <= 16 ? ends : ends | difference(8) | difference(size - 16)) == 0;
}

// The entries lie side by side, and an index of four bytes for each, which stays in the cache,
// leads to them.
class KeyTable {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };
  // A slot has an entry's number, from 1, below some bits of its hash.
  static constexpr uint32_t kMaxEntries = (1 << 19) - 1;

  static uint32_t hash_of(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }

  std::string* find(std::string_view key, uint32_t hash) {
    const uint32_t slot = slots_[place_of(key, hash)];
    return slot != 0 ? &entry_in(slot).value : nullptr;
  }
  // The key must be absent. Its value is then empty.
  std::string& add(std::string_view key);
  // The key must be there.
  void remove(std::string_view key);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  Entry& entry_in(uint32_t slot) { return entries_[(slot & kMaxEntries) - 1]; }
  // Of the key's slot, or of the empty one where it would go.
  size_t place_of(std::string_view key, uint32_t hash) {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const uint32_t slot = slots_[at];
      if (slot == 0 || ((slot ^ hash) <= kMaxEntries && is_same(entry_in(slot).key, key)))
        return at;
    }
  }
  void index(uint32_t number);

  size_t mask_ = 15;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(mask_ + 1);  // At most a quarter full.
  std::vector<Entry> entries_;
};

}  // namespace bsp::coord::store
