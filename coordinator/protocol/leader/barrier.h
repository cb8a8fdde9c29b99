#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "coordinator/protocol/barrier_actions.h"
#include "coordinator/protocol/job.h"
#include "coordinator/protocol/leader/partition_failures.h"
#include "coordinator/protocol/leader/straggler_detector.h"
#include "coordinator/protocol/leader/worker_timings.h"
#include "coordinator/protocol/placement.h"
#include "coordinator/protocol/transfer/fan_out.h"
#include "coordinator/protocol/transfer/leader_bulk_transfer.h"
#include "io/base/loop.h"

namespace bsp::coord {

// The leader's side of the workers: it gets one answer for every partition of a round, through
// losses, joins, failures and stragglers. Events that doom the job throw FatalError.
class Barrier {
 public:
  struct FatalError {
    Failure failure;
  };
  // Why stateful partitions have to go back to a checkpoint.
  struct Rollback {
    std::string cause;
    bool is_damage = false;  // In the checkpoint that they started from.
  };

  Barrier(const proto::Spec& spec, MasterJob& job, BarrierActions& actions,
          proto::JobStatistics& statistics, const std::string& own_host);

  // With `may_leave_out`, --min-ratio applies.
  void open(const proto::Round& round, bool may_leave_out);
  bool is_open() const { return open_; }
  bool is_complete() const;
  // If the last answer has completed the round, for which the clock was read anyway.
  std::optional<Time> completed_at() const { return completed_at_; }
  uint32_t attempt() const { return round_.attempt(); }
  void describe(proto::JobStatus& status) const;
  // Returns the partitions that were left out.
  PartitionSet close();
  // Opens the round again, as a new attempt.
  void restart();

  // Starts the round's generation of stateful partitions.
  void pin(const proto::Round& round, const proto::Progress& checkpoint);
  // Ends it, and gives up any open round.
  void unpin();
  bool is_pinned() const { return is_pinned_; }
  const std::optional<Rollback>& setback() const { return setback_; }
  // They are not where they would be pinned now.
  bool wants_move() const { return wants_move_; }
  // In the latest round, one has sent mail or has not voted to halt.
  bool is_active() const { return is_active_; }
  uint64_t unsaved_bytes() const;

  void on_message(WorkerId from, const proto::Message& message, const io::Payload& payload);
  void on_lost(WorkerId id, const WorkerLoss& loss);
  void on_wake();

 private:
  struct WorkerState {
    proto::Member member;
    PartitionSet lease;     // As last sent.
    PartitionSet asked;     // And not yet answered.
    PartitionSet computes;  // As last logged.
    bool has_broadcast = false;
    bool is_careful = false;  // What it is asked is one suspect partition.
    proto::Address address;
    PartitionSet pinned;
    uint64_t unsaved_bytes = 0;
  };

  void on_join(WorkerId id, const proto::Message& message);
  void on_holdings(WorkerId id, const proto::Holdings& holdings);
  void on_bundle(const proto::Message& bundle, const io::Payload& payload);
  void on_result(WorkerId id, WorkerState& hand, const proto::Result& result,
                 const io::Payload& payload);
  void on_failure(WorkerState& hand, const proto::Message& message);
  void on_stalled(const WorkerState& hand);
  void add_usage(const proto::Usage& usage);
  void set_back(std::string cause, bool is_damage = false);
  void forward_mail(const proto::Message& message, const io::Payload& payload);

  void replan();
  void send_leases();
  void reassign();
  const PartitionSet& share_of(WorkerId id, const WorkerState& hand) const {
    return is_pinned_ ? hand.pinned : placement_.at(id).share;
  }
  enum class Why { kOpening, kReassigned, kBackup };
  void ask(WorkerId id, WorkerState& hand, const PartitionSet& partitions, Why why);
  void send_order(WorkerId id, WorkerState& hand, const PartitionSet& partitions, Why why);
  void withdraw(WorkerId id, WorkerState& hand, const PartitionSet& partitions);
  void withdraw_duplicates(WorkerId winner, Range node);
  void release_leavers();
  void watch_stragglers();
  void back_up(WorkerId straggler, const PartitionSet& partitions);
  void bench(WorkerId id);

  void explain_changes(const WorkerState& hand, std::string_view what);
  void log_moves(WorkerId id, WorkerState& hand);
  [[noreturn]] void doom(uint32_t partition, Failure failure) const;
  proto::Message& compose(proto::Message::Kind kind, const PartitionSet& partitions = {});
  void send(WorkerId to, const proto::Message& message, const io::Payload& payload = nullptr) {
    fan_out_.confirm(to);
    actions_.send(to, message, payload);
  }

  const proto::Spec& spec_;
  MasterJob& job_;
  BarrierActions& actions_;
  proto::JobStatistics& statistics_;
  const JobShape shape_;
  std::map<WorkerId, WorkerState> hands_;
  Placement placement_;
  StragglerDetector stragglers_;
  PartitionFailures suspects_;
  Routes routes_{actions_};
  LeaderBulkTransfer bulk_transfer_;
  FanOut fan_out_;
  WorkerTimings timings_{shape_.partitions};
  std::string reason_;  // For the newest changes of placement.
  std::vector<std::shared_ptr<const proto::Member>> computed_by_{shape_.partitions};
  Duration load_time_{};
  uint64_t spares_until_ = 0;  // A step; 0 if nobody keeps spares.

  bool is_pinned_ = false;
  bool wants_move_ = false;
  bool is_active_ = false;
  std::optional<Rollback> setback_;
  // Of the rounds that setbacks have cut short, for when they come again.
  std::map<std::pair<uint64_t, proto::Phase>, PartitionFailures> unresolved_;

  bool open_ = false;
  proto::Round round_;
  io::Payload broadcast_;
  PartitionSet covered_;
  PartitionSet lost_again_;  // Answered once, by a worker that has since died with the arrays.
  bool contested_ = false;   // A partition may be with more than one worker.
  std::optional<Time> may_leave_out_at_;
  std::optional<Time> completed_at_;
  proto::Message out_;
};

}  // namespace bsp::coord
