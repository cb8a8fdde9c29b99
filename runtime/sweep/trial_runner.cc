#include "runtime/sweep/trial_runner.h"

#include <algorithm>

#include "bsp/output.h"
#include "runtime/sweep/shared_site.h"

namespace bsp::runtime::sweep {

using detail::Moment;

TrialRunner::TrialRunner(const Plan& plan)
    : plan_(plan),
      slot_caches_(plan.slots()),
      loads_(plan),
      no_data_(plan.any_app().make(Kind::kData)) {}

bool TrialRunner::needs_data(const SweepBroadcast::Assignment& assignment,
                             const SlotCache& cached) const {
  const Task& task = assignment.task;
  if (task.attempt == 0) return false;
  if (cached.attempt != task.attempt) return true;
  if (plan_.traits().is_stateful) return !cached.has_dropped_input;
  // No app's answer depends on the Broadcast, which a waiting trial lacks.
  return task.has_halted || !cached.cache || cached.cache->needs_data(*this);
}

bool TrialRunner::needs_source(const SweepBroadcast& sweep_broadcast) const {
  // A step without trials says nothing of those to come.
  bool is_empty = true;
  for (size_t slot = 0; slot < slot_caches_.size(); ++slot) {
    const SweepBroadcast::Assignment& assignment = sweep_broadcast.slots[slot];
    is_empty &= assignment.task.attempt == 0;
    if (needs_data(assignment, slot_caches_[slot]) &&
        loads_.find(plan_.trials()[assignment.task.trial]) == nullptr)
      return true;
  }
  return is_empty;
}

const LoadedData& TrialRunner::loaded_for(const Trial& trial, const StepInput& step_input) {
  if (plan_.has_one_load()) return step_input.source().shared();
  const LoadedData* held = loads_.find(trial);
  return held != nullptr ? *held : loads_.add(trial, step_input.source(), step_input.outer);
}

void TrialRunner::step(const StepInput& step_input, SweepPartial& answers) {
  for (size_t slot = 0; slot < slot_caches_.size() && !step_input.outer.cancelled(); ++slot) {
    const Task& task = step_input.sweep_broadcast.slots[slot].task;
    SlotCache& cached = slot_caches_[slot];
    if (cached.attempt != task.attempt) cached = {task.attempt};
    if (task.attempt == 0) continue;
    const bool lacks_cache = plan_.traits().has_cache && !cached.cache && !task.has_halted;
    // It threw here, but a backup's answer counted. The runtime now restores the whole TrialRunner.
    if (lacks_cache && !task.is_fresh && sweep_state_ == nullptr)
      throw Error(Status::kFailed, "a trial has failed on this worker, and not on another");
    SweepPartial::TrialPartial& answer = answers.slots[slot];
    auto error = catch_trial_error(plan_.trials()[task.trial].name, [&] {
      if (lacks_cache && (task.is_scheduled || !task.is_fresh)) restore(step_input, slot);
      if (task.is_scheduled) step_trial(step_input, slot, answer);
    });
    if (!error) {
      if (cached.cache && !cached.cache->needs_data(*this)) cached.cache->put_away();
      continue;
    }
    error->partition = step_input.outer.partition;
    answer.envelope.note(std::move(error));
    plan_.any_app().clear(*answer.partial);
    cached.cache = nullptr;
  }
  sweep_state_ = nullptr;
  free_input(step_input);
}

void TrialRunner::restore(const StepInput& step_input, size_t slot) {
  const SweepBroadcast::Assignment& assignment = step_input.sweep_broadcast.slots[slot];
  const Trial& trial = plan_.trials()[assignment.task.trial];
  const detail::Value& state = !assignment.task.is_fresh     ? *sweep_state_->slots[slot].state
                               : assignment.state != nullptr ? *assignment.state
                                                             : *assignment.broadcast;
  Context silent = plan_.context(trial, assignment.task.step, step_input.outer, nullptr);
  slot_caches_[slot].cache = std::make_unique<SpillableCache>(*trial.app, plan_.job());
  trial.app->restore(*loaded_for(trial, step_input).data, state, slot_caches_[slot].cache->value(),
                     silent);
}

void TrialRunner::observe(const StepInput& step_input, size_t slot, Telemetry& telemetry) {
  const Task& task = step_input.sweep_broadcast.slots[slot].task;
  const Trial& trial = plan_.trials()[task.trial];
  SlotCache& cached = slot_caches_[slot];
  if (std::exchange(cached.is_observed, true)) return;
  cached.observers = trial.app->observers(detail::Side::kWorker);
  Context context =
      plan_.context(trial, 0, step_input.outer, task.step == 1 ? &telemetry : nullptr);
  if (cached.observers) cached.observers->notify(Moment::kBeforeJob, nullptr, context);
}

void TrialRunner::step_trial(const StepInput& step_input, size_t slot,
                             SweepPartial::TrialPartial& answer) {
  const Task& task = step_input.sweep_broadcast.slots[slot].task;
  Telemetry& telemetry = answer.envelope.telemetry;
  telemetry.set_partition(step_input.outer.partition);
  observe(step_input, slot, telemetry);
  Context context =
      plan_.context(plan_.trials()[task.trial], task.step, step_input.outer, &telemetry);
  const auto notify = [&](Moment moment) {
    if (const auto& observers = slot_caches_[slot].observers)
      observers->notify(moment, nullptr, context);
  };
  if (!task.has_halted) notify(Moment::kBeforeStep);
  call_app(step_input, slot, answer, context);
  notify(task.has_halted ? Moment::kAfterJob : Moment::kAfterStep);
}

void TrialRunner::call_app(const StepInput& step_input, size_t slot,
                           SweepPartial::TrialPartial& answer, Context& context) {
  const SweepBroadcast::Assignment& assignment = step_input.sweep_broadcast.slots[slot];
  const Trial& trial = plan_.trials()[assignment.task.trial];
  const detail::Value& broadcast = *assignment.broadcast;
  Envelope::Head& head = answer.envelope.head;
  SlotCache& cached = slot_caches_[slot];
  // What load() has said counts with the first step.
  bool owes_telemetry = assignment.task.step == 1;
  const auto data = [&]() -> const detail::Value& {
    if (!owes_telemetry && step_input.site == nullptr && !needs_data(assignment, cached))
      return *no_data_;
    const LoadedData& loaded = loaded_for(trial, step_input);
    if (std::exchange(owes_telemetry, false)) answer.envelope.telemetry.add(loaded.telemetry);
    return *loaded.data;
  };
  std::optional<SharedSite::TrialSite> trial_site;
  if (step_input.site != nullptr)
    trial_site.emplace(*step_input.site, slot, data, cached.has_dropped_input);

  if (assignment.task.has_halted) {
    PartFile file;
    trial_site ? trial.app->write_at(*trial_site, broadcast, file, context)
               : trial.app->write(data(), broadcast, file, context);
    if (plan_.traits().writes_parts)
      head.parts.push_back({context.partition, step_input.files.keep(file.bytes())});
    return;
  }
  head.computed = assignment.task.trial;
  if (!trial_site) {
    const detail::Value& input = data();
    return trial.app->compute(input, cached.cache ? &cached.cache->value() : nullptr, broadcast,
                              *answer.partial, context);
  }
  trial.app->compute_at(*trial_site, broadcast, *answer.partial, context);
  head.is_active |= trial_site->end();
}

void TrialRunner::free_input(const StepInput& step_input) {
  std::set<uint32_t> wanted;
  for (size_t slot = 0; slot < slot_caches_.size() && !plan_.has_one_load(); ++slot) {
    const SweepBroadcast::Assignment& assignment = step_input.sweep_broadcast.slots[slot];
    if (needs_data(assignment, slot_caches_[slot]))
      wanted.insert(plan_.trials()[assignment.task.trial].load);
  }
  loads_.keep_only(wanted);
  if (step_input.site != nullptr && !step_input.sweep_broadcast.has_trials_to_start &&
      !needs_source(step_input.sweep_broadcast))
    step_input.site->drop_input();
}

}  // namespace bsp::runtime::sweep
