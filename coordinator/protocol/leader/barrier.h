#pragma once

#include <map>
#include <optional>
#include <string>

#include "coordinator/protocol/leader/assignment.h"
#include "coordinator/protocol/leader/partition_failures.h"
#include "coordinator/protocol/leader/straggler_detector.h"

namespace bsp::coord {

// Work that has been lost. The job's Recovery decides how it is made up.
struct LostWork {
  enum class Extent {
    kPartitions,  // Those of a worker that has died or has reported an error.
    kRound,       // A route has failed.
    kCheckpoint,  // The one that stateful partitions started from is damaged.
  };

  Extent extent;
  std::string cause;
};

// Thrown when the job cannot go on.
struct FatalError {
  Failure failure;
};

// One round at a time: it gets one answer for every partition, through losses, joins, failures and
// stragglers.
class Barrier {
 public:
  Barrier(LeaderContext& context, Assignment& assignment, Routes& routes)
      : context_(context), assignment_(assignment), routes_(routes) {}

  // Opens the context's round. With `may_leave_out`, --min-ratio applies.
  void open(bool may_leave_out);
  bool is_open() const { return is_open_; }
  bool is_complete() const;
  // Returns the partitions that were left out.
  PartitionSet close();
  // Gives up any open round, without telling the workers.
  void abandon();

  // If the last answer has completed the round, for which the clock was read anyway.
  std::optional<Time> completed_at() const { return completed_at_; }
  bool all_voted_to_halt() const { return all_voted_to_halt_; }
  // Adds what the listed workers still owe.
  void describe(proto::JobStatus& status) const;

  void on_joined(WorkerId id) { participants_[id]; }
  void on_result(WorkerId from, const proto::Result& result, const io::Payload& payload);
  void on_wake();
  // These two throw FatalError for a partition that keeps failing. Recovery must follow.
  LostWork on_failure(WorkerId from, const proto::Failure& report);
  void on_lost(WorkerId id, const Failure& loss, bool is_blameless);
  const PartitionSet& owed_by(WorkerId id) const { return participants_.at(id).owed; }

  // After any change of the assignment: every unanswered partition is asked of somebody again.
  void reassign();
  // Computes the lost work again, within the same step.
  void redo(const LostWork& lost);

 private:
  struct Participant {
    PartitionSet owed;  // Asked for, and not yet answered.
    bool has_broadcast = false;
    bool is_isolated = false;  // What it owes is one partition that may kill it.
  };
  enum class Why { kOpening, kReassigned, kBackup };

  bool is_all_answered() const { return answered_.contains(context_.shape.all()); }
  void refresh_assignment();
  void ask(WorkerId id, Participant& worker, const PartitionSet& partitions, Why why);
  void send_request(WorkerId id, Participant& worker, const PartitionSet& partitions, Why why);
  void withdraw(WorkerId id, Participant& worker, const PartitionSet& partitions);
  void withdraw_duplicates(WorkerId winner, Range node);
  void watch_stragglers();
  void back_up(WorkerId straggler, const PartitionSet& partitions);
  void on_overtaken(WorkerId id);
  [[noreturn]] void give_up_on(uint32_t partition, Failure failure) const;

  LeaderContext& context_;
  Assignment& assignment_;
  Routes& routes_;
  std::map<WorkerId, Participant> participants_;
  StragglerDetector stragglers_;
  PartitionFailures failures_;
  // Those of abandoned rounds, for when their step and phase come again.
  std::map<std::pair<Step, proto::Phase>, PartitionFailures> earlier_failures_;

  bool is_open_ = false;
  io::Payload broadcast_;
  PartitionSet answered_;
  PartitionSet lost_answers_;  // Accepted once, from a worker that has since died with the arrays.
  bool may_have_duplicates_ = false;  // A partition may be with more than one worker.
  bool all_voted_to_halt_ = false;
  std::optional<Time> may_leave_out_at_;
  std::optional<Time> completed_at_;
  proto::Message out_;
};

}  // namespace bsp::coord
