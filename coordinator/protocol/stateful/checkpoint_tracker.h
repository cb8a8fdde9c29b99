#pragma once

#include <optional>

#include "coordinator/protocol/job.h"
#include "coordinator/protocol/snapshot.h"

namespace bsp::coord {

// The leader's account of a stateful job's checkpoints: the newest, which the job goes back to, and
// the one that workers are writing. It also says when the job can afford the next.
class CheckpointTracker {
 public:
  CheckpointTracker(uint32_t partitions, Time now) : partitions_(partitions), since_(now) {}

  // Without one, the job starts afresh.
  void start_from(std::optional<Snapshot> newest) {
    newest_ = std::move(newest).value_or(Snapshot());
  }
  const Snapshot& newest() const { return newest_; }
  uint64_t step() const { return newest_.progress.step(); }

  bool can_afford(uint64_t bytes, Time now) const;
  // `round` is the one in which workers copy their partitions.
  void begin(Snapshot snapshot, const proto::Round& round, Time now);
  std::optional<uint64_t> pending_step() const;
  // Returns how long it has taken once that checkpoint is whole, and so the newest. Throws Error.
  std::optional<Duration> on_saved(const proto::Message& message, Time now);
  void abandon() { pending_.reset(); }

 private:
  struct Pending {
    Snapshot snapshot;
    proto::Round round;
    Time began;
    PartitionSet saved;
  };

  const uint32_t partitions_;
  const Time since_;
  Duration spent_{};
  Duration last_taken_ = Duration::max();
  Snapshot newest_;
  std::optional<Pending> pending_;
};

}  // namespace bsp::coord
