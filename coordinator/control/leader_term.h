#pragma once

#include <list>
#include <optional>

#include "coordinator/control/commit_log.h"
#include "coordinator/control/election.h"
#include "coordinator/control/heartbeats.h"
#include "coordinator/control/leader_loop.h"
#include "coordinator/control/progress_reporter.h"

namespace bsp::coord {

// One epoch of leadership, on the control loop. Destroying it cancels all that it was doing.
class LeaderTerm {
 public:
  enum class End { kDeposed, kResigned, kStopped };

  // `on_open` is called once workers can be admitted.
  LeaderTerm(Membership& membership, LeaderLoop& leader_loop, Leadership leadership,
             Duration job_age, io::Callback on_open);
  ~LeaderTerm() { leader_loop_.end_term(); }

  Task<End> await_end();
  // Commits the newest step, and steps down.
  void stop();

  Epoch epoch() const { return leadership_.epoch; }
  bool is_open() const { return open_; }
  Heartbeats& heartbeats() { return heartbeats_; }

 private:
  void spawn(Task<> task);

  // The main task: it recovers, commits steps until the leader stops, and ends the job or the term.
  Task<> lead();
  Task<> begin_stepping();
  Task<> commit_steps();
  Task<> discard_damaged_step();
  Task<bool> complete(proto::Ending ending);
  Task<> run_completion_hook(proto::Ending ending);
  Task<> close(Failure outcome);
  Task<> step_down(End why);
  void end(End end);

  // These run beside it.
  Task<> watch_commit_requests();
  Task<> write_pulses();
  Task<> watch_workers();
  Task<bool> is_cut_off();

  Membership& membership_;
  Env& env_;
  io::Loop& loop_;
  Znodes& znodes_;
  LeaderLoop& leader_loop_;
  const Leadership leadership_;
  const Duration job_age_;
  const io::Callback on_open_;
  Fence fence_;
  CommitLog commit_log_;
  Heartbeats heartbeats_;
  ProgressReporter reporter_;

  LeaderRequests requests_;
  bool leader_stopped_ = false;
  Signal work_;  // Notified when either of those changes.

  bool open_ = false;
  bool stop_requested_ = false;
  std::optional<io::Watchdog> step_timeout_watchdog_;  // Runs while the data loop is not answering.
  std::optional<End> end_;
  Signal ended_;
  io::Lifetime lifetime_;
  std::list<Fiber> fibers_;
};

}  // namespace bsp::coord
