#include "runtime/sweep/bench.h"

#include <algorithm>

#include "bsp/output.h"
#include "runtime/sweep/shared_site.h"

namespace bsp::runtime::sweep {

using detail::Moment;

Bench::Bench(const Plan& plan)
    : plan_(plan), seats_(plan.lanes()), loads_(plan), no_data_(plan.any_app().make(Kind::kData)) {}

bool Bench::needs_data(const Orders::Order& order, const Seat& seat) const {
  const Task& task = order.task;
  if (task.ticket == 0) return false;
  if (seat.ticket != task.ticket) return true;
  if (plan_.traits().is_stateful) return !seat.has_dropped_input;
  // No app's answer depends on the Broadcast, which a waiting trial lacks.
  return task.has_halted || !seat.cache || seat.cache->needs_data(*this);
}

bool Bench::needs_source(const Orders& orders) const {
  // A step without trials says nothing of those to come.
  bool is_empty = true;
  for (size_t lane = 0; lane < seats_.size(); ++lane) {
    const Orders::Order& order = orders.lanes[lane];
    is_empty &= order.task.ticket == 0;
    if (needs_data(order, seats_[lane]) && loads_.find(plan_.trials()[order.task.trial]) == nullptr)
      return true;
  }
  return is_empty;
}

const Loaded& Bench::loaded_for(const Trial& trial, const Visit& visit) {
  if (plan_.has_one_load()) return visit.source().shared();
  const Loaded* held = loads_.find(trial);
  return held != nullptr ? *held : loads_.add(trial, visit.source(), visit.outer);
}

void Bench::step(const Visit& visit, Answers& answers) {
  for (size_t lane = 0; lane < seats_.size() && !visit.outer.cancelled(); ++lane) {
    const Task& task = visit.orders.lanes[lane].task;
    Seat& seat = seats_[lane];
    if (seat.ticket != task.ticket) seat = {task.ticket};
    if (task.ticket == 0) continue;
    const bool lacks_cache = plan_.traits().has_cache && !seat.cache && !task.has_halted;
    // It threw here, but a backup's answer counted. The runtime now restores the whole Bench.
    if (lacks_cache && !task.is_fresh && course_ == nullptr)
      throw Error(Status::kFailed, "a trial has failed on this worker, and not on another");
    Answers::Answer& answer = answers.lanes[lane];
    auto trouble = trouble_in(plan_.trials()[task.trial].name, [&] {
      if (lacks_cache && (task.moves || !task.is_fresh)) restore(visit, lane);
      if (task.moves) take_turn(visit, lane, answer);
    });
    if (!trouble) {
      if (seat.cache && !seat.cache->needs_data(*this)) seat.cache->put_away();
      continue;
    }
    trouble->partition = visit.outer.partition;
    answer.envelope.note(std::move(trouble));
    plan_.any_app().clear(*answer.partial);
    seat.cache = nullptr;
  }
  course_ = nullptr;
  free_input(visit);
}

void Bench::restore(const Visit& visit, size_t lane) {
  const Orders::Order& order = visit.orders.lanes[lane];
  const Trial& trial = plan_.trials()[order.task.trial];
  const detail::Value& state = !order.task.is_fresh     ? *course_->lanes[lane].state
                               : order.state != nullptr ? *order.state
                                                        : *order.broadcast;
  Context silent = plan_.context(trial, order.task.step, visit.outer, nullptr);
  seats_[lane].cache = std::make_unique<StoredCache>(*trial.app, plan_.job());
  trial.app->restore(*loaded_for(trial, visit).data, state, seats_[lane].cache->value(), silent);
}

void Bench::observe(const Visit& visit, size_t lane, Remarks& remarks) {
  const Task& task = visit.orders.lanes[lane].task;
  const Trial& trial = plan_.trials()[task.trial];
  Seat& seat = seats_[lane];
  if (std::exchange(seat.is_observed, true)) return;
  seat.observers = trial.app->observers(detail::Side::kWorker);
  Context context = plan_.context(trial, 0, visit.outer, task.step == 1 ? &remarks : nullptr);
  if (seat.observers) seat.observers->notify(Moment::kBeforeJob, nullptr, context);
}

void Bench::take_turn(const Visit& visit, size_t lane, Answers::Answer& answer) {
  const Task& task = visit.orders.lanes[lane].task;
  Remarks& remarks = answer.envelope.remarks;
  remarks.speak_for(visit.outer.partition);
  observe(visit, lane, remarks);
  Context context = plan_.context(plan_.trials()[task.trial], task.step, visit.outer, &remarks);
  const auto notify = [&](Moment moment) {
    if (const auto& observers = seats_[lane].observers) observers->notify(moment, nullptr, context);
  };
  if (!task.has_halted) notify(Moment::kBeforeStep);
  call_app(visit, lane, answer, context);
  notify(task.has_halted ? Moment::kAfterJob : Moment::kAfterStep);
}

void Bench::call_app(const Visit& visit, size_t lane, Answers::Answer& answer, Context& context) {
  const Orders::Order& order = visit.orders.lanes[lane];
  const Trial& trial = plan_.trials()[order.task.trial];
  const detail::Value& broadcast = *order.broadcast;
  Envelope::Head& head = answer.envelope.head;
  Seat& seat = seats_[lane];
  // What load() has said counts with the first step.
  bool owes_remarks = order.task.step == 1;
  const auto data = [&]() -> const detail::Value& {
    if (!owes_remarks && visit.site == nullptr && !needs_data(order, seat)) return *no_data_;
    const Loaded& loaded = loaded_for(trial, visit);
    if (std::exchange(owes_remarks, false)) answer.envelope.remarks.add(loaded.remarks);
    return *loaded.data;
  };
  std::optional<SharedSite::Turn> turn;
  if (visit.site != nullptr) turn.emplace(*visit.site, lane, data, seat.has_dropped_input);

  if (order.task.has_halted) {
    PartFile file;
    turn ? trial.app->write_at(*turn, broadcast, file, context)
         : trial.app->write(data(), broadcast, file, context);
    if (plan_.traits().writes_parts)
      head.parts.push_back({context.partition, visit.files.keep(file.bytes())});
    return;
  }
  head.computed = order.task.trial;
  if (!turn) {
    const detail::Value& input = data();
    return trial.app->compute(input, seat.cache ? &seat.cache->value() : nullptr, broadcast,
                              *answer.partial, context);
  }
  trial.app->compute_at(*turn, broadcast, *answer.partial, context);
  head.is_active |= turn->end();
}

void Bench::free_input(const Visit& visit) {
  std::set<uint32_t> wanted;
  for (size_t lane = 0; lane < seats_.size() && !plan_.has_one_load(); ++lane) {
    const Orders::Order& order = visit.orders.lanes[lane];
    if (needs_data(order, seats_[lane])) wanted.insert(plan_.trials()[order.task.trial].load);
  }
  loads_.keep_only(wanted);
  if (visit.site != nullptr && !visit.orders.has_trials_to_start && !needs_source(visit.orders))
    visit.site->drop_input();
}

}  // namespace bsp::runtime::sweep
