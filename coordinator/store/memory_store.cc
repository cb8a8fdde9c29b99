#include "coordinator/store/memory_store.h"

#include <algorithm>
#include <mutex>
#include <thread>

namespace bsp::coord::store {

static_assert(kMaxBytes / footprint(0, 0) + kMostKeysInCall < KeyTable::kMaxEntries);

inline void MemoryStore::SpinLock::lock() {
  while (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
    std::this_thread::yield();
}

// Holds the spin lock, and wakes the waiters afterwards.
class MemoryStore::Change {
 public:
  explicit Change(MemoryStore& store) : store_(store) {
    store.spin_lock_.lock();
    if (store.bytes_ <= kMaxBytes) [[likely]]
      return;
    store.spin_lock_.unlock();
    refuse_as_full();
  }
  ~Change() {
    const bool is_awaited = store_.waiters_ > 0;
    store_.spin_lock_.unlock();
    if (is_awaited) [[unlikely]]
      store_.changed_.notify_all();
  }

 private:
  MemoryStore& store_;
};

inline std::string& MemoryStore::find_or_add(std::string_view key, uint32_t hash) {
  if (std::string* held = table_.find(key, hash)) [[likely]]
    return *held;
  bytes_ += footprint(key.size(), 0);
  return table_.add(key);
}

inline void MemoryStore::overwrite(std::string& held, std::string_view value) {
  const size_t size = value.size();
  if (held.size() != size) [[unlikely]] {
    bytes_ += size - held.size();
    std::string(value).swap(held);
  } else if (size >= 8 && size <= 16) {
    char* const bytes = held.data();
    std::memcpy(bytes, value.data(), 8);
    std::memcpy(bytes + size - 8, value.data() + size - 8, 8);
  } else {
    std::ranges::copy(value, held.data());
  }
}

[[gnu::flatten]] void MemoryStore::set(std::string_view key, std::string_view value) {
  check_key(key);
  check_value(value.size());
  const uint32_t hash = KeyTable::hash_of(key);
  const Change change(*this);
  overwrite(find_or_add(key, hash), value);
}

void MemoryStore::set(Views keys, Views values) {
  check_pairs(keys, values);
  if (keys.empty()) return;
  const Change change(*this);
  for (size_t i = 0; i < keys.size(); ++i)
    overwrite(find_or_add(keys[i], KeyTable::hash_of(keys[i])), values[i]);
}

[[gnu::flatten]] int64_t MemoryStore::add(std::string_view key, int64_t amount) {
  check_key(key);
  const uint32_t hash = KeyTable::hash_of(key);
  const Change change(*this);
  std::string& held = find_or_add(key, hash);
  const size_t before = held.size();
  const int64_t total = add_to(key, held, amount);
  bytes_ += held.size() - before;
  return total;
}

void MemoryStore::append(std::string_view key, std::string_view more) {
  check_key(key);
  check_value(more.size());
  const Change change(*this);
  append_to(find_or_add(key, KeyTable::hash_of(key)), more);
  bytes_ += more.size();
}

[[gnu::flatten]] std::string MemoryStore::compare_set(std::string_view key,
                                                      std::string_view expected,
                                                      std::string_view desired) {
  check_key(key);
  check_value(std::max(expected.size(), desired.size()));
  const uint32_t hash = KeyTable::hash_of(key);
  const Change change(*this);
  std::string* held = table_.find(key, hash);
  if (is_expected(held, expected)) {
    overwrite(held != nullptr ? *held : find_or_add(key, hash), desired);
  } else {
    desired = held != nullptr ? *held : expected;
  }
  return std::string(desired);
}

bool MemoryStore::remove(std::string_view key) {
  check_key(key);
  const std::lock_guard lock(spin_lock_);
  const std::string* held = table_.find(key, KeyTable::hash_of(key));
  if (held == nullptr) return false;
  bytes_ -= footprint(key.size(), held->size());
  table_.remove(key);
  return true;
}

[[gnu::flatten]] std::string MemoryStore::look_up(std::string_view key, bool& is_there) {
  const uint32_t hash = KeyTable::hash_of(key);
  const std::lock_guard lock(spin_lock_);
  const std::string* held = table_.find(key, hash);
  is_there = held != nullptr;
  return is_there ? *held : std::string();
}

const std::string_view* MemoryStore::first_absent(Views keys, std::string* values) {
  for (const std::string_view& key : keys) {
    const std::string* held = table_.find(key, KeyTable::hash_of(key));
    if (held == nullptr) return &key;
    if (values != nullptr) *values++ = *held;
  }
  return nullptr;
}

const std::string_view* MemoryStore::get(Views keys, std::string* values, Duration timeout) {
  check_keys(keys);
  std::unique_lock lock(spin_lock_);
  const std::string_view* absent = first_absent(keys, values);
  if (absent == nullptr || timeout == Duration()) return absent;
  ++waiters_;
  changed_.wait_for(lock, timeout, [&] {
    absent = first_absent(keys, values);
    return absent == nullptr;
  });
  --waiters_;
  return absent;
}

size_t MemoryStore::count() {
  const std::lock_guard lock(spin_lock_);
  return table_.entries().size();
}

std::vector<std::string> MemoryStore::list(std::string_view prefix) {
  check_key(prefix);
  std::vector<std::string> keys;
  std::unique_lock lock(spin_lock_);
  for (const KeyTable::Entry& entry : table_.entries()) {
    if (entry.key.starts_with(prefix)) keys.push_back(entry.key);
  }
  lock.unlock();
  std::ranges::sort(keys);
  return keys;
}

}  // namespace bsp::coord::store
