// Time and threads as the coordinator sees them. The simulator implements these too.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace bsp {

using Duration = std::chrono::microseconds;
using Time = Duration;  // Since an arbitrary start, and monotonic.
using namespace std::chrono_literals;

inline double to_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace bsp

namespace bsp::io {

using Callback = std::function<void()>;

// May be destroyed at any time on its loop, also from its own callback.
class Timer {
 public:
  virtual ~Timer() = default;
  // Replaces an earlier start.
  virtual void start(Duration delay) = 0;
};

// One thread's events.
class Loop {
 public:
  virtual ~Loop() = default;
  virtual Time now() = 0;
  // From any thread. Callbacks run in the order posted.
  virtual void post(Callback callback) = 0;
  virtual std::unique_ptr<Timer> timer(Callback callback) = 0;
};

// Threads for work that would hold up a loop.
class Executor {
 public:
  virtual ~Executor() = default;
  // Runs `work` on one of the threads, then `done` on the pool's loop.
  virtual void run(Callback work, Callback done) = 0;
};

// Makes callbacks that do nothing once their owner is gone. They must run on the owner's loop.
class Lifetime {
 public:
  template <class Function>
  auto guard(Function function) const {
    return [alive = std::weak_ptr(token_),
            function = std::move(function)](auto&&... arguments) mutable {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

// Lets another thread call `function` on its owner's loop.
template <class Function>
auto relay(Loop& loop, const Lifetime& owner, Function function) {
  return [&loop, guarded = owner.guard(std::move(function))](auto... arguments) {
    loop.post([call = guarded, ... arguments = std::move(arguments)]() mutable {
      call(std::move(arguments)...);
    });
  };
}

}  // namespace bsp::io
