// Rounds, and what workers report. Who is asked for what is in barrier_dispatch.cc.
#include "coordinator/protocol/leader/barrier.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "coordinator/protocol/combine_tree.h"
#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {

using proto::Message;

Barrier::Barrier(const proto::Spec& spec, MasterJob& job, BarrierActions& actions,
                 proto::JobStatistics& statistics, const std::string& own_host)
    : spec_(spec),
      job_(job),
      actions_(actions),
      statistics_(statistics),
      shape_(job.shape()),
      placement_(shape_.partitions, shape_.is_stateful ? 1 : spec.settings().replicas()),
      bulk_transfer_(job, actions, routes_, own_host),
      fan_out_(actions) {}

void Barrier::open(const proto::Round& round, bool may_leave_out) {
  round_ = round;
  round_.set_holds(shape_.combines_in(round.phase()) && spec_.parameters().min_ratio() == 1 &&
                   bulk_transfer_.is_available());
  if (is_pinned_) round_.set_mail_by_leader(bulk_transfer_.is_suspended());
  broadcast_ = job_.open(round_);
  bulk_transfer_.open(round_);
  fan_out_.open(round_, broadcast_);
  open_ = true;
  covered_.clear();
  lost_again_.clear();
  contested_ = is_active_ = false;
  suspects_.clear();
  if (auto earlier = unresolved_.extract({round.step(), round.phase()}))
    suspects_ = std::move(earlier.mapped());
  stragglers_.open_round();
  may_leave_out_at_.reset();
  completed_at_.reset();
  if (may_leave_out && spec_.parameters().min_ratio() < 1) {
    may_leave_out_at_ = actions_.now() + Duration(spec_.parameters().min_wait_us());
    actions_.wake_by(*may_leave_out_at_);
  }
  replan();
  for (auto& [id, hand] : hands_) ask(id, hand, share_of(id, hand), Why::kOpening);
  fan_out_.send();
  bulk_transfer_.relay(broadcast_);
}

bool Barrier::is_complete() const {
  if (!open_ || setback_ || bulk_transfer_.is_pending()) return false;
  if (covered_.contains(Range{0, shape_.partitions})) return true;
  if (!may_leave_out_at_ || actions_.now() < *may_leave_out_at_) return false;
  if (covered_.empty() || covered_.count() < spec_.parameters().min_ratio() * shape_.partitions)
    return false;
  // A partition that is still being loaded is not slow.
  PartitionSet loaded = covered_;
  for (const auto& [id, hand] : hands_) loaded.add(placement_.at(id).loaded);
  return loaded.count() == shape_.partitions;
}

PartitionSet Barrier::close() {
  open_ = false;
  broadcast_ = nullptr;
  fan_out_.open(round_, nullptr);
  for (auto& [id, hand] : hands_) {
    if (!hand.asked.empty()) {
      withdraw(id, hand, PartitionSet(hand.asked));
      bench(id);
    }
    hand.has_broadcast = false;
  }
  if (covered_.contains(Range{0, shape_.partitions})) return {};
  return PartitionSet({0, shape_.partitions}) - covered_;
}

void Barrier::on_message(WorkerId from, const Message& message, const io::Payload& payload) {
  if (message.kind() == Message::JOIN) return on_join(from, message);
  const auto found = hands_.find(from);
  if (found == hands_.end()) return;
  WorkerState& hand = found->second;
  if (message.has_counters()) timings_.add(from, message);
  if (message.has_usage()) {
    add_usage(message.usage());
    hand.unsaved_bytes = message.usage().unsaved_bytes();
  }
  if (message.has_mail()) return forward_mail(message, payload);
  if (message.kind() == Message::HOLDINGS) return on_holdings(from, message.holdings());
  // Late answers are normal: backups overtake, and rounds close.
  if (!open_ || !same_round(message.round(), round_)) return;
  switch (message.kind()) {
    case Message::BUNDLE:
      return on_bundle(message, payload);
    case Message::RESULT:
      fan_out_.forget(from);
      return on_result(from, hand, message.result(), payload);
    case Message::FAILURE:
      return on_failure(hand, message);
    case Message::NEED_STATE:
      return send(from, compose(Message::STATE), job_.state());
    case Message::RECEIVED:
      return bulk_transfer_.on_received(from);
    case Message::REDUCED:
      return bulk_transfer_.on_reduced(message.piece(), *payload);
    case Message::STALLED:
      if (bulk_transfer_.is_under_way(message.piece().transfer())) on_stalled(hand);
      return;
    default:
      return;
  }
}

void Barrier::on_join(WorkerId id, const Message& message) {
  WorkerState& hand = hands_[id];
  hand.member = message.join().member();
  hand.address = message.join().address();
  hand.lease.read_from(message.holdings().leased(), shape_.partitions);
  PartitionSet loaded;
  loaded.read_from(message.holdings().loaded(), shape_.partitions);
  placement_.add(id, message.join().threads(), hand.lease, loaded);
  bulk_transfer_.add(id, message.join());
  explain_changes(hand, "joined");
  if (message.has_counters()) timings_.add(id, message);
  if (message.holdings().leaving()) placement_.set_duty(id, Placement::Duty::kLeaving);
  actions_.emit(event::Joined{process_of(hand.member), message.join().epoch(),
                              hand.lease.to_string(), loaded.count()});
  if (open_ && round_.holds() && !message.join().has_address()) return restart();
  reassign();
}

void Barrier::on_holdings(WorkerId id, const proto::Holdings& holdings) {
  PartitionSet loaded;
  loaded.read_from(holdings.loaded(), shape_.partitions);
  placement_.set_loaded(id, loaded);
  if (holdings.load_us() > 0) load_time_ = Duration(holdings.load_us());
  if (holdings.leaving() && placement_.at(id).duty != Placement::Duty::kLeaving) {
    placement_.set_duty(id, Placement::Duty::kLeaving);
    explain_changes(hands_.at(id), "is leaving");
    reassign();
  }
}

void Barrier::on_bundle(const Message& bundle, const io::Payload& payload) {
  uint64_t offset = 0;
  for (const Message& report : bundle.reports()) {
    const auto& sizes = report.result().sizes();
    const io::Payload bytes = payload.part(offset, std::reduce(sizes.begin(), sizes.end()));
    offset += bytes.size();
    if (fan_out_.forget(report.session())) on_message(report.session(), report, bytes);
  }
  routes_.note(Route::kTree);
}

void Barrier::on_result(WorkerId id, WorkerState& hand, const proto::Result& result,
                        const io::Payload& payload) {
  const bool was_busy = !hand.asked.empty();
  BSP_CHECK(result.nodes_size() == 2 * result.sizes_size());
  const auto node_at = [&](int i) { return Range{result.nodes(2 * i), result.nodes(2 * i + 1)}; };
  bool dropped_any = false;
  for (int i = 0; i < result.sizes_size(); ++i) {
    BSP_CHECK(is_tree_node(node_at(i), shape_.partitions));
    dropped_any |= covered_.intersects(node_at(i));
  }
  uint64_t offset = 0;
  for (int i = 0; i < result.sizes_size(); ++i) {
    BSP_CHECK(result.sizes(i) <= payload.size() - offset);
    const Range node = node_at(i);
    const io::Payload bytes = payload.part(offset, result.sizes(i));
    offset += bytes.size();
    hand.asked.remove(node);
    // A combined result cannot be taken apart, so one that overlaps another is dropped whole.
    if (result.is_pooled() ? dropped_any : covered_.intersects(node)) continue;
    covered_.add(node);
    job_.accept(node, bytes);
    bulk_transfer_.on_accepted(id, node, result, i);
    is_active_ |= result.is_active();
    if (is_pinned_) {
      suspects_.progressed(node);
    } else if (!lost_again_.contains(node)) {
      suspects_.progressed();
    }
    if (contested_) withdraw_duplicates(id, node);
  }
  std::optional<Time> now;
  if (was_busy && hand.asked.empty()) stragglers_.finished(id, now.emplace(actions_.now()));
  if (dropped_any || suspects_.are_any()) reassign();
  if (covered_.contains(Range{0, shape_.partitions})) {
    bulk_transfer_.transfer();
    if (!bulk_transfer_.is_pending()) completed_at_ = now;
  } else if (stragglers_.take_pace_known() || contested_) {
    watch_stragglers();
  }
}

void Barrier::on_failure(WorkerState& hand, const Message& message) {
  const uint32_t partition = message.failure().partition() % shape_.partitions;
  const Failure failure{static_cast<Status>(message.failure().status()), message.failure().cause(),
                        static_cast<ErrorKind>(message.failure().kind()), "worker",
                        process_of(hand.member)};
  if (message.failure().is_damage()) return set_back(failure.cause, /*is_damage=*/true);
  if (failure.status == Status::kBadInput) throw FatalError{failure};
  if (auto first = suspects_.threw(partition, failure)) doom(partition, *first);
  actions_.emit(event::Retried{failure.process, round_.step(), partition, failure.cause});
  if (is_pinned_) return set_back(fmt::format("partition {} failed", partition));
  PartitionSet abandoned;
  abandoned.read_from(message.partitions(), shape_.partitions);
  hand.asked.remove(abandoned);
  reassign();
}

void Barrier::on_lost(WorkerId id, const WorkerLoss& loss) {
  const auto found = hands_.find(id);
  if (found == hands_.end()) return;
  const WorkerState hand = std::move(found->second);
  const bool was_leaving = placement_.at(id).duty == Placement::Duty::kLeaving;
  hands_.erase(found);
  placement_.remove(id);
  stragglers_.remove(id);
  timings_.remove(id);
  const Failure failure{.cause = was_leaving ? "left" : loss.cause,
                        .role = "worker",
                        .process = process_of(hand.member),
                        .lost = true,
                        .silent = loss.silent && !was_leaving,
                        .crashed_in = loss.crashed_in};
  explain_changes(hand, failure.cause);
  const PartitionSet lost = bulk_transfer_.remove(id);
  covered_.remove(lost);
  lost_again_.add(lost);
  // A chain or a group may have been cut off.
  fan_out_.remove(id);
  fan_out_.confirm_all();
  if (open_) bulk_transfer_.relay(broadcast_);
  if (!was_leaving) statistics_.set_workers_lost(statistics_.workers_lost() + 1);
  actions_.emit(event::Dropped{failure.process, round_.step(), hand.asked.to_string(),
                               failure.cause, hand.lease.to_string(), failure.silent});
  // One that was told to leave may have been killed for being slow about it.
  if (auto first =
          suspects_.died(was_leaving ? PartitionSet() : hand.asked, hand.is_careful, failure))
    doom(hand.asked.runs().front().begin, *first);
  if (!hand.pinned.empty()) set_back(failure.first_cause());
  reassign();
}

void Barrier::on_stalled(const WorkerState& hand) {
  actions_.emit(event::Stalled{process_of(hand.member), round_.step()});
  bulk_transfer_.suspend(10 * Duration(spec_.settings().peer_timeout_us()));
  restart();
}

void Barrier::restart() {
  if (is_pinned_) return set_back("workers do not reach each other");
  for (auto& [id, each] : hands_) {
    withdraw(id, each, PartitionSet(each.asked));
    each.has_broadcast = false;
  }
  proto::Round again = round_;
  again.set_attempt(round_.attempt() + 1);
  open(again, may_leave_out_at_.has_value());
}

void Barrier::on_wake() {
  if (!open_) return;
  if (may_leave_out_at_ && actions_.now() < *may_leave_out_at_)
    actions_.wake_by(*may_leave_out_at_);
  fan_out_.on_wake();
  watch_stragglers();
}

void Barrier::add_usage(const proto::Usage& usage) {
  statistics_.set_worker_rss_bytes(std::max(statistics_.worker_rss_bytes(), usage.rss_bytes()));
  statistics_.set_spilled_bytes(statistics_.spilled_bytes() + usage.spilled_bytes());
}

void Barrier::doom(uint32_t partition, Failure failure) const {
  failure.partition = partition;
  failure.description = job_.describe(partition);
  failure.step = round_.step();
  failure.phase = round_.phase() == proto::COMPUTE ? "stepping"
                  : round_.phase() == proto::WRITE ? "writing"
                  : round_.phase() == proto::SAVE  ? "saving"
                                                   : "loading";
  throw FatalError{std::move(failure)};
}

}  // namespace bsp::coord
