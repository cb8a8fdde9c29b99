#pragma once

#include "runtime/sweep/ranking.h"
#include "runtime/sweep/sweep_partial.h"
#include "runtime/sweep/sweep_state.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::runtime::sweep {

// Makes the master's calls for the trial in one slot, as a job of its own would. Each throws what
// the app does.
class TrialMaster {
 public:
  TrialMaster(const Plan& plan, SweepState& sweep_state, TrialSlot& slot, Context& job_context);

  void start();
  // Before each step, and again under a new leader.
  static void prepare(const Plan& plan, const TrialSlot& slot, const Context& job_context);
  void update(const Envelope& envelope, detail::Value& partial, detail::ResultSource& results);
  // `envelope` is that of the last pass, or empty. Returns what the result has measured.
  Figures finish(const Envelope& envelope, const TrialFiles& files);

 private:
  void notify(detail::Moment moment, uint64_t step);
  // Passes the trial's metrics and messages on to the job, and returns the metrics.
  Figures forward_telemetry();

  const Plan& plan_;
  TrialSlot& slot_;
  Context& job_context_;
  TrialTask& task_;
  const Trial& trial_;
  TrialRecord& record_;
};

}  // namespace bsp::runtime::sweep
