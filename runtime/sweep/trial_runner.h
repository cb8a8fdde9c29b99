#pragma once

#include <functional>
#include <vector>

#include "runtime/app/spillable_cache.h"
#include "runtime/sweep/sweep_data.h"
#include "runtime/sweep/sweep_partial.h"
#include "runtime/sweep/sweep_state.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::runtime::sweep {

class SweepShard;

// A worker's side of a sweep: it runs the scheduled trials on one partition, and keeps their
// Caches. It is the sweep's Cache, and is never stored.
class TrialRunner final : public detail::Value {
 public:
  struct StepInput {
    const SweepBroadcast& sweep_broadcast;
    const Context& job_context;
    const TrialFiles& files;
    std::function<const SweepData&()> source;
    SweepShard* shard = nullptr;  // If the partitions are stateful.
  };

  explicit TrialRunner(const Plan& plan);
  void save(detail::Writer&) const override {}
  void load(std::string_view) override {}

  // `sweep_state` must live until the next step() has returned.
  void restore_from(const SweepState& sweep_state) { sweep_state_ = &sweep_state; }
  // Whether step() would ask for the SweepData.
  bool needs_input(const SweepBroadcast& sweep_broadcast) const;
  void step(const StepInput& input, SweepPartial& answers);

 private:
  struct SlotCache {
    uint64_t attempt = 0;
    std::unique_ptr<SpillableCache> cache;
    bool has_started_observers = false;
    std::unique_ptr<detail::Observers> observers;
    bool has_dropped_input = false;
  };

  bool needs_data(const SweepBroadcast::Slot& assigned, const SlotCache& cached) const;
  const LoadedData& loaded_for(const Trial& trial, const StepInput& input);
  void step_trial(const StepInput& input, size_t slot, SweepPartial::TrialPartial& answer);
  void restore(const StepInput& input, size_t slot);
  void observe(const StepInput& input, size_t slot, Telemetry& telemetry);
  void call_app(const StepInput& input, size_t slot, SweepPartial::TrialPartial& answer,
                Context& context);
  void free_input(const StepInput& input);

  const Plan& plan_;
  std::vector<SlotCache> slot_caches_;
  LoadCache loads_;
  ValuePtr no_data_;
  const SweepState* sweep_state_ = nullptr;
};

}  // namespace bsp::runtime::sweep
