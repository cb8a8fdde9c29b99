#include "runtime/sweep/trial_master.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/protocol/app.h"
#include "runtime/app/app_output.h"

namespace bsp::runtime::sweep {
namespace {

using detail::Moment;

void notify_in(const Plan& plan, const TrialSlot& slot, Moment moment, uint64_t step,
               const Context& job_context) {
  if (!slot.transient->observers) return;
  Context context = plan.context(plan.trials()[slot.stored.task.trial], step, job_context,
                                 &slot.transient->telemetry);
  slot.transient->observers->notify(moment, slot.state.get(), context);
}

}  // namespace

TrialMaster::TrialMaster(const Plan& plan, SweepState& sweep_state, TrialSlot& slot,
                         Context& job_context)
    : plan_(plan),
      slot_(slot),
      job_context_(job_context),
      task_(slot.stored.task),
      trial_(plan.trials()[task_.trial]),
      record_(sweep_state.records[task_.trial]) {}

void TrialMaster::notify(Moment moment, uint64_t step) {
  notify_in(plan_, slot_, moment, step, job_context_);
}

void TrialMaster::start() {
  slot_.transient = std::make_unique<TrialSlot::Transient>();
  slot_.state = trial_.app->make(Kind::kState);
  Context context = plan_.context(trial_, 0, job_context_, &slot_.transient->telemetry);
  trial_.app->init(*slot_.state, context);
  slot_.transient->observers = trial_.app->observers(detail::Side::kMaster);
  notify(Moment::kBeforeJob, 0);
  forward_telemetry();
}

void TrialMaster::prepare(const Plan& plan, const TrialSlot& slot, const Context& job_context) {
  const TrialTask& task = slot.stored.task;
  const detail::App& app = *plan.trials()[task.trial].app;
  if (!slot.transient) {
    slot.transient = std::make_unique<TrialSlot::Transient>();
    slot.transient->observers = app.observers(detail::Side::kMaster);
    notify_in(plan, slot, Moment::kBeforeJob, 0, job_context);
    slot.transient->telemetry.reset();  // An earlier leader has committed this.
  }
  TrialSlot::Transient& transient = *slot.transient;
  if (std::exchange(transient.prepared_step, task.step) == task.step) return;
  if (!task.has_halted) notify_in(plan, slot, Moment::kBeforeStep, task.step, job_context);
  if (plan.traits().has_broadcast) {
    if (!transient.broadcast) transient.broadcast = app.make(Kind::kBroadcast);
    app.broadcast(*slot.state, *transient.broadcast);
  }
  transient.accumulates = plan.traits().combines && !task.has_halted &&
                          app.accumulates(transient.broadcast ? *transient.broadcast : *slot.state);
}

void TrialMaster::update(const Envelope& envelope, detail::Value& partial,
                         detail::ResultSource& results) {
  TelemetryCollector& telemetry = slot_.transient->telemetry;
  telemetry.close_round(record_.totals, envelope.telemetry);
  Context context = plan_.context(trial_, task_.step, job_context_, &telemetry);
  auto stage = stage_after(trial_.app->update(*slot_.state, partial, results, context));
  job_context_.wants_checkpoint |= context.wants_checkpoint;
  notify(Moment::kAfterStep, task_.step);
  const Figures figures = forward_telemetry();
  // A trial skips some of the job's steps, so its own step is sent with its metrics.
  if (!figures.empty()) job_context_.metric(trial_.name, static_cast<double>(task_.step));

  if (plan_.traits().is_stateful && stage == proto::Progress::RUNNING && !envelope.head.is_active)
    stage = proto::Progress::CONVERGED;
  slot_.stored.stage =
      coord::within_step_limit(stage, task_.step, plan_.sweep().step_limit(), plan_.traits().name);
  task_.has_halted = slot_.stored.stage >= proto::Progress::CONVERGED;
  record_.trial.set_steps(task_.step++);
  if (const auto progress = figures.find("progress"); progress != figures.end())
    slot_.transient->progress = std::clamp(progress->second, 0.0, 1.0);
  if (const auto limit = static_cast<double>(plan_.sweep().step_limit()); limit > 0) {
    slot_.transient->progress =
        std::max(slot_.transient->progress, static_cast<double>(record_.trial.steps()) / limit);
  }
  if (take_score(record_, figures) && !task_.has_halted)
    count_validation(record_, plan_.sweep().prune_after());
}

Figures TrialMaster::finish(const Envelope& envelope, const TrialFiles& files) {
  proto::Trial& trial = record_.trial;
  slot_.transient->telemetry.close_round(record_.totals, envelope.telemetry);
  notify(Moment::kAfterJob, trial.steps());
  // The log may have skipped the steps that had them, but never skips a trial's end.
  for (const auto& [name, value] : slot_.transient->newest_metrics)
    job_context_.metric((trial_.store_prefix + name).substr(0, kLongestName), value);
  forward_telemetry();
  AppOutput output =
      finish_app(plan_.job(), *trial_.app, *slot_.state,
                 plan_.context(trial_, trial.steps(), job_context_, nullptr), slot_.stored.stage);
  const auto add = [&trial](const std::string& name, uint64_t checksum) {
    proto::Trial::File& file = *trial.add_files();
    file.set_name(name);
    file.set_checksum(checksum);
  };
  std::vector<Envelope::Part> parts = envelope.head.parts;
  std::ranges::sort(parts, {}, &Envelope::Part::partition);
  for (const Envelope::Part& part : parts) add(part_file_name(part.partition), part.checksum);
  add(kResultFile, files.store(output.result));
  for (const Output::File& file : output.files) add(file.name, files.store(file.bytes));
  trial.set_summary(output.summary);
  if (const auto saved = slot_.transient->history.of_saved_model(output.figures)) {
    job_context_.metric("result/" + trial_.name, static_cast<double>(saved->step));
    for (const auto& [name, value] : saved->values)
      job_context_.metric(("result/" + trial_.store_prefix + name).substr(0, kLongestName), value);
  }
  return std::move(output.figures);
}

Figures TrialMaster::forward_telemetry() {
  proto::StepNote note;
  slot_.transient->telemetry.enter(note, record_.totals);
  slot_.transient->history.add(task_.step, note);
  Figures figures;
  for (const auto& metric : note.metrics()) {
    slot_.transient->newest_metrics[metric.name()] = figures[metric.name()] = metric.value();
    job_context_.metric((trial_.store_prefix + metric.name()).substr(0, kLongestName),
                        metric.value());
  }
  for (const auto& message : note.messages()) {
    job_context_.say(message.has_partition() ? fmt::format("{}, partition {}: {}", trial_.name,
                                                           message.partition(), message.text())
                                             : fmt::format("{}: {}", trial_.name, message.text()));
  }
  return figures;
}

}  // namespace bsp::runtime::sweep
