#include "io/net/uv_loop.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>

#include "io/error.h"

namespace bsp::io {
namespace {

class UvTimer final : public Timer {
 public:
  UvTimer(uv_loop_t* loop, Callback callback)
      : callback_(std::make_shared<Callback>(std::move(callback))) {
    uv_timer_init(loop, handle_.get());
  }

  void start(Duration delay) override {
    // libuv counts whole milliseconds from a time that it has cached, and rounded down.
    uv_update_time(handle_.get()->loop);
    const auto whole = std::chrono::ceil<std::chrono::milliseconds>(std::max(delay, Duration()));
    uv_timer_start(handle_.get(), fire, whole.count() + 1, 0);
  }

 private:
  static void fire(uv_timer_t* handle) {
    const auto outlives_timer = static_cast<UvTimer*>(handle->data)->callback_;
    (*outlives_timer)();
  }

  UvHandle<uv_timer_t> handle_{this};
  std::shared_ptr<Callback> callback_;
};

}  // namespace

void check_uv(int result, const char* action) {
  if (result >= 0) return;
  throw Error(Status::kSurroundings, fmt::format("cannot {}: {}", action, uv_strerror(result)));
}

UvLoop::UvLoop() {
  check_uv(uv_loop_init(&loop_), "make an event loop");
  wake_.data = this;
  uv_async_init(&loop_, &wake_,
                [](uv_async_t* handle) { static_cast<UvLoop*>(handle->data)->run_posted(); });
}

UvLoop::~UvLoop() {
  posted_.clear();
  uv_close(reinterpret_cast<uv_handle_t*>(&wake_), nullptr);
  uv_run(&loop_, UV_RUN_NOWAIT);
  uv_loop_close(&loop_);
}

Time UvLoop::now() {
  return std::chrono::duration_cast<Time>(std::chrono::steady_clock::now().time_since_epoch());
}

void UvLoop::post(Callback callback) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(std::move(callback));
  }
  uv_async_send(&wake_);
}

std::unique_ptr<Timer> UvLoop::timer(Callback callback) {
  return std::make_unique<UvTimer>(&loop_, std::move(callback));
}

void UvLoop::run() {
  while (!stopping_) {
    const bool spinning = now() < spin_until_;
    // On a shared core, the peer that we wait for may be the one that needs it.
    if (spinning) sched_yield();
    uv_run(&loop_, spinning ? UV_RUN_NOWAIT : UV_RUN_ONCE);
  }
  stopping_ = false;
}

void UvLoop::stop() {
  post([this] { stopping_ = true; });
}

void UvLoop::run_posted() {
  {
    const std::lock_guard lock(mutex_);
    running_.swap(posted_);
  }
  for (const Callback& callback : running_) callback();
  running_.clear();
}

SignalWatch::SignalWatch(UvLoop& loop, int signal, Callback callback)
    : callback_(std::move(callback)) {
  uv_signal_init(loop.uv(), handle_.get());
  uv_signal_start(
      handle_.get(),
      [](uv_signal_t* handle, int) { static_cast<SignalWatch*>(handle->data)->callback_(); },
      signal);
}

}  // namespace bsp::io
