#pragma once

#include <deque>
#include <exception>
#include <vector>

#include "coordinator/control/znodes.h"

namespace bsp::coord {

class Deposed : public std::exception {};

// The only way in which a leader writes to ZooKeeper.
//
// Every write is a multi that checks the version of `leader`, so it fails once there is a
// successor. It also sets `pulse`, at a known version, to a sequence number. So a write lands at
// most once however often it is sent, and reading `pulse` tells whether it has.
class Fence {
 public:
  Fence(Znodes& znodes, int32_t epoch) : znodes_(znodes), epoch_(epoch) {}

  // Before the first write. All of these throw Deposed.
  Task<> acquire();
  // Writes take waiting writers.
  Task<> write(std::vector<Op> changes);

  int32_t epoch() const { return epoch_; }
  // It was never raised, or a write has thrown. Nothing more can be written.
  bool is_broken() const { return broken_; }

 private:
  Task<uint64_t> read_sequence();
  Task<> write_once(std::vector<Op> changes);

  Znodes& znodes_;
  const int32_t epoch_;
  int32_t pulse_version_ = 0;
  uint64_t sequence_ = 0;
  bool broken_ = true;
  std::deque<io::Callback> waiting_writers_;
};

}  // namespace bsp::coord
