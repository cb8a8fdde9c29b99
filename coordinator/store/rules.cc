#include "coordinator/store/rules.h"

#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "io/base/error.h"

namespace bsp::coord::store {
namespace {

size_t total_size(Views all) {
  size_t size = 0;
  for (const std::string_view each : all) size += each.size();
  return size;
}

[[noreturn]] void refuse_to_add(std::string_view key, const char* why) {
  refuse("cannot add to {:?}: {}", key, why);
}

int64_t number_in(std::string_view key, const std::string& value) {
  int64_t number = 0;
  if (value.empty() || std::from_chars(&value.front(), &value.back() + 1, number).ec == std::errc())
    return number;
  // As in c10d, blanks or a plus sign may come before it, and anything after.
  char* end = nullptr;
  errno = 0;
  number = std::strtoll(value.c_str(), &end, 10);
  if (end == value.c_str() || errno != 0) refuse_to_add(key, "it holds no 64-bit integer");
  return number;
}

}  // namespace

void check_size(std::string_view what, size_t size, size_t most) {
  if (size <= most) return;
  refuse("the store takes at most {} {}, and not {}", most, what, size);
}

void refuse_as_full() {
  refuse("the store is full, as it holds over {} MiB; delete keys to make room", kMaxBytes >> 20);
}

void check_keys(Views keys) {
  for (const std::string_view key : keys) check_key(key);
  if (keys.size() == 1) return;
  check_size("keys in one call", keys.size(), kMostKeysInCall);
  check_size("bytes of keys in one call", total_size(keys), kMaxKeyBytesInCall);
}

void check_pairs(Views keys, Views values) {
  if (keys.size() != values.size()) {
    refuse("cannot set {} keys to {} values", keys.size(), values.size());
  }
  check_keys(keys);
  for (const std::string_view value : values) check_value(value.size());
  check_size("bytes of values in one call", total_size(values), kLargestValue);
}

int64_t add_to(std::string_view key, std::string& value, int64_t amount) {
  int64_t total = 0;
  if (__builtin_add_overflow(number_in(key, value), amount, &total))
    refuse_to_add(key, "the total would not fit in 64 bits");
  const fmt::format_int text(total);
  if (value.size() != text.size()) value.resize(text.size());
  std::copy_n(text.data(), text.size(), value.data());
  return total;
}

std::string describe_absence(std::string_view key, Duration waited) {
  if (waited == Duration()) return fmt::format("the store has no key {:?}", key);
  return fmt::format("the key {:?} has not come into the store in {} s", key, to_seconds(waited));
}

}  // namespace bsp::coord::store
