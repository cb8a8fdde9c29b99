#include "coordinator/protocol/stateful/checkpoint_tracker.h"

#include "coordinator/protocol/commit_pacing.h"
#include "io/base/error.h"

namespace bsp::coord {

bool CheckpointTracker::can_afford(uint64_t bytes, Time now) const {
  return kRunTimePerWriteTime * (spent_ + guess_time_to_write(bytes)) <= now - since_;
}

void CheckpointTracker::begin(Snapshot snapshot, const proto::Round& round, Time now) {
  pending_ = Pending{std::move(snapshot), round, now, {}};
}

std::optional<uint64_t> CheckpointTracker::pending_step() const {
  return pending_ ? std::optional(pending_->snapshot.progress.step()) : std::nullopt;
}

std::optional<Duration> CheckpointTracker::on_saved(const proto::Message& message, Time now) {
  if (!pending_ || !same_round(message.round(), pending_->round)) return std::nullopt;
  if (message.has_failure())
    throw Error(static_cast<Status>(message.failure().status()), message.failure().cause());
  PartitionSet theirs;
  theirs.read_from(message.partitions(), partitions_);
  pending_->saved.add(theirs);
  pending_->snapshot.progress.mutable_shard_files()->MergeFrom(message.files());
  if (pending_->saved.count() < partitions_) return std::nullopt;
  const Duration taken = now - pending_->began;
  spent_ += usual_time_to_write(taken, std::exchange(last_taken_, taken));
  newest_ = std::move(pending_->snapshot);
  pending_.reset();
  return taken;
}

}  // namespace bsp::coord
