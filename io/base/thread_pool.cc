#include "io/base/thread_pool.h"

#include <algorithm>

#include "io/base/signal_stack.h"

namespace bsp::io {

void ThreadPool::run(Callback work, Callback done) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back({std::move(work), std::move(done)});
    if (threads_.size() < std::min(++unfinished_, max_threads_)) {
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    }
  }
  ready_.notify_one();
}

void ThreadPool::serve(const std::stop_token& stop) {
  const SignalStack signal_stack;
  std::unique_lock lock(mutex_);
  while (ready_.wait(lock, stop, [this] { return !queue_.empty(); })) {
    Item item = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    item.work();
    item.work = nullptr;
    lock.lock();
    --unfinished_;
    lock.unlock();
    post_(std::move(item.done));
    lock.lock();
  }
}

}  // namespace bsp::io
