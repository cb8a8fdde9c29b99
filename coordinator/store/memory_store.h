#pragma once

#include <atomic>
#include <condition_variable>
#include <string>
#include <vector>

#include "coordinator/store/key_table.h"
#include "coordinator/store/rules.h"

namespace bsp::coord::store {

// The store of a job that runs in one process. Any thread may call. It throws Error to refuse.
class MemoryStore {
 public:
  void set(std::string_view key, std::string_view value);
  void set(Views keys, Views values);
  int64_t add(std::string_view key, int64_t amount);
  void append(std::string_view key, std::string_view more);
  std::string compare_set(std::string_view key, std::string_view expected,
                          std::string_view desired);
  bool remove(std::string_view key);
  // It does not wait. An optional would cost a second copy.
  std::string look_up(std::string_view key, bool& is_there);
  // Waits for all the keys, and copies their values unless `values` is null. Returns null, or a key
  // that has not come in time.
  const std::string_view* get(Views keys, std::string* values, Duration timeout);
  size_t count();
  std::vector<std::string> list(std::string_view prefix);

 private:
  // A call holds it for nanoseconds, and a mutex would take as long again.
  class SpinLock {
   public:
    void lock();
    void unlock() { is_held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> is_held_ = false;
  };
  class Change;

  std::string& find_or_add(std::string_view key, uint32_t hash);
  void overwrite(std::string& held, std::string_view value);
  const std::string_view* first_absent(Views keys, std::string* values);

  SpinLock spin_lock_;
  KeyTable table_;
  size_t bytes_ = 0;
  size_t waiters_ = 0;
  std::condition_variable_any changed_;
};

}  // namespace bsp::coord::store
