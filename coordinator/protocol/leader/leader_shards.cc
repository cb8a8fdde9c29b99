// What a leader does beyond the usual for stateful partitions: it takes checkpoints, and goes back.
#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/leader/leader.h"

namespace bsp::coord {

// Partitions move only by way of a checkpoint, so a move waits until the job stands at one.
void Leader::go_back_if_due() {
  const std::optional<Barrier::Rollback> setback = barrier_.setback();
  if (has_halted() && !barrier_.is_open() && !has_parts_to_write()) {
    // The partitions have done all that was wanted of them.
    if (setback) checkpoints_->abandon();
    return;
  }
  if (!setback && !(barrier_.wants_move() && progress_.step() == checkpoints_->step())) return;
  barrier_.unpin();
  checkpoints_->abandon();
  if (!setback) return;
  hurried_commits_ = kCommitsAfterFailure;
  furthest_step_ = std::max(furthest_step_, progress_.step());
  if (!setback->is_damage) return return_to(checkpoints_->newest(), setback->cause);
  is_falling_back_ = true;
  actions_.discard(checkpoints_->step());
}

// Between two steps. False if the next has to wait.
bool Leader::attend_to_checkpoints() {
  const bool is_busy = checkpoints_->pending_step() || offered_step_ != committed_step_;
  // Nobody may be writing when the ending removes the checkpoints.
  if (has_halted()) return !is_busy || has_parts_to_write();
  const bool must_stand = spec_.settings().commit_each() || on_stopped_ || barrier_.wants_move();
  const bool is_taken =
      checkpoints_->pending_step().value_or(checkpoints_->step()) == progress_.step();
  if (is_taken) is_commit_requested_ = false;
  if (!is_taken && (must_stand || is_commit_requested_ || (!is_busy && take_turn_to_save()))) {
    if (!is_busy) begin_checkpoint();
    return false;
  }
  if (must_stand && is_busy) return false;
  if (on_stopped_) stop_now();
  return !over_;
}

// After a setback there is one whatever it costs, or frequent losses would undo all progress: at
// once if it is small, and otherwise when the lost ground is made up.
bool Leader::take_turn_to_save() {
  const uint64_t bytes = barrier_.unsaved_bytes() + state_bytes_;
  if (hurried_commits_ > 0 && bytes <= kMaxBytesInZooKeeper) return hurried_commits_-- > 0;
  if (hurried_commits_ > 0 && progress_.step() >= furthest_step_)
    return std::exchange(hurried_commits_, 0) > 0;
  return ledger_ready_ && checkpoints_->can_afford(bytes, actions_.now());
}

void Leader::begin_checkpoint() {
  Snapshot snapshot = take_snapshot();
  open(proto::SAVE);
  checkpoints_->begin(std::move(snapshot), round_, actions_.now());
}

void Leader::on_saved(const proto::Message& message) {
  const auto taken = checkpoints_->on_saved(message, actions_.now());
  if (!taken) return;
  add_commit_time(*taken);
  if (!barrier_.is_open()) opened_ = actions_.now();  // on_committed() counts the rest.
  offer(checkpoints_->newest());
}

// Partitions can be saved only between two steps. The one under way is worth waiting for only as
// long as it would take to do the unsaved ones again.
void Leader::save_and_stop() {
  if (step_awaited_until_) return;
  const Duration unsaved(progress_.statistics().steps_us() -
                         checkpoints_->newest().progress.statistics().steps_us());
  step_awaited_until_ =
      actions_.now() + std::max(unsaved, Duration(spec_.settings().peer_timeout_us()));
  keep_stopping();
}

// A checkpoint that has begun is seen through. Whoever waits for us goes on while events come.
void Leader::keep_stopping() {
  constexpr Duration kEventInterval = 5s;
  const Time now = actions_.now();
  if (barrier_.is_open() && !checkpoints_->pending_step()) {
    if (now >= *step_awaited_until_) return stop_now();
    actions_.wake_by(*step_awaited_until_);
  }
  if (now >= next_saving_event_at_) {
    actions_.emit(event::Saving{progress_.step()});
    next_saving_event_at_ = now + kEventInterval;
  }
  actions_.wake_by(next_saving_event_at_);
}

}  // namespace bsp::coord
