// Workers keep their large arrays, and send only the rest of each answer. Once every partition is
// answered, a transfer has each worker reduce its share of the arrays' slices, along the combine
// tree, and send those to the leader. So every link carries about one copy of the arrays.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "coordinator/protocol/combine_tree.h"
#include "coordinator/protocol/transfer/route.h"
#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

// Slice i is reduced by the worker of rank i modulo the number of workers.
struct Slice {
  uint32_t array = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

class SliceRoute final : public Route {
 public:
  SliceRoute(const LeaderContext& context, Peers& peers) : context_(context), peers_(peers) {}

  void prepare(proto::Round& round) override;
  void reset(const io::Payload&) override;
  void on_message(WorkerId, const proto::Message& message, const io::Payload& payload) override;
  PartitionSet on_lost(WorkerId id) override;
  bool has_given_up(uint64_t transfer) const override {
    return transfer != 0 && transfer != transfer_;
  }
  void on_accepted(WorkerId from, Range node, const proto::Result& result, int index) override;
  void on_all_answered() override;
  bool is_pending() const override { return lacks_arrays_ && (transfer_ == 0 || slices_left_ > 0); }

 private:
  struct Node {
    Range range;
    WorkerId holder;
    uint32_t result;
    bool has_arrays;  // Otherwise they are accumulated in another node's.
  };

  const LeaderContext& context_;
  Peers& peers_;
  // What has been accepted in the open round.
  std::vector<Node> nodes_;
  std::vector<uint64_t> array_sizes_;
  bool lacks_arrays_ = false;
  // The plan grows with the cluster and seldom changes, so it is sent only when it has.
  io::Payload plan_;
  std::set<WorkerId> have_plan_;
  std::vector<Slice> slices_;
  uint64_t transfer_ = 0;  // 0: none is under way.
  size_t slices_left_ = 0;
  std::vector<char*> arrays_;
};

// A worker's half: it sends its slices to those that reduce them, and reduces its own share.
class SliceMember {
 public:
  // The arrays of a node, as it was in the worker's result of that number.
  using KeptArrays = std::function<std::vector<io::Payload>(Range node, uint32_t result)>;

  SliceMember(const WorkerContext& context, KeptArrays kept_arrays)
      : context_(context), kept_arrays_(std::move(kept_arrays)) {}

  void abandon();
  bool is_reducing() const { return transfer_ != 0 && next_to_reduce_ < slices_.size(); }

  void on_transfer(const proto::Message& message, std::string_view plan);
  void on_slice(const proto::SliceId& id, std::string_view bytes);
  void on_wake();

 private:
  using BytesByNode = std::map<uint32_t, std::string>;

  void advance();
  void send_slice(size_t index);
  void reduce_slice(size_t index, const BytesByNode& inputs);
  proto::SliceId& compose_slice(proto::SliceId* (proto::Message::*kind)(), size_t index);
  Range node_at(int index) const { return {plan_.nodes(2 * index), plan_.nodes(2 * index + 1)}; }

  const WorkerContext& context_;
  const KeptArrays kept_arrays_;
  StallTimer stall_timer_{context_};
  proto::TransferPlan plan_;
  std::vector<Slice> slices_;
  uint64_t transfer_ = 0;  // 0: none is under way.
  uint32_t rank_ = 0;
  std::map<uint32_t, std::vector<io::Payload>> own_arrays_;  // By the node's index in the plan.
  size_t next_to_send_ = 0;
  size_t next_to_reduce_ = 0;
  // Slices may come before the TRANSFER that they belong to.
  uint64_t received_transfer_ = 0;
  std::map<size_t, BytesByNode> received_;
  std::vector<SliceReducer::Part> parts_;
  SliceReducer reducer_;
  proto::Message out_;
};

}  // namespace bsp::coord
