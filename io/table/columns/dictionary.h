// Numbers the distinct texts of one column in the order in which they come.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace bsp::io {

// For fewer than 2^24 texts.
class Dictionary {
 public:
  static constexpr uint32_t kAbsent = ~uint32_t{0};
  static constexpr size_t kPadding = 32;
  static constexpr size_t kGroup = 256;

  // This is much faster than interning the texts one by one.
  template <typename Texts>
  static Dictionary of_distinct(const Texts& texts) {
    Dictionary all;
    for (const std::string_view text : texts) all.starts_.push_back(all.text_bytes() + text.size());
    all.bytes_.resize(all.text_bytes() + kPadding);
    char* out = all.bytes_.data();
    for (const std::string_view text : texts) out += text.copy(out, text.size());
    all.rebuild(all.size() + 1);
    return all;
  }

  // The text's number, which is the former size() if the text is new.
  uint32_t intern(std::string_view text);
  // The number of each of at most kGroup texts, or kAbsent. Several times as fast as intern(), but
  // it loads kPadding bytes from the start of a text, however short that is.
  void find(std::span<const std::string_view> texts, uint32_t* numbers) const;

  std::string_view operator[](size_t number) const {
    return {bytes_.data() + starts_[number], starts_[number + 1] - starts_[number]};
  }
  size_t size() const { return starts_.size() - 1; }
  size_t text_bytes() const { return starts_.back(); }
  size_t bytes_held() const;

 private:
  struct Slot {
    uint32_t start;
    uint32_t number_plus_one : 24;
    uint32_t size : 8;  // kPadding + 1 for any longer text.
  };

  size_t home_of(std::string_view text) const;
  // The index of the text's slot, or of the empty slot that it would get.
  size_t place_of(std::string_view text, size_t home) const;
  // With room for this many texts.
  void rebuild(size_t count);
  void put(size_t place, uint32_t number);

  std::vector<char> bytes_ = std::vector<char>(kPadding);  // The texts, and at least kPadding more.
  std::vector<uint32_t> starts_ = {0};
  std::vector<Slot> slots_ = std::vector<Slot>(4);  // Open addressing; at most half full.
  int shift_ = 62;                                  // Turns a hash into the index of a slot.
};

// Calls handle(i), in order, for each i below `count` that matches(i). The tests run ahead
// without a branch, which would be mispredicted, and so overlap their cache misses.
template <typename Test, typename Handle>
void for_each_match(size_t count, Test matches, Handle handle) {
  for (size_t first = 0; first < count; first += 64) {
    uint64_t found = 0;
    for (size_t at = std::min(count, first + 64); at-- > first;) found = 2 * found + matches(at);
    for (; found != 0; found &= found - 1) handle(first + std::countr_zero(found));
  }
}

}  // namespace bsp::io
