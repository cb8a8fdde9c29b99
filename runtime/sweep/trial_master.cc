#include "runtime/sweep/trial_master.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/protocol/step_limit.h"
#include "runtime/job/app_output.h"

namespace bsp::runtime::sweep {
namespace {

using detail::Moment;

void notify_in(const Plan& plan, const Lane& lane, Moment moment, uint64_t step,
               const Context& outer) {
  if (!lane.live->observers) return;
  Context context =
      plan.context(plan.trials()[lane.standing.task.trial], step, outer, &lane.live->accountant);
  lane.live->observers->notify(moment, lane.state.get(), context);
}

}  // namespace

TrialMaster::TrialMaster(const Plan& plan, Course& course, Lane& lane, Context& outer)
    : plan_(plan),
      lane_(lane),
      outer_(outer),
      task_(lane.standing.task),
      trial_(plan.trials()[task_.trial]),
      record_(course.records[task_.trial]) {}

void TrialMaster::notify(Moment moment, uint64_t step) {
  notify_in(plan_, lane_, moment, step, outer_);
}

void TrialMaster::start() {
  lane_.live = std::make_unique<Lane::Live>();
  lane_.state = trial_.app->make(Kind::kState);
  Context context = plan_.context(trial_, 0, outer_, &lane_.live->accountant);
  trial_.app->init(*lane_.state, context);
  lane_.live->observers = trial_.app->observers(detail::Side::kMaster);
  notify(Moment::kBeforeJob, 0);
  pass_on_remarks();
}

void TrialMaster::prepare(const Plan& plan, const Lane& lane, const Context& outer) {
  const Task& task = lane.standing.task;
  const detail::App& app = *plan.trials()[task.trial].app;
  if (!lane.live) {
    lane.live = std::make_unique<Lane::Live>();
    lane.live->observers = app.observers(detail::Side::kMaster);
    notify_in(plan, lane, Moment::kBeforeJob, 0, outer);
    lane.live->accountant.reset();  // The first leader's remarks are in the commit.
  }
  Lane::Live& live = *lane.live;
  if (std::exchange(live.prepared_step, task.step) == task.step) return;
  if (!task.has_halted) notify_in(plan, lane, Moment::kBeforeStep, task.step, outer);
  if (plan.traits().has_broadcast) {
    if (!live.broadcast) live.broadcast = app.make(Kind::kBroadcast);
    app.broadcast(*lane.state, *live.broadcast);
  }
  live.accumulates = plan.traits().combines && !task.has_halted &&
                     app.accumulates(live.broadcast ? *live.broadcast : *lane.state);
}

void TrialMaster::update(const Envelope& envelope, detail::Value& partial,
                         detail::ResultSource& results) {
  Accountant& accountant = lane_.live->accountant;
  accountant.close_round(record_.account, envelope.remarks);
  Context context = plan_.context(trial_, task_.step, outer_, &accountant);
  auto stage = stage_after(trial_.app->update(*lane_.state, partial, results, context));
  outer_.wants_checkpoint |= context.wants_checkpoint;
  notify(Moment::kAfterStep, task_.step);
  const Figures figures = pass_on_remarks();
  // A trial sits out some of the job's steps, so its metrics come with its own.
  if (!figures.empty()) outer_.metric(trial_.name, static_cast<double>(task_.step));

  if (plan_.traits().is_stateful && stage == proto::Progress::RUNNING && !envelope.head.is_active)
    stage = proto::Progress::CONVERGED;
  lane_.standing.stage =
      coord::within_step_limit(stage, task_.step, plan_.sweep().step_limit(), plan_.traits().name);
  task_.has_halted = lane_.standing.stage >= proto::Progress::CONVERGED;
  record_.trial.set_steps(task_.step++);
  if (const auto progress = figures.find("progress"); progress != figures.end())
    lane_.live->progress = std::clamp(progress->second, 0.0, 1.0);
  if (const auto limit = static_cast<double>(plan_.sweep().step_limit()); limit > 0) {
    lane_.live->progress =
        std::max(lane_.live->progress, static_cast<double>(record_.trial.steps()) / limit);
  }
  if (take_score(record_, figures) && !task_.has_halted)
    note_validation(record_, plan_.sweep().prune_after());
}

Figures TrialMaster::finish(const Envelope& envelope, const TrialFiles& files) {
  proto::Trial& trial = record_.trial;
  lane_.live->accountant.close_round(record_.account, envelope.remarks);
  notify(Moment::kAfterJob, trial.steps());
  // The log may have skipped the steps that had them, but never skips a trial's end.
  for (const auto& [name, value] : lane_.live->newest_metrics)
    outer_.metric((trial_.store_prefix + name).substr(0, kLongestName), value);
  pass_on_remarks();
  AppOutput output =
      finish_app(plan_.job(), *trial_.app, *lane_.state,
                 plan_.context(trial_, trial.steps(), outer_, nullptr), lane_.standing.stage);
  const auto add = [&trial](const std::string& name, uint64_t checksum) {
    proto::Trial::File& file = *trial.add_files();
    file.set_name(name);
    file.set_checksum(checksum);
  };
  std::vector<Envelope::Part> parts = envelope.head.parts;
  std::ranges::sort(parts, {}, &Envelope::Part::partition);
  for (const Envelope::Part& part : parts) add(part_file_name(part.partition), part.checksum);
  add(kResultFile, files.keep(output.result));
  for (const Output::File& file : output.files) add(file.name, files.keep(file.bytes));
  trial.set_summary(output.summary);
  if (const auto saved = lane_.live->history.of_saved_model(output.figures)) {
    outer_.metric("result/" + trial_.name, static_cast<double>(saved->step));
    for (const auto& [name, value] : saved->values)
      outer_.metric(("result/" + trial_.store_prefix + name).substr(0, kLongestName), value);
  }
  return std::move(output.figures);
}

Figures TrialMaster::pass_on_remarks() {
  proto::StepNote note;
  lane_.live->accountant.enter(note, record_.account);
  lane_.live->history.add(task_.step, note);
  Figures figures;
  for (const auto& metric : note.metrics()) {
    lane_.live->newest_metrics[metric.name()] = figures[metric.name()] = metric.value();
    outer_.metric((trial_.store_prefix + metric.name()).substr(0, kLongestName), metric.value());
  }
  for (const auto& message : note.messages()) {
    outer_.say(message.has_partition() ? fmt::format("{}, partition {}: {}", trial_.name,
                                                     message.partition(), message.text())
                                       : fmt::format("{}: {}", trial_.name, message.text()));
  }
  return figures;
}

}  // namespace bsp::runtime::sweep
