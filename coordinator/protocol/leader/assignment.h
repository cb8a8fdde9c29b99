#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/protocol/leader/placement.h"
#include "coordinator/protocol/transfer/route.h"

namespace bsp::coord {

// Which workers there are, and which partitions each is to hold and to compute. It outlasts the
// rounds. Placement decides; this sends the leases, and logs each change with its reason.
class Assignment {
 public:
  struct WorkerState {
    proto::Member member;
    PartitionSet lease;     // As last sent.
    PartitionSet computes;  // As last logged.
    PartitionSet pinned;
  };

  Assignment(const LeaderContext& context, Routes& routes);

  void add(WorkerId id, const proto::Join& join);
  void remove(WorkerId id, std::string_view cause);
  // True if the worker has just asked to leave.
  bool on_holdings(WorkerId id, const proto::Holdings& holdings);
  void bench(WorkerId id);
  void unbench(WorkerId id);
  // It backs up a late worker, and keeps these partitions for some steps.
  void add_spares(WorkerId id, const PartitionSet& partitions);
  // Acts on the changes above.
  void refresh();

  // From now on every partition stays with its owner, and nobody else can compute it.
  void pin();
  // Call after pin(), once the workers have been told.
  void send_leases();
  void unpin();
  bool is_pinned() const { return is_pinned_; }
  // The partitions are not where they would be pinned now.
  bool wants_move() const { return wants_move_; }

  const std::map<WorkerId, WorkerState>& workers() const { return workers_; }
  const Placement::Holder& holder(WorkerId id) const { return placement_.at(id); }
  // What it is to compute.
  const PartitionSet& share(WorkerId id) const {
    return is_pinned_ ? workers_.at(id).pinned : holder(id).share;
  }
  bool is_leaving(WorkerId id) const { return holder(id).mode == Placement::Mode::kLeaving; }
  event::ProcessId process(WorkerId id) const;
  // Of a typical partition.
  Duration load_time() const { return load_time_; }
  // Lists the workers.
  void describe(proto::JobStatus& status) const;

 private:
  void set_reason(WorkerId id, std::string_view what);
  void log_moves(WorkerId id, WorkerState& worker);

  const LeaderContext& context_;
  Routes& routes_;
  std::map<WorkerId, WorkerState> workers_;
  Placement placement_;
  std::string reason_;  // For the newest changes.
  std::vector<std::shared_ptr<const proto::Member>> computed_by_;
  Duration load_time_{};
  std::optional<Step> keep_spares_until_;
  bool is_pinned_ = false;
  bool wants_move_ = false;
};

}  // namespace bsp::coord
