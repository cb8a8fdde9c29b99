#pragma once

#include <deque>
#include <list>
#include <optional>

#include "coordinator/control/election.h"
#include "coordinator/control/ledger.h"
#include "coordinator/control/monitor.h"
#include "coordinator/control/roster.h"
#include "coordinator/control/stepper.h"

namespace bsp::coord {

// One epoch of leadership, on the control loop. Destroying it cancels all that it was doing.
class Term {
 public:
  enum class End { kDeposed, kResigned, kStopped };

  // `on_open` is called once workers can be admitted.
  Term(Session& session, Stepper& stepper, Mandate mandate, Duration job_age, io::Callback on_open);
  ~Term() { stepper_.end_term(); }

  Task<End> await_end();
  // Commits the newest step, and steps down.
  void stop();

  int32_t epoch() const { return mandate_.epoch; }
  bool is_open() const { return open_; }
  Roster& roster() { return roster_; }

 private:
  void spawn(Task<> task);
  Task<> lead();
  Task<> begin_stepping();
  Task<> keep_committing();
  Task<> fall_back();
  Task<> watch_commit_requests();
  Task<bool> complete(proto::Ending ending);
  Task<> run_completion_hook(proto::Ending ending);
  Task<> beat();
  Task<> watch_workers();
  Task<bool> is_cut_off();
  Task<> close(Failure outcome);
  Task<> step_down(End why);
  void end(End end);

  Session& session_;
  Host& host_;
  Stepper& stepper_;
  const Mandate mandate_;
  const Duration job_age_;
  const io::Callback on_open_;
  Fence fence_;
  Ledger ledger_;
  Roster roster_;
  Monitor monitor_;

  bool open_ = false;
  std::deque<Snapshot> snapshots_;
  std::optional<uint64_t> damaged_step_;
  std::optional<proto::Ending> ending_;
  std::optional<proto::Progress> last_step_;
  std::optional<Failure> failure_;
  bool stop_requested_ = false;
  bool stepper_stopped_ = false;
  Signal work_;
  std::optional<io::Watchdog> update_watchdog_;
  std::optional<End> end_;
  Signal ended_;
  io::Lifetime lifetime_;
  std::list<Fiber> fibers_;
};

}  // namespace bsp::coord
