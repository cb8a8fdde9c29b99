// What the store's calls mean, for both back ends. Each function throws Error to refuse.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/base/loop.h"

namespace bsp::coord::store {

// ZooKeeper keeps its last 500 transactions in its heap, so each must be small.
inline constexpr size_t kLongestKey = 512;
inline constexpr size_t kLargestValue = size_t{64} << 10;
inline constexpr size_t kMostKeysInCall = 256;
inline constexpr size_t kMaxKeyBytesInCall = size_t{16} << 10;
// A store that holds more takes no change but a deletion. The embedded ZooKeeper has four times
// that.
inline constexpr size_t kMaxBytes = size_t{64} << 20;

// What a key counts against that limit. A znode has its name twice, in hexadecimal.
constexpr size_t footprint(size_t key, size_t value) { return 256 + 4 * key + value; }
[[noreturn]] void refuse_as_full();

using Views = std::span<const std::string_view>;

void check_size(std::string_view what, size_t size, size_t most);
void check_keys(Views keys);
// Checks the arguments of a set.
void check_pairs(Views keys, Views values);

inline void check_key(std::string_view key) {
  if (key.size() > kLongestKey) check_size("bytes in a key", key.size(), kLongestKey);
}
inline void check_value(size_t size) {
  if (size > kLargestValue) check_size("bytes in a value", size, kLargestValue);
}

// Returns the total. An absent key counts as an empty value, and that as 0.
int64_t add_to(std::string_view key, std::string& value, int64_t amount);

inline void append_to(std::string& value, std::string_view more) {
  check_value(value.size() + more.size());
  value += more;
}

// Whether a compare-and-set succeeds. `held` is null for an absent key.
inline bool is_expected(const std::string* held, std::string_view expected) {
  return held != nullptr ? *held == expected : expected.empty();
}

std::string describe_absence(std::string_view key, Duration waited);

}  // namespace bsp::coord::store
