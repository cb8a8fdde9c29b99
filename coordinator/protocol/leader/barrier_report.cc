// What the barrier tells people: who holds what and why, and what the round still waits for.
#include <fmt/core.h>

#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/leader/barrier.h"

namespace bsp::coord {

void Barrier::explain_changes(const WorkerState& hand, std::string_view what) {
  reason_ = fmt::format("worker {} {}", hand.member.pid(), what);
}

// A partition has moved once another worker than before has it loaded and computes it.
void Barrier::log_moves(WorkerId id, WorkerState& hand) {
  const Placement::Holder& holder = placement_.at(id);
  PartitionSet computes = shape_.is_stateful ? hand.pinned : holder.share & holder.loaded;
  std::map<std::pair<std::string, int32_t>, PartitionSet> sources;  // By host and pid.
  std::shared_ptr<const proto::Member> heir;
  (computes - hand.computes).for_each([&](uint32_t partition) {
    if (!heir) heir = std::make_shared<const proto::Member>(hand.member);
    const auto before = std::exchange(computed_by_[partition], heir);
    if (before && before->id() != heir->id())
      sources[{before->host(), before->pid()}].add(Range::of(partition));
  });
  hand.computes = std::move(computes);
  for (const auto& [source, partitions] : sources) {
    actions_.emit(event::Moved{process_of(hand.member),
                               round_.step(),
                               partitions.to_string(),
                               {source.second, source.first},
                               reason_});
  }
}

void Barrier::describe(proto::JobStatus& status) const {
  status.set_partitions(shape_.partitions);
  status.set_answered(covered_.count());
  status.set_wait(proto::JobStatus::TRANSFER);
  if (hands_.empty()) status.set_wait(proto::JobStatus::WORKERS);
  for (const auto& [id, hand] : hands_) {
    const Placement::Holder& holder = placement_.at(id);
    proto::JobStatus::Worker& worker = *status.add_workers();
    worker.set_session(id);
    *worker.mutable_member() = hand.member;
    worker.set_threads(holder.threads);
    worker.set_leased(hand.lease.count());
    worker.set_loaded(holder.loaded.count());
    worker.set_is_benched(holder.duty == Placement::Duty::kBenched);
    hand.asked.write_to(worker.mutable_owes());
    if (!hand.asked.empty()) status.set_wait(proto::JobStatus::PARTITIONS);
  }
  timings_.describe(status);
  for (proto::JobStatus::Partition& slow : *status.mutable_slowest())
    slow.set_description(job_.describe(slow.number()));
}

}  // namespace bsp::coord
