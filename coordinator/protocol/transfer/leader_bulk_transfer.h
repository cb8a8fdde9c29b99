#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "coordinator/protocol/barrier_actions.h"
#include "coordinator/protocol/job.h"
#include "coordinator/protocol/transfer/routes.h"
#include "coordinator/protocol/transfer/slicing.h"

namespace bsp::coord {

// The leader's side of moving large payloads between hosts, so that every link, its own included,
// carries about one copy each way whatever the number of workers. WorkerBulkTransfer is the
// workers' side.
//
// A broadcast goes down a chain of workers, in slices. In the other direction workers keep their
// arrays and send the rest of each answer. Once every partition is answered, a transfer has each
// worker reduce its share of the slices, along the same tree, and send those to the leader.
class LeaderBulkTransfer {
 public:
  LeaderBulkTransfer(MasterJob& job, BarrierActions& actions, Routes& routes, std::string own_host)
      : job_(job), actions_(actions), routes_(routes), own_host_(std::move(own_host)) {}

  void add(WorkerId id, const proto::Join& join);
  // Returns the partitions whose arrays are lost with it.
  PartitionSet remove(WorkerId id);
  // Workers do not reach each other: everything goes through the leader for a while.
  void suspend(Duration least);
  bool is_suspended() const { return actions_.now() < suspended_until_; }
  bool is_available() const;
  size_t remote_workers() const { return remote_; }
  // Null unless it is on another host, where other workers can reach it.
  const proto::Address* remote_address(WorkerId id) const;

  // `round.holds()` says whether workers may keep arrays.
  void open(const proto::Round& round);
  // Whether this worker is to get the broadcast from the chain. If so, relay() must follow.
  bool enlist(WorkerId id, const io::Payload& broadcast);
  // To all who are enlisted and do not have it yet.
  void relay(const io::Payload& broadcast);
  void on_received(WorkerId id);

  void on_accepted(WorkerId id, Range node, const proto::Result& result, int index);
  // Call when every partition is answered.
  void transfer();
  void on_reduced(const proto::Piece& piece, std::string_view bytes);
  // 0 stands for the relay. A transfer that was given up is expected to stall.
  bool is_under_way(uint64_t transfer) const { return transfer == 0 || transfer == transfer_; }
  bool is_pending() const { return has_heads_ && (transfer_ == 0 || slices_left_ > 0); }

 private:
  struct Peer {
    std::string host;
    std::optional<proto::Address> address;
    bool has_plan = false;
  };
  // How fast the leader's link carried the latest payload in one direction.
  struct Gauge {
    Time began{};
    uint64_t bytes = 0;
    double rate = 0;  // Bytes a microsecond.

    void start(Time now, uint64_t size) { *this = {now, size, rate}; }
    void stop(Time now) {
      if (bytes > 0)
        rate = static_cast<double>(std::exchange(bytes, 0)) / ((now - began).count() + 1);
    }
  };
  struct Node {
    Range range;
    WorkerId holder;
    uint32_t result;
    bool has_arrays;  // Else they are pooled in another node's.
  };

  uint64_t slice_size(uint64_t total, uint64_t parts) const {
    return slice_bytes(total, parts, std::max(relay_.rate, gathering_.rate));
  }
  proto::Message& compose(proto::Message::Kind kind);
  uint64_t next_id() { return (static_cast<uint64_t>(round_.epoch()) << 40) + ++ids_; }

  MasterJob& job_;
  BarrierActions& actions_;
  Routes& routes_;
  const std::string own_host_;
  std::map<WorkerId, Peer> peers_;
  size_t remote_ = 0;
  size_t unreachable_ = 0;
  Time suspended_until_{};
  uint32_t suspensions_ = 0;
  uint64_t ids_ = 0;
  proto::Round round_;
  proto::Message out_;

  Gauge relay_;
  Gauge gathering_;
  std::vector<WorkerId> chain_;

  std::vector<Node> nodes_;
  std::vector<uint64_t> array_sizes_;
  bool has_heads_ = false;
  uint64_t transfer_ = 0;
  io::Payload plan_;
  std::vector<Slice> slices_;
  size_t slices_left_ = 0;
  std::vector<char*> arrays_;
};

}  // namespace bsp::coord
