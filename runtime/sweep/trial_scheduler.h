#pragma once

#include "coordinator/events/failure.h"
#include "runtime/sweep/ranking.h"
#include "runtime/sweep/sweep_partial.h"
#include "runtime/sweep/sweep_state.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::runtime::sweep {

// The master's side of a sweep, for one call: which trials start, step, wait and end.
class TrialScheduler {
 public:
  TrialScheduler(const Plan& plan, const TrialFiles& files, SweepState& sweep_state,
                 Context& context)
      : plan_(plan), files_(files), sweep_state_(sweep_state), context_(context) {}

  void begin();
  Next update(SweepPartial& total, detail::ResultSource& results);
  // Empties the open step, which keeps killing workers. Its trials then run one at a time, and a
  // trial fails if workers still crash in its code. False if workers die of anything else even
  // then.
  bool skip_crashing_work(coord::Failure& failure);

 private:
  const std::string& name_of(const TrialSlot& slot) const;
  void update_trial(size_t number, SweepPartial::TrialPartial& answer,
                    detail::ResultSource& results);
  void finish(TrialSlot& slot, const Envelope& envelope);
  void retry_or_fail(TrialSlot& slot, const TrialError& error);
  void fail(TrialSlot& slot, const TrialError& error);
  void begin_attempt(TrialSlot& slot);
  void start(TrialSlot& slot, uint32_t trial);

  // Closes, starts and schedules trials. True once every trial has ended.
  bool plan_next_step();
  void close_decided_trials();
  void close(uint32_t trial, proto::Trial::State state);
  // False if a trial has failed on the way, which leaves its slot empty.
  bool fill_slots();
  void schedule_step();

  const Plan& plan_;
  const TrialFiles& files_;
  SweepState& sweep_state_;
  Context& context_;
};

void make_broadcast(const Plan& plan, const SweepState& sweep_state,
                    SweepBroadcast& sweep_broadcast);
// Adds to the note the trials that have started or ended since the last call.
void report_changes(const Plan& plan, SweepState& sweep_state, proto::StepNote& note);

}  // namespace bsp::runtime::sweep
