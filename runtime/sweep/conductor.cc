#include "runtime/sweep/conductor.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/sweep/trial_master.h"

namespace bsp::runtime::sweep {
namespace {

constexpr uint32_t kMostFailures = 3;

bool is_waiting(const Record& record) { return record.trial.state() == proto::Trial::WAITING; }
bool moves(const Lane& lane) { return lane.standing.task.moves; }

// No other is shown, and State is to stay small.
void keep_best_summary(Course& course) {
  std::map<std::string, proto::Trial*> best;  // By metric.
  for (Record& record : course.records) {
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
  throw Error(Status::kBadInput,
              fmt::format("--rank-by: a trial has ended without '{}'; it has {}{}", metric,
                          fmt::join(names, ", "),
                          figures.contains("validation_rows") ? "" : ", and no validation"));
}

}  // namespace

const std::string& Conductor::name_of(const Lane& lane) const {
  return plan_.trials()[lane.standing.task.trial].name;
}

void Conductor::begin() {
  files_.make_folder();
  settle();
}

Next Conductor::conclude_step(Answers& total, detail::ResultSource& results) {
  if (!plan_.traits().combines) total.gather(results);
  // After evade(), a commit shows that the job goes on.
  if (std::ranges::none_of(course_.lanes, moves)) context_.request_checkpoint();
  for (size_t number = 0; number < course_.lanes.size(); ++number) {
    Lane& lane = course_.lanes[number];
    Answers::Answer& answer = total.lanes[number];
    if (lane.is_empty()) continue;
    if (const auto& trouble = answer.envelope.head.trouble) {
      retry_or_fail(lane, *trouble);
    } else if (moves(lane)) {
      if (const auto own = trouble_in(name_of(lane), [&] { conclude(number, answer, results); }))
        fail(lane, *own);
    }
  }
  if (settle()) return Next::kConverged;
  auto done = static_cast<double>(std::ranges::count_if(course_.records, [](const Record& record) {
    return !record.is_open() || record.ending != proto::Trial::RUNNING;
  }));
  for (const Lane& lane : course_.lanes) done += lane.is_empty() ? 0 : lane.live->progress;
  if (done > 0) context_.metric("progress", done / static_cast<double>(course_.records.size()));
  return Next::kContinue;
}

void Conductor::conclude(size_t number, Answers::Answer& answer, detail::ResultSource& results) {
  Lane& lane = course_.lanes[number];
  Task& task = lane.standing.task;
  if (task.has_halted) return finish(lane, answer.envelope);
  task.is_fresh = lane.standing.is_suspect = false;
  if (!plan_.traits().is_stateful) lane.standing.failures = 0;
  const detail::App& app = *plan_.trials()[task.trial].app;
  LaneResults own(results, number);
  if (!plan_.traits().combines && app.traits().combines) answer.partial = own.total(app);
  TrialMaster(plan_, course_, lane, context_).update(answer.envelope, *answer.partial, own);
  if (task.has_halted && !plan_.traits().writes_parts && !plan_.traits().observes_workers)
    finish(lane, {});
}

void Conductor::finish(Lane& lane, const Envelope& envelope) {
  Record& record = course_.records[lane.standing.task.trial];
  const Figures figures = TrialMaster(plan_, course_, lane, context_).finish(envelope, files_);
  // Better now than after all the trials. One that we know may only be absent from this fold.
  const std::string& asked = plan_.sweep().ranking().metric();
  if (!take_score(record, figures) && !asked.empty() && !record.trial.has_score() &&
      lane.standing.task.trial == 0 &&
      !(is_more_better(asked) && figures.contains("validation_rows")))
    refuse_ranking(asked, figures);
  record.ending = proto::Trial::DONE;
  lane = {};
}

void Conductor::retry_or_fail(Lane& lane, const Trouble& trouble) {
  const uint32_t failures = ++lane.standing.failures;
  const uint32_t trial = lane.standing.task.trial;
  if (trouble.status == Status::kBadInput) return fail(lane, trouble);
  const std::string cause = fmt::format("{} (partition {}, step {})", trouble.cause,
                                        trouble.partition, lane.standing.task.step);
  if (failures == kMostFailures) return fail(lane, {trouble.partition, trouble.status, cause});
  context_.say(fmt::format("{} is tried again after: {}", name_of(lane), cause));
  if (!plan_.traits().is_stateful) return renew_ticket(lane);
  // Its partitions have changed, and only the whole job could go back to a checkpoint.
  start(lane, trial);
  lane.standing.failures = failures;
}

void Conductor::fail(Lane& lane, const Trouble& trouble) {
  Record& record = course_.records[lane.standing.task.trial];
  record.ending = proto::Trial::FAILED;
  record.trial.set_status(static_cast<int>(trouble.status));
  record.trial.set_cause(trouble.cause.substr(0, kLongestMessage));
  lane = {};
}

void Conductor::renew_ticket(Lane& lane) {
  lane.standing.task.ticket = ++course_.tickets;
  lane.standing.task.is_fresh = true;
}

void Conductor::start(Lane& lane, uint32_t trial) {
  course_.records[trial] = {};
  course_.records[trial].ranking = plan_.sweep().ranking();
  course_.records[trial].trial.set_state(proto::Trial::RUNNING);
  course_.changed.insert(trial);
  lane = {{.task = {.trial = trial, .step = 1}}};
  renew_ticket(lane);
  if (const auto trouble =
          trouble_in(name_of(lane), [&] { TrialMaster(plan_, course_, lane, context_).start(); }))
    fail(lane, *trouble);
}

bool Conductor::evade(coord::Failure& failure) {
  const auto moving = std::ranges::count_if(course_.lanes, moves);
  if (moving == 0) return false;
  if (moving == 1) {
    Lane& alone = *std::ranges::find_if(course_.lanes, moves);
    // A kill, a lack of memory or a timeout may not come again, so it must not shape the result.
    if (failure.crashed_in != name_of(alone)) {
      failure.cause = fmt::format("{}: {}", name_of(alone), failure.cause);
      return false;
    }
    const uint32_t partition = failure.culprit.value_or(proto::Culprit()).partition();
    fail(alone, {partition, Status::kFailed,
                 fmt::format("partition {} keeps failing in step {}; the first cause: {}",
                             partition, alone.standing.task.step, failure.first_cause)});
  }
  for (Lane& lane : course_.lanes) {
    if (lane.is_empty()) continue;
    lane.standing.is_suspect |= moves(lane);
    lane.standing.task.moves = false;
    renew_ticket(lane);
  }
  return true;
}

bool Conductor::settle() {
  do {
    pass_verdicts();
  } while (!fill_lanes());
  choose_movers();
  if (std::ranges::any_of(course_.records, &Record::is_open)) return false;
  if (!course_.is_lost()) return true;
  // One more step, so that the last causes are committed and shown. A job that fails at once leaves
  // no work behind.
  if (context_.step > 1 && !course_.changed.empty()) {
    context_.request_checkpoint();
    return false;
  }
  // The first is never pruned.
  const proto::Trial& first = course_.records.front().trial;
  throw Error(
      static_cast<Status>(first.status()),
      fmt::format("no trial has succeeded; {}: {}", plan_.trials().front().name, first.cause()));
}

void Conductor::pass_verdicts() {
  for (uint32_t trial = 0; trial < course_.records.size(); ++trial) {
    Record& record = course_.records[trial];
    if (!record.is_open()) continue;
    const Verdict verdict = plan_.sweep().prune_after() == 0
                                ? Verdict::kKeepsUp
                                : judge(course_.records, trial, plan_.settings());
    if (verdict == Verdict::kLags) close(trial, proto::Trial::PRUNED);
    if (verdict == Verdict::kKeepsUp && record.ending != proto::Trial::RUNNING)
      close(trial, record.ending);
  }
}

void Conductor::close(uint32_t trial, proto::Trial::State state) {
  Record& record = course_.records[trial];
  record.trial.set_state(state);
  course_.changed.insert(trial);
  if (state == proto::Trial::DONE) {
    for (const auto& counter : record.account.counters())
      context_.count(counter.name(), counter.value());
    keep_best_summary(course_);
  } else {
    record.trial.clear_files();
    record.trial.clear_summary();
    state == proto::Trial::PRUNED ? record.trial.clear_cause() : record.trial.clear_score();
  }
  record.account.Clear();
  for (Lane& lane : course_.lanes) {
    if (lane.standing.task.trial == trial) lane = {};
  }
}

bool Conductor::fill_lanes() {
  for (Lane& lane : course_.lanes) {
    if (lane.is_empty()) {
      const auto next = std::ranges::find_if(course_.records, is_waiting);
      if (next == course_.records.end()) continue;
      start(lane, next - course_.records.begin());
      if (lane.is_empty()) return false;
    }
    if (const auto trouble =
            trouble_in(name_of(lane), [&] { TrialMaster::prepare(plan_, lane, context_); })) {
      fail(lane, *trouble);
      return false;
    }
  }
  return true;
}

// A step in which all accumulate is much the cheaper, so those that do wait for the others to.
// Letters cannot wait.
void Conductor::choose_movers() {
  auto& lanes = course_.lanes;
  const auto suspect =
      std::ranges::find_if(lanes, [](const Lane& lane) { return lane.standing.is_suspect; });
  const bool holds_back =
      !plan_.traits().is_stateful && std::ranges::any_of(lanes, [](const Lane& lane) {
        return !lane.is_empty() && !lane.standing.task.has_halted && !lane.live->accumulates;
      });
  for (Lane& lane : lanes) {
    if (lane.is_empty()) continue;
    lane.standing.task.moves =
        suspect != lanes.end() ? &lane == &*suspect : !(holds_back && lane.live->accumulates);
  }
}

void give_orders(const Plan& plan, const Course& course, Orders& orders) {
  const detail::Traits& traits = plan.traits();
  orders.has_trials_to_start = std::ranges::any_of(course.records, is_waiting);
  orders.accumulates = traits.combines;
  for (size_t number = 0; number < course.lanes.size(); ++number) {
    const Lane& lane = course.lanes[number];
    const Task& task = lane.standing.task;
    Orders::Order& order = orders.lanes[number] = {task};
    if (lane.is_empty()) continue;
    TrialMaster::prepare(plan, lane, plan.job().context(0));
    if (!moves(lane)) continue;
    order.broadcast = traits.has_broadcast ? lane.live->broadcast.get() : lane.state.get();
    if (task.is_fresh && traits.has_cache && traits.has_broadcast) order.state = lane.state.get();
    orders.accumulates &= lane.live->accumulates;
  }
}

void tell_news(const Plan& plan, Course& course, proto::StepNote& note) {
  // In the end it is the summary's.
  const bool only_done = std::ranges::none_of(course.records, &Record::is_open);
  const proto::Ranking ranking = common_ranking(course.records, only_done);
  if (ranking.has_metric() &&
      std::exchange(course.ranking_told, ranking.metric()) != ranking.metric()) {
    *note.mutable_ranking() = ranking;
    // The scores that were told were by another metric.
    for (uint32_t number = 0; number < course.records.size(); ++number) {
      if (course.records[number].trial.has_score()) course.changed.insert(number);
    }
  }
  for (const uint32_t number : std::exchange(course.changed, {})) {
    const proto::Trial& known = course.records[number].trial;
    proto::Trial& told = *note.add_trials();
    told.set_name(plan.trials()[number].name);
    told.set_of(course.records.size());
    told.set_state(known.state());
    told.set_steps(known.steps());
    if (course.records[number].has_score_for(ranking)) told.set_score(known.score());
    if (known.state() == proto::Trial::FAILED) told.set_cause(known.cause());
    for (const proto::Recipe::Flag& option : plan.options_of(number)) *told.add_options() = option;
  }
}

}  // namespace bsp::runtime::sweep
