#include "io/base/watchdog.h"

#include <algorithm>

namespace bsp::io {
namespace {

// A pause is noticed only when it delays a timer, so the wait is cut into slices.
constexpr int kSlices = 4;
constexpr Duration kTimerSlack = 10ms;

}  // namespace

Watchdog::Watchdog(Loop& loop, Duration limit, Callback on_timeout)
    : loop_(loop),
      limit_(limit),
      on_timeout_(std::move(on_timeout)),
      timer_(loop.timer([this] { check(); })),
      fed_(loop.now()) {
  arm();
}

void Watchdog::arm() {
  const Duration delay = std::min(limit_ / kSlices, limit_ - silence());
  due_ = loop_.now() + delay;
  timer_->start(delay);
}

void Watchdog::check() {
  const Time now = loop_.now();
  // Whatever paused us may have paused the peer, for up to a slice longer than we can tell.
  if (now - due_ > std::max(limit_ / (4 * kSlices), kTimerSlack)) {
    fed_ = std::min(now, fed_ + (now - due_) + limit_ / kSlices);
  }
  if (silence() < limit_) return arm();
  // The callback may destroy this watchdog.
  const Callback on_timeout = std::move(on_timeout_);
  on_timeout();
}

}  // namespace bsp::io
