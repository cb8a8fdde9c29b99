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
  ThreadPool(Loop& loop, size_t most_threads) : loop_(loop), most_threads_(most_threads) {}

  void run(Callback work, Callback done) override;

 private:
  struct Item {
    Callback work;
    Callback done;
  };

  void serve(const std::stop_token& stop);

  Loop& loop_;
  size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any ready_;
  std::deque<Item> queue_;
  size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace bsp::io
