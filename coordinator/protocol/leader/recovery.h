#pragma once

#include <memory>

#include "coordinator/protocol/leader/barrier.h"
#include "coordinator/protocol/leader/commit_tracker.h"
#include "coordinator/protocol/leader/job_progress.h"

namespace bsp::coord {

// The parts of the leader that its Recovery acts on.
struct LeaderParts {
  LeaderContext& context;
  Peers& peers;
  Routes& routes;
  Assignment& assignment;
  Barrier& barrier;
  JobProgress& progress;
  CommitTracker& commits;
};

// How a job survives failures: what it commits and when, and how it makes up for lost work. The
// leader calls this, and never asks which of the two ways it is.
class Recovery {
 public:
  enum class Next { kWait, kSaveRound, kProceed };

  virtual ~Recovery() = default;

  // At the start of a term, and when a newer commit has been discarded.
  virtual void start_from(const CommitData& /*newest_commit*/) {}
  virtual void recover(const LostWork& lost) = 0;

  // While no round is open.
  virtual Next next() { return Next::kProceed; }
  // The context has the coming round.
  virtual void before_round() {}
  virtual void after_step() = 0;
  virtual void commit_if_due() {}
  // Commits the newest step as soon as it can.
  virtual void commit_now() = 0;
  // Once the leader has been told to stop, it asks after every event.
  virtual bool can_stop() { return true; }

  // It sees every message of a worker that has joined.
  virtual void on_message(WorkerId /*from*/, const proto::Message&, const io::Payload&) {}
  virtual void on_worker_lost(WorkerId id) = 0;
  virtual void after_event() {}
};

// For stateless partitions. Any worker can compute one again from the broadcast, so only the lost
// answers are repeated. A commit holds just State, and trails the steps.
std::unique_ptr<Recovery> make_recompute_recovery(const LeaderParts& parts);

// For stateful partitions. They are pinned to their workers for a generation, so any loss takes the
// whole job back to its newest checkpoint. A commit holds State and such a checkpoint.
std::unique_ptr<Recovery> make_rollback_recovery(const LeaderParts& parts);

}  // namespace bsp::coord
