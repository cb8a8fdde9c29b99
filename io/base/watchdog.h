#pragma once

#include <memory>
#include <optional>

#include "io/base/loop.h"

namespace bsp::io {

// Calls back once after `limit` without a feed(). Time during which this process did not run
// itself is not counted, so a machine that was overloaded or suspended does not blame its peers.
class Watchdog {
 public:
  Watchdog(Loop& loop, Duration limit, Callback on_timeout);

  void feed() { fed_ = loop_.now(); }
  Duration silence() const { return loop_.now() - fed_; }

 private:
  void arm();
  void check();

  Loop& loop_;
  Duration limit_;
  Callback on_timeout_;
  std::unique_ptr<Timer> timer_;
  Time fed_;
  Time due_{};
};

// A timer that can only be moved earlier, so that to ask for the same time again costs nothing.
class Alarm {
 public:
  Alarm(io::Loop& loop, const io::Callback& on_time)
      : loop_(loop), timer_(loop.timer([this, on_time] {
          due_.reset();
          on_time();
        })) {}

  void fire_by(Time time) {
    if (due_ && *due_ <= time) return;
    due_ = time;
    timer_->start(time - loop_.now());
  }

 private:
  io::Loop& loop_;
  std::unique_ptr<io::Timer> timer_;
  std::optional<Time> due_;
};

}  // namespace bsp::io
