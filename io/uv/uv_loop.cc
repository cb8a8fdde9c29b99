#include "io/uv/uv_loop.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "io/base/error.h"

namespace bsp::io {
namespace {

// How long timers and sockets may wait while shared-memory rings keep the loop busy.
constexpr Duration kMaxPollInterval = 500us;

// Counted in turns, which take about a microsecond of this thread each however crowded the core is.
constexpr int kSpins = 100;
constexpr Duration kTimeSlice = 1500us;
constexpr Duration kMaxSpinBackoff = 200ms;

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
  throw Error(Status::kUnavailable, "cannot {}: {}", action, uv_strerror(result));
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
    has_posts_.store(true, std::memory_order_relaxed);
  }
  uv_async_send(&wake_);
}

std::unique_ptr<Timer> UvLoop::timer(Callback callback) {
  return std::make_unique<UvTimer>(&loop_, std::move(callback));
}

void UvLoop::add(PolledSource& source) {
  if (spins()) polled_sources_.push_back(&source);
}

void UvLoop::run() {
  while (!stopping_) {
    if (std::exchange(has_traffic_, false) && spins() && now() >= no_spin_until_) spin();
    for (PolledSource* source : polled_sources_) source->set_awake(false);
    if (!poll_sources() && !stopping_) uv_run(&loop_, UV_RUN_ONCE);
  }
  stopping_ = false;
}

void UvLoop::spin() {
  for (PolledSource* source : polled_sources_) source->set_awake(true);
  Time time = now();
  Time next_look = time + kMaxPollInterval;
  for (int turn = 0; turn < kSpins && !stopping_;
       turn = std::exchange(has_traffic_, false) ? 0 : turn + 1) {
    // On a shared core, the peer that we wait for may be the one that needs it.
    const Time before = now();
    sched_yield();
    time = now();
    // If another process is busy on this core, sleeping is faster, since a wake-up preempts it.
    if (time - before > kTimeSlice) {
      spin_backoff_ = before - no_spin_until_ < 4 * kTimeSlice
                          ? std::clamp(2 * spin_backoff_, kTimeSlice, kMaxSpinBackoff)
                          : Duration();
      no_spin_until_ = time + spin_backoff_;
      return;
    }
    poll_sources();
    if (time >= next_look || has_posts_.load(std::memory_order_relaxed) ||
        std::ranges::any_of(polled_sources_, &PolledSource::awaits_socket)) {
      uv_run(&loop_, UV_RUN_NOWAIT);
      next_look = time + kMaxPollInterval;
    }
  }
}

bool UvLoop::poll_sources() {
  bool any = false;
  // They come and go only within uv_run.
  for (PolledSource* source : polled_sources_) any |= source->poll();
  return any;
}

void UvLoop::stop() {
  post([this] { stopping_ = true; });
}

void UvLoop::run_posted() {
  {
    const std::lock_guard lock(mutex_);
    running_.swap(posted_);
    has_posts_.store(false, std::memory_order_relaxed);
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
