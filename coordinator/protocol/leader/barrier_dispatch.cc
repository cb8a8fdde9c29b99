// Who is asked for what. Rounds, and what workers report, are in barrier.cc.
#include <algorithm>
#include <vector>

#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/leader/barrier.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr uint64_t kSpareSteps = 32;

uint32_t waves_of(const PartitionSet& partitions, uint32_t threads) {
  return (partitions.count() + threads - 1) / threads;
}

}  // namespace

void Barrier::replan() {
  for (const WorkerId id : stragglers_.take_rested(actions_.now(), round_.step())) {
    placement_.set_duty(id, Placement::Duty::kWorking);
    explain_changes(hands_.at(id), "gets another try");
    spares_until_ = round_.step() + kSpareSteps;
  }
  if (spares_until_ != 0 && round_.step() >= spares_until_) {
    placement_.drop_spares();
    reason_ = "the copies for backups are no longer needed";
    spares_until_ = 0;
  }
  if (placement_.refresh()) send_leases();
}

void Barrier::send_leases() {
  wants_move_ = false;
  for (auto& [id, hand] : hands_) {
    log_moves(id, hand);
    wants_move_ |= is_pinned_ && hand.pinned != placement_.at(id).owned;
    const PartitionSet& lease = is_pinned_ ? hand.pinned : placement_.at(id).lease;
    if (lease == hand.lease) continue;
    hand.lease = lease;
    send(id, compose(Message::LEASE, lease));
    actions_.emit(
        event::Leased{process_of(hand.member), round_.step(), lease.to_string(), reason_});
  }
  release_leavers();
}

void Barrier::release_leavers() {
  for (const auto& [id, hand] : hands_) {
    const Placement::Holder& holder = placement_.at(id);
    if (holder.duty == Placement::Duty::kLeaving && share_of(id, hand).empty())
      send(id, compose(Message::RELEASE));
  }
}

// After any change within a round: every uncovered partition is asked of somebody again.
void Barrier::reassign() {
  replan();
  if (!open_ || setback_) return;
  if (is_pinned_) {
    for (auto& [id, hand] : hands_)
      ask(id, hand, hand.pinned - covered_ - hand.asked, Why::kReassigned);
    return;
  }
  PartitionSet accounted_for = covered_;
  PartitionSet at_hand;
  for (const auto& [id, hand] : hands_)
    at_hand.add(placement_.at(id).share & placement_.at(id).loaded);
  for (auto& [id, hand] : hands_) {
    // Work that is now another's goes there, unless only this worker has it loaded.
    const Placement::Holder& holder = placement_.at(id);
    withdraw(id, hand, hand.asked - holder.share - holder.spare - (holder.loaded - at_hand));
    accounted_for.add(hand.asked);
  }
  for (auto& [id, hand] : hands_)
    ask(id, hand, placement_.at(id).share - accounted_for, Why::kReassigned);
}

void Barrier::ask(WorkerId id, WorkerState& hand, const PartitionSet& partitions, Why why) {
  if (partitions.empty()) return;
  const bool careful = suspects_.need_care(partitions);
  // The rest is asked for when this is answered.
  if ((careful || hand.is_careful) && !hand.asked.empty()) return;
  if (careful && partitions.count() > 1) return ask(id, hand, suspects_.first_of(partitions), why);
  hand.is_careful = careful;
  const Time now = actions_.now();
  const Placement::Holder& holder = placement_.at(id);
  hand.asked.add(partitions);
  send_order(id, hand, partitions, why);

  // A worker that has to load first is slow for a good reason, unless loading is the work.
  const bool judged = why != Why::kBackup && !is_pinned_ &&
                      (round_.phase() == proto::SURVEY || holder.loaded.contains(hand.asked));
  const uint32_t waves = waves_of(hand.asked, holder.threads);
  const Duration backup_cost = load_time_ * ((waves + hands_.size() - 1) / hands_.size());
  stragglers_.started(id, now, waves, judged ? std::optional(backup_cost) : std::nullopt);
}

void Barrier::send_order(WorkerId id, WorkerState& hand, const PartitionSet& partitions, Why why) {
  const bool opens = !std::exchange(hand.has_broadcast, true);
  if (why == Why::kOpening && bulk_transfer_.remote_workers() >= spec_.settings().fan_out_from()) {
    const proto::Address* address = bulk_transfer_.remote_address(id);
    if (address != nullptr && fan_out_.enlist(id, *address, partitions)) return;
  }
  const bool relayed = why == Why::kOpening && bulk_transfer_.enlist(id, broadcast_);
  Message& message = compose(opens ? Message::OPEN : Message::ASK, partitions);
  if (relayed) message.set_relayed(true);
  if (hand.is_careful) message.set_careful(true);
  send(id, message, opens && !relayed ? broadcast_ : nullptr);
}

void Barrier::withdraw(WorkerId id, WorkerState& hand, const PartitionSet& partitions) {
  if (partitions.empty()) return;
  // Its answer may be on the way already.
  contested_ = true;
  hand.asked.remove(partitions);
  send(id, compose(Message::WITHDRAW, partitions));
}

void Barrier::withdraw_duplicates(WorkerId winner, Range node) {
  for (auto& [id, hand] : hands_) {
    if (id == winner || !hand.asked.intersects(node)) continue;
    withdraw(id, hand, hand.asked & PartitionSet(node));
    if (hand.asked.empty() && round_.phase() == proto::COMPUTE) bench(id);
  }
}

void Barrier::bench(WorkerId id) {
  if (!stragglers_.beaten(id, actions_.now(), round_.step())) return;
  placement_.set_duty(id, Placement::Duty::kBenched);
  explain_changes(hands_.at(id), "stays slow");
  actions_.emit(event::Benched{process_of(hands_.at(id).member), round_.step(),
                               "steps have twice ended without its answers"});
}

void Barrier::watch_stragglers() {
  if (const auto later = fan_out_.unsettled_until()) return actions_.wake_by(*later);
  for (const auto& [id, hand] : hands_) {
    const auto late_at = hand.asked.empty() ? std::nullopt : stragglers_.late_at(id);
    if (!late_at) continue;
    if (actions_.now() < *late_at) {
      actions_.wake_by(*late_at);
    } else {
      back_up(id, hand.asked);
    }
  }
}

void Barrier::back_up(WorkerId straggler, const PartitionSet& partitions) {
  struct Backup {
    WorkerId id;
    const Placement::Holder* holder;
    PartitionSet partitions;
  };
  std::vector<Backup> idle;
  for (const auto& [id, hand] : hands_) {
    const Placement::Holder& holder = placement_.at(id);
    if (hand.asked.empty() && holder.duty == Placement::Duty::kWorking)
      idle.push_back({id, &holder, {}});
  }
  contested_ = true;
  if (idle.empty()) return;
  partitions.for_each([&](uint32_t partition) {
    const auto cost = [partition](const Backup& backup) {
      const double loading = backup.holder->loaded.contains(partition) ? 0 : 0.9;
      return (backup.partitions.count() + 1 + loading) / backup.holder->threads;
    };
    std::ranges::min_element(idle, {}, cost)->partitions.add(Range::of(partition));
  });
  actions_.emit(event::Speculated{process_of(hands_.at(straggler).member), round_.step(),
                                  "it has taken over twice as long as the faster half",
                                  partitions.to_string()});
  stragglers_.backed_up(straggler);
  spares_until_ = round_.step() + kSpareSteps;
  for (const Backup& backup : idle) {
    WorkerState& hand = hands_.at(backup.id);
    placement_.keep_spare(backup.id, backup.partitions);
    hand.lease.add(backup.partitions);
    if (backup.partitions.empty()) continue;
    actions_.emit(event::Leased{process_of(hand.member), round_.step(), hand.lease.to_string(),
                                "it backs up a late worker"});
    ask(backup.id, hand, backup.partitions, Why::kBackup);
  }
}

Message& Barrier::compose(Message::Kind kind, const PartitionSet& partitions) {
  out_.Clear();
  out_.set_kind(kind);
  *out_.mutable_round() = round_;
  partitions.write_to(out_.mutable_partitions());
  return out_;
}

}  // namespace bsp::coord
