#include <algorithm>
#include <map>
#include <utility>

#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/leader/recovery.h"

namespace bsp::coord {
namespace {

class RollbackRecovery final : public Recovery, LeaderParts {
 public:
  explicit RollbackRecovery(const LeaderParts& parts) : LeaderParts(parts) {}

  void start_from(const CommitData& newest_commit) override { newest_ = newest_commit; }

  void recover(const LostWork& lost) override {
    // While the input is surveyed, the partitions have no state yet.
    if (!assignment.is_pinned()) return barrier.redo(lost);
    if (are_partitions_done()) return pending_.reset();
    end_generation();
    commits.on_failure();
    furthest_step_ = std::max(furthest_step_, progress.step());
    if (lost.extent == LostWork::Extent::kCheckpoint) return commits.discard(newest_.step());
    progress.roll_back_to(newest_, lost.cause);
  }

  Next next() override {
    // Nobody may be writing when the ending removes the checkpoints.
    if (progress.has_halted())
      return is_saving() && !progress.has_parts_to_write() ? Next::kWait : Next::kProceed;
    const bool must_await_commit =
        context.spec.settings().commit_each() || stop_deadline_ || assignment.wants_move();
    if ((pending_ ? pending_->commit_data : newest_).step() == progress.step()) {
      is_commit_requested_ = false;
      return stop_deadline_ || (must_await_commit && is_saving()) ? Next::kWait : Next::kProceed;
    }
    if (must_await_commit || is_commit_requested_)
      return is_saving() ? Next::kWait : Next::kSaveRound;
    return !is_saving() && take_turn_to_save() ? Next::kSaveRound : Next::kProceed;
  }

  void before_round() override {
    if (context.round.phase() == proto::SURVEY) return;
    if (!assignment.is_pinned()) begin_generation();
    context.round.set_mail_by_leader(peers.is_suspended());
    if (context.round.phase() == proto::SAVE)
      pending_ = Pending{progress.take_commit_data(), context.round, context.actions.now()};
    // Saving and rolling back do not count as time spent in steps.
    progress.restart_wait();
  }

  void after_step() override { is_commit_requested_ |= context.app.wants_commit(); }
  void commit_now() override { is_commit_requested_ = true; }

  // Partitions can be saved only between two steps. The step under way is worth waiting for only
  // as long as it would take to do the unsaved ones again. A checkpoint that has begun is finished.
  bool can_stop() override {
    const Time now = context.actions.now();
    if (!stop_deadline_) {
      if (progress.has_halted() || progress.step() <= newest_.step()) return true;
      const Duration unsaved(progress.record().statistics().steps_us() -
                             newest_.progress.statistics().steps_us());
      stop_deadline_ = now + std::max(unsaved, Duration(context.spec.settings().peer_timeout_us()));
    }
    if (!barrier.is_open()) {
      if (progress.step() == newest_.step() && !is_saving() && !commits.holds_up_steps())
        return true;
    } else if (!pending_) {
      if (now >= *stop_deadline_) return true;
      context.actions.wake_by(*stop_deadline_);
    }
    // Whoever has asked for the stop goes on waiting as long as events come.
    if (now >= next_saving_event_at_) {
      context.actions.emit(event::Saving{progress.step().value()});
      next_saving_event_at_ = now + 5s;
    }
    context.actions.wake_by(next_saving_event_at_);
    return false;
  }

  void on_message(WorkerId from, const proto::Message& message,
                  const io::Payload& payload) override {
    if (message.has_usage()) unsaved_bytes_[from] = message.usage().unsaved_bytes();
    if (message.has_mail()) forward(WorkerId(message.mail().to()), message, payload);
    if (message.has_receipt()) forward(WorkerId(message.receipt().to()), message, payload);
    if (message.has_saved()) on_saved(message);
  }

  void on_worker_lost(WorkerId id) override { unsaved_bytes_.erase(id); }

  // Partitions move only by way of a checkpoint, so a move waits until the job stands at one.
  void after_event() override {
    if (assignment.wants_move() && progress.step() == newest_.step() && !are_partitions_done())
      end_generation();
  }

 private:
  // A checkpoint that workers are writing.
  struct Pending {
    CommitData commit_data;
    proto::Round round;
    Time began;
    PartitionSet saved;
  };

  bool is_saving() const { return pending_ || commits.is_busy(); }
  bool are_partitions_done() const {
    return progress.has_halted() && !barrier.is_open() && !progress.has_parts_to_write();
  }

  void begin_generation() {
    context.round.set_generation(context.round.generation() + 1);
    assignment.pin();
    proto::PartitionMap map;
    map.set_step(newest_.step().value());
    *map.mutable_files() = newest_.progress.shard_files();
    for (const auto& [id, worker] : assignment.workers()) {
      if (worker.pinned.empty()) continue;
      proto::WorkerShare& share = *map.add_workers();
      share.set_session(id.value());
      if (const auto& address = peers.at(id).address) *share.mutable_address() = *address;
      worker.pinned.write_to(share.mutable_partitions());
    }
    proto::Message message;
    compose(message, context.round, &proto::Message::mutable_partition_map);
    const io::Payload bytes = io::Payload::of(map.SerializeAsString());
    for (const auto& [id, worker] : assignment.workers()) routes.send(id, message, bytes);
    assignment.send_leases();
  }

  void end_generation() {
    barrier.abandon();
    assignment.unpin();
    pending_.reset();
    unsaved_bytes_.clear();
  }

  // After a rollback there is a checkpoint whatever it costs, or frequent losses would undo all
  // progress: at once if it is small, and otherwise when the lost steps are made up.
  bool take_turn_to_save() {
    uint64_t bytes = progress.state_bytes();
    for (const auto& [id, theirs] : unsaved_bytes_) bytes += theirs;
    if (commits.is_urgent() && bytes <= kMaxBytesInZooKeeper) {
      commits.count_urgent();
      return true;
    }
    if (commits.is_urgent() && progress.step() >= furthest_step_) {
      commits.end_urgency();
      return true;
    }
    return commits.is_log_ready() &&
           kRunTimePerWriteTime * (time_spent_saving_ + guess_time_to_write(bytes)) <=
               context.actions.now() - progress.term_began();
  }

  void on_saved(const proto::Message& message) {
    if (!pending_ || !same_round(message.round(), pending_->round)) return;
    const proto::Saved& saved = message.saved();
    if (saved.has_failure())
      throw Error(static_cast<Status>(saved.failure().status()), saved.failure().cause());
    pending_->saved.add(PartitionSet::from_pairs(saved.partitions(), context.shape.partitions));
    pending_->commit_data.progress.mutable_shard_files()->MergeFrom(saved.files());
    if (!pending_->saved.contains(context.shape.all())) return;
    const Duration taken = context.actions.now() - pending_->began;
    time_spent_saving_ += usual_time_to_write(taken, std::exchange(last_time_to_save_, taken));
    newest_ = std::exchange(pending_, std::nullopt)->commit_data;
    progress.add_commit_time(taken);
    if (!barrier.is_open()) progress.restart_wait();  // The rest counts when it is committed.
    commits.commit(newest_);
  }

  void forward(WorkerId to, const proto::Message& message, const io::Payload& payload) {
    if (!assignment.workers().contains(to)) return;
    context.actions.send(to, message, payload ? payload : io::Payload::of(std::string(*payload)));
  }

  CommitData newest_;  // The newest whole checkpoint. At step 0 it is empty, for a fresh start.
  std::optional<Pending> pending_;
  Duration time_spent_saving_{};
  Duration last_time_to_save_ = Duration::max();
  std::map<WorkerId, uint64_t> unsaved_bytes_;
  Step furthest_step_;
  bool is_commit_requested_ = false;
  std::optional<Time> stop_deadline_;
  Time next_saving_event_at_{};
};

}  // namespace

std::unique_ptr<Recovery> make_rollback_recovery(const LeaderParts& parts) {
  return std::make_unique<RollbackRecovery>(parts);
}

}  // namespace bsp::coord
