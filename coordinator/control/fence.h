#pragma once

#include <deque>
#include <exception>
#include <vector>

#include "coordinator/control/znodes.h"
#include "coordinator/protocol/ids.h"

namespace bsp::coord {

class Deposed : public std::exception {};

// How a leader writes its commits, its status and the outcome to ZooKeeper.
//
// Every write is a multi that checks the version of `leader`, so it fails once there is a
// successor. It also sets `pulse`, at a known version, to a sequence number. So a write lands at
// most once however often it is sent, and reading `pulse` tells whether it has.
class Fence {
 public:
  Fence(Znodes& znodes, Epoch epoch) : znodes_(znodes), epoch_(epoch) {}

  // Must be called before the first write. Both throw Deposed once there is a successor.
  Task<> acquire();
  // Concurrent writes are made one after another.
  Task<> write(std::vector<Op> changes);

  Epoch epoch() const { return epoch_; }
  // True before acquire(), and after a write has thrown. Nothing can be written then.
  bool is_broken() const { return broken_; }

 private:
  Task<uint64_t> read_sequence();
  Task<> write_once(std::vector<Op> changes);

  Znodes& znodes_;
  const Epoch epoch_;
  int32_t pulse_version_ = 0;
  uint64_t sequence_ = 0;
  bool broken_ = true;
  std::deque<io::Callback> waiting_writers_;
};

}  // namespace bsp::coord
