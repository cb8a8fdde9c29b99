#pragma once

#include <map>
#include <optional>

#include "coordinator/protocol/barrier_actions.h"

namespace bsp::coord {

// Opens a round on many hosts with few sends: the leader tells the square root of them, and each
// of those tells its group.
//
// It is only ever a head start. A worker that has not been heard from gets the same OPEN directly
// before it is told anything else, or when the round turns out slow; it ignores whichever is
// second.
class FanOut {
 public:
  explicit FanOut(BarrierActions& actions) : actions_(actions) {}

  void open(const proto::Round& round, const io::Payload& broadcast);
  // False if this worker is to be told directly. Otherwise send() must follow.
  bool enlist(WorkerId id, const proto::Address& address, const PartitionSet& partitions);
  void send();

  // It has the OPEN, or needs it no more.
  void forget(WorkerId id) { unconfirmed_.erase(id); }
  void confirm(WorkerId id);
  void confirm_all();
  void on_wake();

 private:
  BarrierActions& actions_;
  proto::Round round_;
  io::Payload broadcast_;
  std::map<WorkerId, proto::Delivery> unconfirmed_;
  Time confirm_at_{};
  Time direct_until_{};
};

}  // namespace bsp::coord
