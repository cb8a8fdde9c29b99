// When a leader commits, and what. The course of the job is in leader.cc.
#include <algorithm>
#include <array>

#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/leader/leader.h"

namespace bsp::coord {

namespace {}  // namespace

bool has_news(const proto::StepNote& note) {
  return !note.messages().empty() || !note.left_out().empty() || !note.trials().empty() ||
         note.has_ranking();
}

void Leader::on_commit_log_ready() {
  ledger_ready_ = true;
  react([&] { offer_if_due(); });
}

void Leader::on_committed(uint64_t step, Duration busy) {
  // With no round open, the job has stood still for it. The layout's commit belongs to loading.
  const Time now = actions_.now();
  add_commit_time(step > 0 && !barrier_.is_open() ? now - std::exchange(opened_, now) : busy);
  committed_step_ = std::max(committed_step_, step);
  react([&] {
    if (awaited_commit_ == step) awaited_commit_.reset();
  });
}

void Leader::on_commit_requested(io::Callback on_granted) {
  on_granted_ = std::move(on_granted);
  requested_step_ = progress_.step();
  react([&] {
    is_commit_requested_ = checkpoints_.has_value();
    if (!has_halted()) offer_snapshot();
  });
}

void Leader::on_stop(io::Callback on_stopped) {
  on_stopped_ = std::move(on_stopped);
  if (!over_ && checkpoints_ && !has_halted() && progress_.step() > checkpoints_->step())
    return save_and_stop();
  react([&] {
    offer_snapshot();
    end();
  });
  stop_now();
}

void Leader::stop_now() {
  end();
  std::exchange(on_stopped_, nullptr)();
}

// The newest step's is always kept, until the next one's takes its place.
void Leader::keep_note() {
  note_.set_step(round_.step());
  if (newest_note_is_spare_ && progress_.notes_size() > 0) progress_.mutable_notes()->RemoveLast();
  *progress_.add_notes() = note_;
  newest_note_is_spare_ = progress_.notes_size() > kNotesAlwaysKept &&
                          actions_.now() < next_note_at_ && !has_news(note_);
  if (!newest_note_is_spare_) next_note_at_ = actions_.now() + kNoteInterval;
}

void Leader::offer_if_due() {
  if (!ledger_ready_ || checkpoints_ || has_halted() || progress_.step() == offered_step_) return;
  if (!first_commit_at_) first_commit_at_ = term_started_ + first_commit_delay(job_.state().size());
  if (actions_.now() < *first_commit_at_) return actions_.wake_by(*first_commit_at_);
  offer_snapshot();
}

// Of State alone, which is not enough for stateful partitions.
void Leader::offer_snapshot() {
  if (progress_.step() == offered_step_ || checkpoints_) return;
  const Time began = actions_.now();
  offer(take_snapshot());
  if (barrier_.is_open()) add_commit_time(actions_.now() - began);
}

Snapshot Leader::take_snapshot() {
  update_statistics();
  Snapshot snapshot{progress_, job_.state()};
  state_bytes_ = snapshot.body.size();
  progress_.clear_notes();
  return snapshot;
}

void Leader::offer(Snapshot snapshot) {
  offered_step_ = snapshot.progress.step();
  ledger_ready_ = false;
  actions_.commit(std::move(snapshot));
}

void Leader::add_commit_time(Duration busy) {
  progress_.mutable_statistics()->set_commit_us(progress_.statistics().commit_us() + busy.count());
}

}  // namespace bsp::coord
