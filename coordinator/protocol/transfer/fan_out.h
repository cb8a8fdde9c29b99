#pragma once

#include <map>
#include <optional>

#include "coordinator/protocol/barrier_actions.h"

namespace bsp::coord {

// Opens a round on many hosts with few sends: the leader tells the square root of them, and each
// of those tells its group. Their answers come back the same way; see FanIn.
//
// It is only ever a head start. A worker that has not been heard from gets the same OPEN directly
// before it is told anything else, or when the round turns out slow; it ignores whichever is
// second, and answers directly.
class FanOut {
 public:
  explicit FanOut(BarrierActions& actions) : actions_(actions) {}

  void open(const proto::Round& round, const io::Payload& broadcast);
  // False if this worker is to be told directly. Otherwise send() must follow.
  bool enlist(WorkerId id, const proto::Address& address, const PartitionSet& partitions);
  void send();

  void remove(WorkerId id);
  // It has answered. Returns whether its answer was still expected from its group.
  bool forget(WorkerId id);
  // Until then, a slow worker may be holding back the answers of its group.
  std::optional<Time> unsettled_until() const;
  void confirm(WorkerId id);
  void confirm_all();
  void on_wake();

 private:
  struct Member {
    proto::Delivery delivery;
    bool is_unconfirmed = false;
  };

  BarrierActions& actions_;
  proto::Round round_;
  io::Payload broadcast_;
  std::map<WorkerId, Member> members_;  // Kept from round to round, for their memory.
  size_t unconfirmed_ = 0;
  proto::Message out_;
  Duration direct_for_{};  // After the next slow round.
  Time confirm_at_{};
  Time settled_at_{};
  Time direct_until_{};
};

}  // namespace bsp::coord
