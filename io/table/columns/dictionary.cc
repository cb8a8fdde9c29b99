#include "io/table/columns/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstring>

namespace bsp::io {
namespace {

constexpr size_t kShort = Dictionary::kPadding;

using Half = uint64_t __attribute__((vector_size(kShort / 2)));

constexpr auto kOnesThenZeros = [] {
  std::array<char, 2 * kShort> bytes{};
  std::fill_n(bytes.begin(), kShort, '\xff');
  return bytes;
}();

// Half of a short text, filled up with zeros. So no branch depends on its length.
Half half_of(const char* text, size_t size, size_t half) {
  Half bytes;
  Half mask;
  std::memcpy(&bytes, text + half * sizeof(Half), sizeof(Half));
  std::memcpy(&mask, &kOnesThenZeros[kShort - size + half * sizeof(Half)], sizeof(Half));
  return bytes & mask;
}

// For a short text.
[[gnu::always_inline]] inline bool is_same(const char* kept, size_t kept_size,
                                           std::string_view text) {
  const size_t size = text.size();
  const char* given = text.data();
  const Half differs = (half_of(kept, size, 0) ^ half_of(given, size, 0)) |
                       (half_of(kept, size, 1) ^ half_of(given, size, 1));
  return (differs[0] | differs[1] | (kept_size ^ size)) == 0;
}

uint64_t mix(uint64_t first, uint64_t second) {
  const __uint128_t product = __uint128_t{first} * second;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

[[gnu::noinline]] uint64_t hash_long(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

}  // namespace

[[gnu::always_inline]] inline size_t Dictionary::home_of(std::string_view text) const {
  if (text.size() > kShort) return hash_long(text) >> shift_;
  const Half front = half_of(text.data(), text.size(), 0);
  const Half back = half_of(text.data(), text.size(), 1);
  const uint64_t hash = mix(front[0] ^ 0xa0761d6478bd642f, front[1] ^ 0xe7037ed1a0b428db) +
                        mix(back[0] ^ 0x8ebc6af09c88c6e3, back[1] ^ 0x589965cc75374cc3);
  return hash >> shift_;
}

[[gnu::always_inline]] inline size_t Dictionary::place_of(std::string_view text,
                                                          size_t home) const {
  const size_t size = text.size();
  for (size_t at = home;; at = (at + 1) & (slots_.size() - 1)) {
    const Slot slot = slots_[at];
    if (slot.number_plus_one == 0) return at;
    if (size > kShort) {
      if (slot.size > kShort && (*this)[slot.number_plus_one - 1] == text) return at;
      continue;
    }
    if (is_same(&bytes_[slot.start], slot.size, text)) return at;
  }
}

void Dictionary::put(size_t place, uint32_t number) {
  const auto size = static_cast<uint8_t>(std::min((*this)[number].size(), kShort + 1));
  slots_[place] = {starts_[number], (number + 1) & 0xffffff, size};
}

void Dictionary::rebuild(size_t count) {
  slots_.assign(std::bit_ceil(2 * count), {});
  shift_ = 64 - std::countr_zero(slots_.size());
  for (uint32_t number = 0; number < size(); ++number) {
    size_t at = home_of((*this)[number]);
    while (slots_[at].number_plus_one != 0) at = (at + 1) & (slots_.size() - 1);
    put(at, number);
  }
}

uint32_t Dictionary::intern(std::string_view text) {
  if (2 * size() >= slots_.size()) rebuild(size() + 1);
  // The copy has the padding that the search needs, and stays if the text is new.
  const size_t end = text_bytes() + text.size();
  if (bytes_.size() < end + kShort) bytes_.resize(end + end / 2 + kShort);
  std::ranges::copy(text, &bytes_[text_bytes()]);
  const std::string_view copy(&bytes_[text_bytes()], text.size());
  const size_t place = place_of(copy, home_of(copy));
  if (slots_[place].number_plus_one == 0) {
    starts_.push_back(end);
    put(place, size() - 1);
  }
  return slots_[place].number_plus_one - 1;
}

// A search misses the cache twice. In three passes, all the searches wait at the same time.
void Dictionary::find(std::span<const std::string_view> texts, uint32_t* numbers) const {
  std::array<uint32_t, kGroup> homes;
  std::array<Slot, kGroup> slots;
  for (size_t at = 0; at < texts.size(); ++at) {
    homes[at] = home_of(texts[at]);
    __builtin_prefetch(&slots_[homes[at]]);
  }
  for (size_t at = 0; at < texts.size(); ++at) {
    slots[at] = slots_[homes[at]];
    __builtin_prefetch(&bytes_[slots[at].start]);
    __builtin_prefetch(&bytes_[slots[at].start + kShort - 1]);
  }
  // Most texts are in the first slot that their hash gives.
  for_each_match(
      texts.size(),
      [&](size_t at) {
        numbers[at] = slots[at].number_plus_one - 1;
        return texts[at].size() > kShort ||
               !is_same(&bytes_[slots[at].start], slots[at].size, texts[at]);
      },
      [&](size_t at) { numbers[at] = slots_[place_of(texts[at], homes[at])].number_plus_one - 1; });
}

size_t Dictionary::bytes_held() const {
  return bytes_.size() + starts_.size() * sizeof(uint32_t) + slots_.size() * sizeof(Slot);
}

}  // namespace bsp::io
