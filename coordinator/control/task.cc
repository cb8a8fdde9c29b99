#include "coordinator/control/task.h"

namespace bsp::coord {

Task<> Fiber::supervise(Task<> task, ErrorHandler on_error) {
  try {
    co_await task;
  } catch (...) {
    on_error(std::current_exception());
  }
}

class Signal::Suspension : public std::suspend_always {
 public:
  explicit Suspension(Signal& signal) : signal_(signal) {}
  // Also when the waiting task is cancelled.
  ~Suspension() { signal_.waiter_ = nullptr; }
  void await_suspend(std::coroutine_handle<> waiter) { signal_.waiter_ = waiter; }

 private:
  Signal& signal_;
};

void Signal::notify() {
  if (std::exchange(notified_, true) || !waiter_) return;
  loop_.post(lifetime_.guard([this] {
    if (notified_) wake();
  }));
}

void Signal::wake() {
  if (waiter_) waiter_.resume();
}

Task<> Signal::wait() {
  if (!notified_) {
    Suspension suspension(*this);
    co_await suspension;
  }
  notified_ = false;
}

Task<bool> Signal::wait_for(Duration limit) {
  if (!notified_) {
    const auto timer = loop_.timer([this] { wake(); });
    timer->start(limit);
    Suspension suspension(*this);
    co_await suspension;
  }
  co_return std::exchange(notified_, false);
}

Task<> sleep(io::Loop& loop, Duration delay) {
  Signal never(loop);
  co_await never.wait_for(delay);
}

Task<> offload(io::Loop& loop, io::Executor& pool, io::Callback work) {
  Signal done(loop);
  const auto error = std::make_shared<std::exception_ptr>();
  pool.run(
      [error, work = std::move(work)] {
        try {
          work();
        } catch (...) {
          *error = std::current_exception();
        }
      },
      done.notifier());
  co_await done.wait();
  if (*error) std::rethrow_exception(*error);
}

}  // namespace bsp::coord
