#include "runtime/sweep/trial_scheduler.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/sweep/trial_master.h"

namespace bsp::runtime::sweep {
namespace {

constexpr uint32_t kMostFailures = 3;

bool is_waiting(const TrialRecord& record) { return record.trial.state() == proto::Trial::WAITING; }
bool is_scheduled(const TrialSlot& slot) { return slot.stored.task.is_scheduled; }

// Only the best trial's summary is shown, so the others are dropped to keep State small.
void keep_best_summary(SweepState& sweep_state) {
  std::map<std::string, proto::Trial*> best;  // By metric.
  for (TrialRecord& record : sweep_state.records) {
    proto::Trial* trial = &record.trial;
    if (trial->state() != proto::Trial::DONE || !trial->has_summary()) continue;
    proto::Trial*& leader = best[trial->has_score() ? record.ranking.metric() : ""];
    if (leader == nullptr || is_better(trial->score(), leader->score(), record.ranking))
      std::swap(leader, trial);
    if (trial != nullptr) trial->clear_summary();
  }
}

[[noreturn]] void refuse_ranking(const std::string& metric, const Figures& figures) {
  std::vector<std::string> names;
  for (const auto& [name, value] : figures) names.push_back(name);
  refuse("--rank-by: a trial has ended without '{}'; it has {}{}", metric, fmt::join(names, ", "),
         figures.contains("validation_rows") ? "" : ", and no validation");
}

}  // namespace

const std::string& TrialScheduler::name_of(const TrialSlot& slot) const {
  return plan_.trials()[slot.stored.task.trial].name;
}

void TrialScheduler::begin() {
  files_.make_folder();
  plan_next_step();
}

Next TrialScheduler::update(SweepPartial& total, detail::ResultSource& results) {
  if (!plan_.traits().combines) total.gather(results);
  // The step was emptied after crashes. A commit shows the supervisor that the job makes progress.
  if (std::ranges::none_of(sweep_state_.slots, is_scheduled)) context_.request_checkpoint();
  for (size_t number = 0; number < sweep_state_.slots.size(); ++number) {
    TrialSlot& slot = sweep_state_.slots[number];
    SweepPartial::TrialPartial& answer = total.slots[number];
    if (slot.is_empty()) continue;
    if (const auto& error = answer.envelope.head.error) {
      retry_or_fail(slot, *error);
    } else if (is_scheduled(slot)) {
      if (const auto own =
              catch_trial_error(name_of(slot), [&] { update_trial(number, answer, results); }))
        fail(slot, *own);
    }
  }
  if (plan_next_step()) return Next::kConverged;
  auto done = static_cast<double>(
      std::ranges::count_if(sweep_state_.records, [](const TrialRecord& record) {
        return !record.is_open() || record.final_state != proto::Trial::RUNNING;
      }));
  for (const TrialSlot& slot : sweep_state_.slots)
    done += slot.is_empty() ? 0 : slot.transient->progress;
  if (done > 0)
    context_.metric("progress", done / static_cast<double>(sweep_state_.records.size()));
  return Next::kContinue;
}

void TrialScheduler::update_trial(size_t number, SweepPartial::TrialPartial& answer,
                                  detail::ResultSource& results) {
  TrialSlot& slot = sweep_state_.slots[number];
  TrialTask& task = slot.stored.task;
  if (task.has_halted) return finish(slot, answer.envelope);
  task.is_fresh = slot.stored.is_suspect = false;
  if (!plan_.traits().is_stateful) slot.stored.failures = 0;
  const detail::App& app = *plan_.trials()[task.trial].app;
  SlotResults own(results, number);
  if (!plan_.traits().combines && app.traits().combines) answer.partial = own.total(app);
  TrialMaster(plan_, sweep_state_, slot, context_).update(answer.envelope, *answer.partial, own);
  if (task.has_halted && !plan_.traits().writes_parts && !plan_.traits().observes_workers)
    finish(slot, {});
}

void TrialScheduler::finish(TrialSlot& slot, const Envelope& envelope) {
  TrialRecord& record = sweep_state_.records[slot.stored.task.trial];
  const Figures figures = TrialMaster(plan_, sweep_state_, slot, context_).finish(envelope, files_);
  // A mistyped --rank-by is refused after the first trial. A known metric may be absent from one
  // fold only.
  const std::string& asked = plan_.sweep().ranking().metric();
  if (!take_score(record, figures) && !asked.empty() && !record.trial.has_score() &&
      slot.stored.task.trial == 0 &&
      !(is_more_better(asked) && figures.contains("validation_rows")))
    refuse_ranking(asked, figures);
  record.final_state = proto::Trial::DONE;
  slot = {};
}

void TrialScheduler::retry_or_fail(TrialSlot& slot, const TrialError& error) {
  const uint32_t failures = ++slot.stored.failures;
  const uint32_t trial = slot.stored.task.trial;
  if (error.status == Status::kBadInput) return fail(slot, error);
  const std::string cause = fmt::format("{} (partition {}, step {})", error.cause, error.partition,
                                        slot.stored.task.step);
  if (failures == kMostFailures) return fail(slot, {error.partition, error.status, cause});
  context_.say(fmt::format("{} is tried again after: {}", name_of(slot), cause));
  if (!plan_.traits().is_stateful) return begin_attempt(slot);
  // Its partitions have changed, and only the whole job could go back to a checkpoint.
  start(slot, trial);
  slot.stored.failures = failures;
}

void TrialScheduler::fail(TrialSlot& slot, const TrialError& error) {
  TrialRecord& record = sweep_state_.records[slot.stored.task.trial];
  record.final_state = proto::Trial::FAILED;
  record.trial.set_status(static_cast<int>(error.status));
  record.trial.set_cause(error.cause.substr(0, kLongestMessage));
  slot = {};
}

void TrialScheduler::begin_attempt(TrialSlot& slot) {
  slot.stored.task.attempt = ++sweep_state_.attempts;
  slot.stored.task.is_fresh = true;
}

void TrialScheduler::start(TrialSlot& slot, uint32_t trial) {
  sweep_state_.records[trial] = {};
  sweep_state_.records[trial].ranking = plan_.sweep().ranking();
  sweep_state_.records[trial].trial.set_state(proto::Trial::RUNNING);
  sweep_state_.changed.insert(trial);
  slot = {{.task = {.trial = trial, .step = 1}}};
  begin_attempt(slot);
  if (const auto error = catch_trial_error(
          name_of(slot), [&] { TrialMaster(plan_, sweep_state_, slot, context_).start(); }))
    fail(slot, *error);
}

bool TrialScheduler::skip_crashing_work(coord::Failure& failure) {
  const auto moving = std::ranges::count_if(sweep_state_.slots, is_scheduled);
  if (moving == 0) return false;
  if (moving == 1) {
    TrialSlot& alone = *std::ranges::find_if(sweep_state_.slots, is_scheduled);
    // A kill, a lack of memory or a timeout may not come again, so it must not shape the result.
    if (failure.crashed_in != name_of(alone)) {
      failure.trial = name_of(alone);
      return false;
    }
    // The message counts the trial's own steps.
    failure.step = alone.stored.task.step;
    failure.description = fmt::format("partition {}", failure.partition.value_or(0));
    sweep_state_.records[alone.stored.task.trial].trial.set_failure(to_json(failure));
    fail(alone, {.cause = failure.message()});
  }
  for (TrialSlot& slot : sweep_state_.slots) {
    if (slot.is_empty()) continue;
    slot.stored.is_suspect |= is_scheduled(slot);
    slot.stored.task.is_scheduled = false;
    begin_attempt(slot);
  }
  return true;
}

bool TrialScheduler::plan_next_step() {
  do {
    close_decided_trials();
  } while (!fill_slots());
  schedule_step();
  if (std::ranges::any_of(sweep_state_.records, &TrialRecord::is_open)) return false;
  if (!sweep_state_.all_failed()) return true;
  // One more step, so that the last causes are committed and shown. A job that fails at once leaves
  // no work behind.
  if (context_.step > 1 && !sweep_state_.changed.empty()) {
    context_.request_checkpoint();
    return false;
  }
  // The first is never pruned.
  const proto::Trial& first = sweep_state_.records.front().trial;
  throw Error(
      static_cast<Status>(first.status()),
      fmt::format("no trial has succeeded; {}: {}", plan_.trials().front().name, first.cause()),
      ErrorKind::kAllTrialsFailed);
}

void TrialScheduler::close_decided_trials() {
  for (uint32_t trial = 0; trial < sweep_state_.records.size(); ++trial) {
    TrialRecord& record = sweep_state_.records[trial];
    if (!record.is_open()) continue;
    const Pruning pruning = plan_.sweep().prune_after() == 0
                                ? Pruning::kKeep
                                : decide_pruning(sweep_state_.records, trial, plan_.settings());
    if (pruning == Pruning::kPrune) close(trial, proto::Trial::PRUNED);
    if (pruning == Pruning::kKeep && record.final_state != proto::Trial::RUNNING)
      close(trial, record.final_state);
  }
}

void TrialScheduler::close(uint32_t trial, proto::Trial::State state) {
  TrialRecord& record = sweep_state_.records[trial];
  record.trial.set_state(state);
  sweep_state_.changed.insert(trial);
  if (state == proto::Trial::DONE) {
    for (const auto& counter : record.totals.counters())
      context_.count(counter.name(), counter.value());
    keep_best_summary(sweep_state_);
  } else {
    record.trial.clear_files();
    record.trial.clear_summary();
    state == proto::Trial::PRUNED ? record.trial.clear_cause() : record.trial.clear_score();
  }
  record.totals.Clear();
  for (TrialSlot& slot : sweep_state_.slots) {
    if (slot.stored.task.trial == trial) slot = {};
  }
}

bool TrialScheduler::fill_slots() {
  for (TrialSlot& slot : sweep_state_.slots) {
    if (slot.is_empty()) {
      const auto next = std::ranges::find_if(sweep_state_.records, is_waiting);
      if (next == sweep_state_.records.end()) continue;
      start(slot, next - sweep_state_.records.begin());
      if (slot.is_empty()) return false;
    }
    if (const auto error = catch_trial_error(
            name_of(slot), [&] { TrialMaster::prepare(plan_, slot, context_); })) {
      fail(slot, *error);
      return false;
    }
  }
  return true;
}

// A step is much cheaper if all its trials accumulate, so those that do wait until the others do
// too. Stateful trials never wait, since their letters would be lost.
void TrialScheduler::schedule_step() {
  auto& slots = sweep_state_.slots;
  const auto suspect =
      std::ranges::find_if(slots, [](const TrialSlot& slot) { return slot.stored.is_suspect; });
  const bool delays_accumulating =
      !plan_.traits().is_stateful && std::ranges::any_of(slots, [](const TrialSlot& slot) {
        return !slot.is_empty() && !slot.stored.task.has_halted && !slot.transient->accumulates;
      });
  for (TrialSlot& slot : slots) {
    if (slot.is_empty()) continue;
    slot.stored.task.is_scheduled = suspect != slots.end()
                                        ? &slot == &*suspect
                                        : !(delays_accumulating && slot.transient->accumulates);
  }
}

void make_broadcast(const Plan& plan, const SweepState& sweep_state,
                    SweepBroadcast& sweep_broadcast) {
  const detail::Traits& traits = plan.traits();
  sweep_broadcast.has_trials_to_start = std::ranges::any_of(sweep_state.records, is_waiting);
  sweep_broadcast.accumulates = traits.combines;
  for (size_t number = 0; number < sweep_state.slots.size(); ++number) {
    const TrialSlot& slot = sweep_state.slots[number];
    const TrialTask& task = slot.stored.task;
    SweepBroadcast::Slot& assigned = sweep_broadcast.slots[number] = {task};
    if (slot.is_empty()) continue;
    TrialMaster::prepare(plan, slot, plan.job().context(0));
    if (!is_scheduled(slot)) continue;
    assigned.broadcast = traits.has_broadcast ? slot.transient->broadcast.get() : slot.state.get();
    if (task.is_fresh && traits.has_cache && traits.has_broadcast)
      assigned.state = slot.state.get();
    sweep_broadcast.accumulates &= slot.transient->accumulates;
  }
}

void report_changes(const Plan& plan, SweepState& sweep_state, proto::StepNote& note) {
  // Once all trials have ended, this is the ranking that the summary uses.
  const bool only_done = std::ranges::none_of(sweep_state.records, &TrialRecord::is_open);
  const proto::Ranking ranking = common_ranking(sweep_state.records, only_done);
  if (ranking.has_metric() &&
      std::exchange(sweep_state.reported_ranking, ranking.metric()) != ranking.metric()) {
    *note.mutable_ranking() = ranking;
    // The scores that were reported before are of another metric.
    for (uint32_t number = 0; number < sweep_state.records.size(); ++number) {
      if (sweep_state.records[number].trial.has_score()) sweep_state.changed.insert(number);
    }
  }
  for (const uint32_t number : std::exchange(sweep_state.changed, {})) {
    const proto::Trial& known = sweep_state.records[number].trial;
    proto::Trial& reported = *note.add_trials();
    reported.set_name(plan.trials()[number].name);
    reported.set_of(sweep_state.records.size());
    reported.set_state(known.state());
    reported.set_steps(known.steps());
    if (sweep_state.records[number].has_score_for(ranking)) reported.set_score(known.score());
    if (known.state() == proto::Trial::FAILED) {
      reported.set_cause(known.cause());
      if (known.has_failure()) reported.set_failure(known.failure());
    }
    for (const proto::JobParameters::Flag& option : plan.options_of(number))
      *reported.add_options() = option;
  }
}

}  // namespace bsp::runtime::sweep
