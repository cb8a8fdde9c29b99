// By default the leader sends each worker the broadcast, and each sends its results straight back.
// A route takes over part of that where it is faster. Every route gives the same bytes.
//
// To add one, implement Route and list it in route.cc. Its other half is a member of Worker.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/protocol/transfer/peers.h"

namespace bsp::coord {

// The leader's half of a route. The calls are in the order in which a round makes them.
class Route {
 public:
  virtual ~Route() = default;

  // Sets what the job and the workers must know of the route in the coming round.
  virtual void prepare(proto::Round& /*round*/) {}
  // Forgets the round before. The broadcast is null if none follows for now.
  virtual void reset(const io::Payload& broadcast) = 0;
  // True if this route gets the OPEN and the broadcast to that worker.
  virtual bool deliver(WorkerId /*to*/, proto::Message& /*open*/) { return false; }
  // Every worker's OPEN has been offered.
  virtual void start() {}

  // The leader is about to send that worker something else.
  virtual void before_send(WorkerId /*to*/) {}
  // A RESULT of the open round, or a message that only a route knows.
  virtual void on_message(WorkerId from, const proto::Message& message,
                          const io::Payload& payload) = 0;
  virtual void on_wake() {}
  // Returns the partitions whose accepted answers are lost with the worker.
  virtual PartitionSet on_lost(WorkerId id) = 0;
  // Such a transfer is expected to stall.
  virtual bool has_given_up(uint64_t /*transfer*/) const { return false; }
  // Until then a worker may look late only because the route holds its answer back.
  virtual std::optional<Time> delays_answers_until() const { return std::nullopt; }

  // `node` is number `index` in the result.
  virtual void on_accepted(WorkerId /*from*/, Range /*node*/, const proto::Result& /*result*/,
                           int /*index*/) {}
  virtual void on_all_answered() {}
  // The round cannot close yet, even if every partition is answered.
  virtual bool is_pending() const { return false; }
};

// Takes a message that a route has carried as if that worker had sent it itself.
using Receiver = std::function<void(WorkerId from, const proto::Message&, const io::Payload&)>;

// All routes, in the order in which they are offered a worker.
class Routes {
 public:
  Routes(const LeaderContext& context, Peers& peers, Receiver receive);

  auto begin() const { return routes_.begin(); }
  auto end() const { return routes_.end(); }
  // Straight to the worker, without overtaking what a route is bringing it.
  void send(WorkerId to, const proto::Message& message, const io::Payload& payload = nullptr);

 private:
  LeaderActions& actions_;
  std::vector<std::unique_ptr<Route>> routes_;
};

}  // namespace bsp::coord
