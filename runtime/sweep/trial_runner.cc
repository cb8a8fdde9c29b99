#include "runtime/sweep/trial_runner.h"

#include "bsp/output.h"
#include "runtime/sweep/sweep_shard.h"

namespace bsp::runtime::sweep {

using detail::Moment;

TrialRunner::TrialRunner(const Plan& plan)
    : plan_(plan),
      slot_caches_(plan.slots()),
      loads_(plan),
      no_data_(plan.any_app().make(Kind::kData)) {}

bool TrialRunner::needs_data(const SweepBroadcast::Slot& assigned, const SlotCache& cached) const {
  const TrialTask& task = assigned.task;
  if (task.attempt == 0) return false;
  if (cached.attempt != task.attempt) return true;
  if (plan_.traits().is_stateful) return !cached.has_dropped_input;
  // A waiting trial has no Broadcast, and no app's needs_data() reads it, so any Value will do.
  return task.has_halted || !cached.cache || cached.cache->needs_data(*this);
}

bool TrialRunner::needs_input(const SweepBroadcast& sweep_broadcast) const {
  // After a step without trials others may start, so the input is kept.
  bool is_empty = true;
  for (size_t slot = 0; slot < slot_caches_.size(); ++slot) {
    const SweepBroadcast::Slot& assigned = sweep_broadcast.slots[slot];
    is_empty &= assigned.task.attempt == 0;
    if (needs_data(assigned, slot_caches_[slot]) &&
        loads_.find(plan_.trials()[assigned.task.trial]) == nullptr)
      return true;
  }
  return is_empty;
}

const LoadedData& TrialRunner::loaded_for(const Trial& trial, const StepInput& input) {
  if (plan_.has_one_load()) return input.source().shared();
  const LoadedData* held = loads_.find(trial);
  return held != nullptr ? *held : loads_.add(trial, input.source(), input.job_context);
}

void TrialRunner::step(const StepInput& input, SweepPartial& answers) {
  for (size_t slot = 0; slot < slot_caches_.size() && !input.job_context.cancelled(); ++slot) {
    const TrialTask& task = input.sweep_broadcast.slots[slot].task;
    SlotCache& cached = slot_caches_[slot];
    if (cached.attempt != task.attempt) cached = {task.attempt};
    if (task.attempt == 0) continue;
    const bool lacks_cache = plan_.traits().has_cache && !cached.cache && !task.has_halted;
    // It threw here, but a backup's answer counted. The runtime now restores the whole TrialRunner.
    if (lacks_cache && !task.is_fresh && sweep_state_ == nullptr)
      throw Error(Status::kFailed, "a trial has failed on this worker, and not on another");
    SweepPartial::TrialPartial& answer = answers.slots[slot];
    auto error = catch_trial_error(plan_.trials()[task.trial].name, [&] {
      if (lacks_cache && (task.is_scheduled || !task.is_fresh)) restore(input, slot);
      if (task.is_scheduled) step_trial(input, slot, answer);
    });
    if (!error) {
      if (cached.cache && !cached.cache->needs_data(*this)) cached.cache->end_use();
      continue;
    }
    error->partition = input.job_context.partition;
    answer.envelope.set_error(std::move(error));
    plan_.any_app().clear(*answer.partial);
    cached.cache = nullptr;
  }
  sweep_state_ = nullptr;
  free_input(input);
}

void TrialRunner::restore(const StepInput& input, size_t slot) {
  const SweepBroadcast::Slot& assigned = input.sweep_broadcast.slots[slot];
  const Trial& trial = plan_.trials()[assigned.task.trial];
  const detail::Value& state = !assigned.task.is_fresh     ? *sweep_state_->slots[slot].state
                               : assigned.state != nullptr ? *assigned.state
                                                           : *assigned.broadcast;
  Context silent = plan_.context(trial, assigned.task.step, input.job_context, nullptr);
  slot_caches_[slot].cache = std::make_unique<SpillableCache>(*trial.app, plan_.job());
  trial.app->restore(*loaded_for(trial, input).data, state, slot_caches_[slot].cache->value(),
                     silent);
}

void TrialRunner::observe(const StepInput& input, size_t slot, Telemetry& telemetry) {
  const TrialTask& task = input.sweep_broadcast.slots[slot].task;
  const Trial& trial = plan_.trials()[task.trial];
  SlotCache& cached = slot_caches_[slot];
  if (std::exchange(cached.has_started_observers, true)) return;
  cached.observers = trial.app->observers(detail::Side::kWorker);
  Context context =
      plan_.context(trial, 0, input.job_context, task.step == 1 ? &telemetry : nullptr);
  if (cached.observers) cached.observers->notify(Moment::kBeforeJob, nullptr, context);
}

void TrialRunner::step_trial(const StepInput& input, size_t slot,
                             SweepPartial::TrialPartial& answer) {
  const TrialTask& task = input.sweep_broadcast.slots[slot].task;
  Telemetry& telemetry = answer.envelope.telemetry;
  telemetry.set_partition(input.job_context.partition);
  observe(input, slot, telemetry);
  Context context =
      plan_.context(plan_.trials()[task.trial], task.step, input.job_context, &telemetry);
  const auto notify = [&](Moment moment) {
    if (const auto& observers = slot_caches_[slot].observers)
      observers->notify(moment, nullptr, context);
  };
  if (!task.has_halted) notify(Moment::kBeforeStep);
  call_app(input, slot, answer, context);
  notify(task.has_halted ? Moment::kAfterJob : Moment::kAfterStep);
}

void TrialRunner::call_app(const StepInput& input, size_t slot, SweepPartial::TrialPartial& answer,
                           Context& context) {
  const SweepBroadcast::Slot& assigned = input.sweep_broadcast.slots[slot];
  const Trial& trial = plan_.trials()[assigned.task.trial];
  const detail::Value& broadcast = *assigned.broadcast;
  Envelope::Head& head = answer.envelope.head;
  SlotCache& cached = slot_caches_[slot];
  // The telemetry of load() is counted with the first step.
  bool adds_load_telemetry = assigned.task.step == 1;
  const auto data = [&]() -> const detail::Value& {
    if (!adds_load_telemetry && input.shard == nullptr && !needs_data(assigned, cached))
      return *no_data_;
    const LoadedData& loaded = loaded_for(trial, input);
    if (std::exchange(adds_load_telemetry, false)) answer.envelope.telemetry.add(loaded.telemetry);
    return *loaded.data;
  };
  std::optional<SweepShard::TrialShard> trial_shard;
  if (input.shard != nullptr)
    trial_shard.emplace(*input.shard, slot, data, cached.has_dropped_input);

  if (assigned.task.has_halted) {
    PartFile file;
    trial_shard ? trial.app->write_at(*trial_shard, broadcast, file, context)
                : trial.app->write(data(), broadcast, file, context);
    if (plan_.traits().writes_parts)
      head.parts.push_back({context.partition, input.files.store(file.bytes())});
    return;
  }
  head.computed = assigned.task.trial;
  if (!trial_shard) {
    const detail::Value& loaded = data();
    return trial.app->compute(loaded, cached.cache ? &cached.cache->value() : nullptr, broadcast,
                              *answer.partial, context);
  }
  trial.app->compute_at(*trial_shard, broadcast, *answer.partial, context);
  head.is_active |= trial_shard->end();
}

void TrialRunner::free_input(const StepInput& input) {
  std::set<uint32_t> wanted;
  for (size_t slot = 0; slot < slot_caches_.size() && !plan_.has_one_load(); ++slot) {
    const SweepBroadcast::Slot& assigned = input.sweep_broadcast.slots[slot];
    if (needs_data(assigned, slot_caches_[slot]))
      wanted.insert(plan_.trials()[assigned.task.trial].load);
  }
  loads_.keep_only(wanted);
  if (input.shard != nullptr && !input.sweep_broadcast.has_trials_to_start &&
      !needs_input(input.sweep_broadcast))
    input.shard->drop_input();
}

}  // namespace bsp::runtime::sweep
