#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "io/base/loop.h"

namespace bsp::io {

// Starts its threads as they are needed. Destroying it waits for the work that has begun.
class ThreadPool final : public Executor {
 public:
  // `post` takes each `done` callback, on one of the pool's threads.
  ThreadPool(std::function<void(Callback)> post, size_t max_threads)
      : post_(std::move(post)), max_threads_(max_threads) {}
  ThreadPool(Loop& loop, size_t max_threads)
      : ThreadPool(std::bind_front(&Loop::post, &loop), max_threads) {}

  void run(Callback work, Callback done) override;

 private:
  struct Item {
    Callback work;
    Callback done;
  };

  void serve(const std::stop_token& stop);

  std::function<void(Callback)> post_;
  size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable_any ready_;
  std::deque<Item> queue_;
  size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace bsp::io
