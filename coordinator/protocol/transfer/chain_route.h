// A large broadcast goes down a chain of workers, in pieces. So every link, the leader's included,
// carries one copy whatever the number of workers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/protocol/transfer/route.h"
#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

class ChainRoute final : public Route {
 public:
  ChainRoute(const LeaderContext& context, Peers& peers) : context_(context), peers_(peers) {}

  void reset(const io::Payload& broadcast) override;
  bool deliver(WorkerId to, proto::Message& open) override;
  void start() override;
  void on_message(WorkerId from, const proto::Message& message, const io::Payload&) override;
  PartitionSet on_lost(WorkerId id) override;

 private:
  const LeaderContext& context_;
  Peers& peers_;
  io::Payload broadcast_;        // Null if it is small.
  std::vector<WorkerId> chain_;  // Those that do not have it yet.
};

// A worker's half: it collects the pieces, and passes each on. They may come before their OPEN.
class ChainMember {
 public:
  explicit ChainMember(const WorkerContext& context) : context_(context) {}

  void await_broadcast();
  void abandon() { is_waiting_ = false; }
  bool is_waiting() const { return is_waiting_; }
  // The open round's broadcast, once, when it is all here.
  io::Payload take_broadcast();

  void on_relay(const proto::Message& message, std::string_view piece);
  void on_wake();

 private:
  const WorkerContext& context_;
  StallTimer stall_timer_{context_};
  bool is_waiting_ = false;
  // The newest transfer.
  uint64_t transfer_ = 0;
  proto::Round round_;
  uint64_t total_ = 0;
  std::shared_ptr<std::string> bytes_;
  std::optional<proto::Address> next_;
};

}  // namespace bsp::coord
