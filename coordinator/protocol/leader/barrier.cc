#include "coordinator/protocol/leader/barrier.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "coordinator/protocol/combine_tree.h"

namespace bsp::coord {

using proto::Message;

void Barrier::open(bool may_leave_out) {
  for (const auto& route : routes_) route->prepare(context_.round);
  broadcast_ = context_.app.open(context_.round);
  for (const auto& route : routes_) route->reset(broadcast_);
  is_open_ = all_voted_to_halt_ = true;
  answered_.clear();
  lost_answers_.clear();
  may_have_duplicates_ = false;
  failures_.clear();
  if (auto earlier = earlier_failures_.extract({context_.step(), context_.round.phase()}))
    failures_ = std::move(earlier.mapped());
  stragglers_.open_round();
  may_leave_out_at_.reset();
  completed_at_.reset();
  if (const auto& parameters = context_.spec.parameters();
      may_leave_out && parameters.min_ratio() < 1) {
    may_leave_out_at_ = context_.actions.now() + Duration(parameters.min_wait_us());
    context_.actions.wake_by(*may_leave_out_at_);
  }
  refresh_assignment();
  for (auto& [id, worker] : participants_) ask(id, worker, assignment_.share(id), Why::kOpening);
  for (const auto& route : routes_) route->start();
}

bool Barrier::is_complete() const {
  if (!is_open_) return false;
  if (is_all_answered()) return std::ranges::none_of(routes_, &Route::is_pending);
  if (!may_leave_out_at_ || context_.actions.now() < *may_leave_out_at_) return false;
  const double needed = context_.spec.parameters().min_ratio() * context_.shape.partitions;
  if (answered_.empty() || answered_.count() < needed) return false;
  // A partition that is still being loaded is not slow.
  PartitionSet loaded = answered_;
  for (const auto& [id, worker] : participants_) loaded.add(assignment_.holder(id).loaded);
  return loaded.contains(context_.shape.all());
}

PartitionSet Barrier::close() {
  is_open_ = false;
  broadcast_ = nullptr;
  for (const auto& route : routes_) route->reset(nullptr);
  for (auto& [id, worker] : participants_) {
    if (!worker.owed.empty()) {
      withdraw(id, worker, PartitionSet(worker.owed));
      on_overtaken(id);
    }
    worker.has_broadcast = false;
  }
  return is_all_answered() ? PartitionSet() : PartitionSet(context_.shape.all()) - answered_;
}

void Barrier::abandon() {
  if (is_open_) earlier_failures_[{context_.step(), context_.round.phase()}] = failures_;
  for (auto& [id, worker] : participants_) worker = {};
  close();
}

void Barrier::describe(proto::JobStatus& status) const {
  status.set_partitions(context_.shape.partitions);
  status.set_answered(answered_.count());
  status.set_wait(participants_.empty() ? proto::JobStatus::WORKERS : proto::JobStatus::TRANSFER);
  for (proto::JobStatus::Worker& row : *status.mutable_workers()) {
    owed_by(WorkerId(row.session())).write_to(row.mutable_owes());
    if (!row.owes().empty()) status.set_wait(proto::JobStatus::PARTITIONS);
  }
}

void Barrier::on_result(WorkerId from, const proto::Result& result, const io::Payload& payload) {
  Participant& worker = participants_.at(from);
  const bool was_busy = !worker.owed.empty();
  BSP_CHECK(result.nodes_size() == 2 * result.sizes_size());
  const auto node_at = [&](int i) { return Range{result.nodes(2 * i), result.nodes(2 * i + 1)}; };
  bool has_duplicate = false;
  for (int i = 0; i < result.sizes_size(); ++i) {
    BSP_CHECK(is_tree_node(node_at(i), context_.shape.partitions));
    has_duplicate |= answered_.intersects(node_at(i));
  }
  uint64_t offset = 0;
  for (int i = 0; i < result.sizes_size(); ++i) {
    BSP_CHECK(result.sizes(i) <= payload.size() - offset);
    const Range node = node_at(i);
    const io::Payload bytes = payload.part(offset, result.sizes(i));
    offset += bytes.size();
    worker.owed.remove(node);
    // A combined answer cannot be taken apart, so one that overlaps another is dropped whole.
    if (result.is_accumulated() ? has_duplicate : answered_.intersects(node)) continue;
    answered_.add(node);
    context_.app.accept(node, bytes);
    for (const auto& route : routes_) route->on_accepted(from, node, result, i);
    all_voted_to_halt_ &= result.votes_to_halt();
    // After a rollback every partition is computed again, so only its own answer clears one.
    if (assignment_.is_pinned()) {
      failures_.forgive_deaths(node);
    } else if (!lost_answers_.contains(node)) {
      failures_.forgive_deaths();
    }
    if (may_have_duplicates_) withdraw_duplicates(from, node);
  }
  std::optional<Time> now;
  if (was_busy && worker.owed.empty())
    stragglers_.finished(from, now.emplace(context_.actions.now()));
  if (has_duplicate || failures_.has_suspects()) reassign();
  if (is_all_answered()) {
    for (const auto& route : routes_) route->on_all_answered();
    if (is_complete()) completed_at_ = now;
  } else if (stragglers_.take_pace_known() || may_have_duplicates_) {
    watch_stragglers();
  }
}

void Barrier::on_wake() {
  if (!is_open_) return;
  if (may_leave_out_at_ && context_.actions.now() < *may_leave_out_at_)
    context_.actions.wake_by(*may_leave_out_at_);
  for (const auto& route : routes_) route->on_wake();
  watch_stragglers();
}

LostWork Barrier::on_failure(WorkerId from, const proto::Failure& report) {
  if (report.is_damage()) return {LostWork::Extent::kCheckpoint, report.cause()};
  const uint32_t partition = report.partition() % context_.shape.partitions;
  const Failure failure{.status = static_cast<Status>(report.status()),
                        .cause = report.cause(),
                        .kind = static_cast<ErrorKind>(report.kind()),
                        .role = "worker",
                        .process = assignment_.process(from)};
  if (failure.status == Status::kBadInput) throw FatalError{failure};
  if (auto first = failures_.threw(partition, failure)) give_up_on(partition, *first);
  context_.actions.emit(
      event::Retried{failure.process, context_.round.step(), partition, failure.cause});
  participants_.at(from).owed.remove(
      PartitionSet::from_pairs(report.abandoned(), context_.shape.partitions));
  return {LostWork::Extent::kPartitions, fmt::format("partition {} failed", partition)};
}

void Barrier::on_lost(WorkerId id, const Failure& loss, bool is_blameless) {
  const Participant worker = std::move(participants_.extract(id).mapped());
  stragglers_.remove(id);
  for (const auto& route : routes_) {
    const PartitionSet lost = route->on_lost(id);
    answered_.remove(lost);
    lost_answers_.add(lost);
  }
  if (!is_blameless) {
    if (auto first = failures_.died(worker.owed, worker.is_isolated, loss))
      give_up_on(worker.owed.front(), *first);
  }
  refresh_assignment();
}

void Barrier::give_up_on(uint32_t partition, Failure failure) const {
  constexpr std::array kPhases{"loading", "stepping", "writing", "saving"};
  failure.partition = partition;
  failure.description = context_.app.describe(partition);
  failure.step = context_.round.step();
  failure.phase = kPhases.at(context_.round.phase());
  throw FatalError{std::move(failure)};
}

void Barrier::redo(const LostWork& lost) {
  if (lost.extent == LostWork::Extent::kPartitions) return reassign();
  for (auto& [id, worker] : participants_) {
    withdraw(id, worker, PartitionSet(worker.owed));
    worker.has_broadcast = false;
  }
  context_.round.set_attempt(context_.round.attempt() + 1);
  open(may_leave_out_at_.has_value());
}

void Barrier::refresh_assignment() {
  for (const WorkerId id : stragglers_.take_due_for_retry(context_.actions.now(), context_.step()))
    assignment_.unbench(id);
  assignment_.refresh();
}

void Barrier::reassign() {
  refresh_assignment();
  if (!is_open_) return;
  PartitionSet loaded_in_place;
  for (const auto& [id, worker] : participants_)
    loaded_in_place.add(assignment_.share(id) & assignment_.holder(id).loaded);
  PartitionSet accounted_for = answered_;
  for (auto& [id, worker] : participants_) {
    // Work that is now another's goes there, unless only this worker has it loaded.
    const Placement::Holder& holder = assignment_.holder(id);
    withdraw(
        id, worker,
        worker.owed - assignment_.share(id) - holder.spare - (holder.loaded - loaded_in_place));
    accounted_for.add(worker.owed);
  }
  for (auto& [id, worker] : participants_)
    ask(id, worker, assignment_.share(id) - accounted_for, Why::kReassigned);
}

void Barrier::ask(WorkerId id, Participant& worker, const PartitionSet& partitions, Why why) {
  if (partitions.empty()) return;
  const std::optional<uint32_t> suspect = failures_.first_suspect(partitions);
  // The rest is asked for when this is answered.
  if ((suspect || worker.is_isolated) && !worker.owed.empty()) return;
  if (suspect && partitions.count() > 1)
    return ask(id, worker, PartitionSet(Range::of(*suspect)), why);
  worker.is_isolated = suspect.has_value();
  const Time now = context_.actions.now();
  worker.owed.add(partitions);
  send_request(id, worker, partitions, why);

  // A worker that has to load first is slow for a good reason, unless loading is the work.
  const Placement::Holder& holder = assignment_.holder(id);
  const bool is_judged =
      why != Why::kBackup && !assignment_.is_pinned() &&
      (context_.round.phase() == proto::SURVEY || holder.loaded.contains(worker.owed));
  const uint32_t waves = (worker.owed.count() + holder.threads - 1) / holder.threads;
  const Duration backup_cost =
      assignment_.load_time() * ((waves + participants_.size() - 1) / participants_.size());
  stragglers_.started(id, now, waves, is_judged ? std::optional(backup_cost) : std::nullopt);
}

void Barrier::send_request(WorkerId id, Participant& worker, const PartitionSet& partitions,
                           Why why) {
  const bool opens = !std::exchange(worker.has_broadcast, true);
  proto::Request& request =
      compose(out_, context_.round, opens ? &Message::mutable_open : &Message::mutable_ask);
  partitions.write_to(request.mutable_partitions());
  if (worker.is_isolated) request.set_is_isolated(true);
  if (why == Why::kOpening) {
    for (const auto& route : routes_) {
      if (route->deliver(id, out_)) return;
    }
  }
  routes_.send(id, out_, opens ? broadcast_ : nullptr);
}

void Barrier::withdraw(WorkerId id, Participant& worker, const PartitionSet& partitions) {
  if (partitions.empty()) return;
  // Its answer may be on the way already.
  may_have_duplicates_ = true;
  worker.owed.remove(partitions);
  partitions.write_to(compose(out_, context_.round, &Message::mutable_withdraw).mutable_pairs());
  routes_.send(id, out_);
}

void Barrier::withdraw_duplicates(WorkerId winner, Range node) {
  for (auto& [id, worker] : participants_) {
    if (id == winner || !worker.owed.intersects(node)) continue;
    withdraw(id, worker, worker.owed & PartitionSet(node));
    if (worker.owed.empty() && context_.round.phase() == proto::COMPUTE) on_overtaken(id);
  }
}

void Barrier::on_overtaken(WorkerId id) {
  if (stragglers_.beaten(id, context_.actions.now(), context_.step())) assignment_.bench(id);
}

void Barrier::watch_stragglers() {
  for (const auto& route : routes_) {
    if (const auto later = route->delays_answers_until()) return context_.actions.wake_by(*later);
  }
  for (const auto& [id, worker] : participants_) {
    const auto late_at = worker.owed.empty() ? std::nullopt : stragglers_.late_at(id);
    if (!late_at) continue;
    if (context_.actions.now() < *late_at) {
      context_.actions.wake_by(*late_at);
    } else {
      back_up(id, worker.owed);
    }
  }
}

// Spreads the partitions over the idle workers, so that the last of them finishes soonest.
void Barrier::back_up(WorkerId straggler, const PartitionSet& partitions) {
  struct Backup {
    WorkerId id;
    const Placement::Holder* holder;
    PartitionSet partitions;
  };
  std::vector<Backup> idle;
  for (const auto& [id, worker] : participants_) {
    const Placement::Holder& holder = assignment_.holder(id);
    if (worker.owed.empty() && holder.mode == Placement::Mode::kWorking)
      idle.push_back({id, &holder, {}});
  }
  may_have_duplicates_ = true;
  if (idle.empty()) return;
  partitions.for_each([&](uint32_t partition) {
    const auto cost = [partition](const Backup& backup) {
      const double loading = backup.holder->loaded.contains(partition) ? 0 : 0.9;
      return (backup.partitions.count() + 1 + loading) / backup.holder->threads;
    };
    std::ranges::min_element(idle, {}, cost)->partitions.add(Range::of(partition));
  });
  context_.actions.emit(event::Speculated{assignment_.process(straggler), context_.round.step(),
                                          "it has taken over twice as long as the faster half",
                                          partitions.to_string()});
  stragglers_.backed_up(straggler);
  for (const Backup& backup : idle) {
    if (backup.partitions.empty()) continue;
    assignment_.add_spares(backup.id, backup.partitions);
    ask(backup.id, participants_.at(backup.id), backup.partitions, Why::kBackup);
  }
}

}  // namespace bsp::coord
