#pragma once

#include <memory>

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

}  // namespace bsp::io
