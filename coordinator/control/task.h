// Coroutines for the control plane, so that "write, and if the reply is lost read back" reads in
// that order. They run on one loop, and are cancelled by being destroyed.
//
// g++ 12 destroys lambdas and aggregates twice when they are temporaries of a co_await expression:
// give those a name first.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "io/base/loop.h"

namespace bsp::coord {

template <class T>
struct TaskResult {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

// Starts when it is awaited.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskResult<T> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  friend class Fiber;
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

// Runs a task by itself, from now until it ends or this is destroyed.
class Fiber {
 public:
  // It must not destroy the fiber.
  using ErrorHandler = std::function<void(std::exception_ptr)>;

  Fiber(Task<> task, ErrorHandler on_error)
      : task_(supervise(std::move(task), std::move(on_error))) {
    task_.handle_.resume();
  }

 private:
  static Task<> supervise(Task<> task, ErrorHandler on_error);

  Task<> task_;
};

// Wakes one waiter, on a later turn of the loop. A notification that comes first is kept.
class Signal {
 public:
  explicit Signal(io::Loop& loop) : loop_(loop) {}
  Signal(const Signal&) = delete;

  void notify();
  // Safe to call after the signal is gone.
  io::Callback notifier() {
    return lifetime_.guard([this] { notify(); });
  }
  void reset() { notified_ = false; }

  Task<> wait();
  // False if the time ran out.
  Task<bool> wait_for(Duration limit);

 private:
  class Suspension;

  void wake();

  io::Loop& loop_;
  bool notified_ = false;
  std::coroutine_handle<> waiter_;
  io::Lifetime lifetime_;
};

Task<> sleep(io::Loop& loop, Duration delay);

// Awaits an operation that reports through a callback, on the same loop.
template <class T>
Task<T> await_callback(io::Loop& loop, std::function<void(std::function<void(T)>)> begin) {
  Signal done(loop);
  const auto result = std::make_shared<std::optional<T>>();
  begin([result, notify = done.notifier()](T value) {
    result->emplace(std::move(value));
    notify();
  });
  co_await done.wait();
  co_return std::move(**result);
}

// Runs blocking work on the pool. The work may outlive the task, so it must own what it uses.
Task<> offload(io::Loop& loop, io::Executor& pool, io::Callback work);

}  // namespace bsp::coord
