#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/protocol/transfer/result_buffer.h"
#include "coordinator/protocol/transfer/slice_reducer.h"
#include "coordinator/protocol/transfer/slicing.h"
#include "coordinator/protocol/worker_actions.h"

namespace bsp::coord {

// A worker's side of moving large payloads between hosts; see LeaderBulkTransfer.
//
// Links between workers have no heartbeats and no repeats. If a worker dies, the leader starts
// again under a new number. If slices stop coming for another reason, this tells the leader.
class WorkerBulkTransfer {
 public:
  WorkerBulkTransfer(WorkerJob& job, WorkerActions& actions, const ResultBuffer& outbox,
                     Duration stall_limit)
      : job_(job), actions_(actions), outbox_(outbox), stall_limit_(stall_limit) {}

  // Gives up what the round before was waiting for.
  void open(const proto::Round& round, bool awaits_broadcast);
  // The round's broadcast, once, when it is all here.
  io::Payload take_broadcast();

  void on_relay(const proto::Message& message, std::string_view bytes);
  void on_transfer(const proto::Message& message, std::string_view plan);
  void on_slice(const proto::Piece& piece, std::string_view bytes);
  void on_wake();
  bool is_busy() const { return awaits_broadcast_ || is_reducing(); }

 private:
  struct Relay {
    uint64_t id = 0;
    proto::Round round;
    std::shared_ptr<std::string> bytes;
    uint64_t total = 0;
    std::optional<proto::Address> next;
  };
  // One slice of ours, from every node.
  struct Gathering {
    std::map<uint32_t, std::string> by_node;
  };

  void advance();
  void send_slice(size_t index);
  void reduce_slice(size_t index, const Gathering& gathering);
  Range node_at(uint32_t place) const {
    return {plan_.nodes(static_cast<int>(2 * place)), plan_.nodes(static_cast<int>(2 * place + 1))};
  }
  void heard();
  bool is_reducing() const { return transfer_ != 0 && next_own_ < slices_.size(); }
  proto::Piece& compose(proto::Message::Kind kind, const proto::Round& round, uint64_t transfer);

  WorkerJob& job_;
  WorkerActions& actions_;
  const ResultBuffer& outbox_;
  const Duration stall_limit_;
  proto::Round round_;
  Time last_heard_{};
  proto::Message out_;

  bool awaits_broadcast_ = false;
  Relay relay_;

  proto::TransferPlan plan_;
  std::vector<Slice> slices_;
  uint64_t transfer_ = 0;
  uint32_t place_ = 0;
  std::map<uint32_t, std::vector<io::Payload>> own_nodes_;  // Their arrays, by place in the plan.
  size_t next_to_send_ = 0;
  size_t next_own_ = 0;
  // Slices may come before the transfer that they belong to.
  uint64_t gathering_for_ = 0;
  std::map<size_t, Gathering> gatherings_;
  std::vector<SliceReducer::Part> parts_;
  SliceReducer reducer_;
};

}  // namespace bsp::coord
