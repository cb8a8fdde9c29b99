#pragma once

#include <memory>
#include <optional>

#include "io/base/loop.h"

namespace bsp::coord {

// A timer that only ever moves earlier, so that a step that asks for it again costs nothing.
class Alarm {
 public:
  Alarm(io::Loop& loop, const io::Callback& ring)
      : loop_(loop), timer_(loop.timer([this, ring] {
          due_.reset();
          ring();
        })) {}

  void ring_by(Time time) {
    if (due_ && *due_ <= time) return;
    due_ = time;
    timer_->start(time - loop_.now());
  }

 private:
  io::Loop& loop_;
  std::unique_ptr<io::Timer> timer_;
  std::optional<Time> due_;
};

}  // namespace bsp::coord
