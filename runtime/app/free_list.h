#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace bsp::runtime {

// Keeps objects between uses, so that a step finds its buffers already made. Any thread may call.
template <class T>
class FreeList {
 public:
  template <class Make>
  std::unique_ptr<T> take(Make make) {
    {
      const std::lock_guard lock(mutex_);
      if (!items_.empty()) {
        auto item = std::move(items_.back());
        items_.pop_back();
        return item;
      }
    }
    return make();
  }

  void put(std::unique_ptr<T> item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> items_;
};

}  // namespace bsp::runtime
