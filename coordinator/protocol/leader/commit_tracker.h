#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "coordinator/protocol/leader_context.h"

namespace bsp::coord {

// What the leader has handed to the commit log, and how far that has got. Commits trail the steps,
// unless one is awaited.
class CommitTracker {
 public:
  explicit CommitTracker(LeaderActions& actions) : actions_(actions) {}

  // The newest commit is that of this step.
  void start_from(Step step) {
    offered_ = committed_ = step;
    is_discarding_ = false;
  }
  void commit_layout(io::Payload layout) {
    awaited_ = Step();
    actions_.commit({proto::Progress(), std::move(layout)});
  }
  void commit(CommitData commit_data) {
    offered_ = commit_data.step();
    is_log_ready_ = false;
    actions_.commit(std::move(commit_data));
  }
  void await_offered() {
    if (is_busy()) awaited_ = offered_;
  }
  void on_committed(Step step) {
    committed_ = std::max(committed_, step);
    if (awaited_ == step) awaited_.reset();
  }
  // start_from() follows.
  void discard(Step step) {
    is_discarding_ = true;
    actions_.discard(step);
  }

  Step offered() const { return offered_; }
  Step committed() const { return committed_; }
  bool is_busy() const { return offered_ != committed_; }
  bool holds_up_steps() const { return awaited_ || is_discarding_; }

  // The commit log paces the commits: it says when it would take another.
  void set_log_ready() { is_log_ready_ = true; }
  bool is_log_ready() const { return is_log_ready_; }
  // One failure often follows another, so after one a few commits do not wait for that.
  void on_failure() { urgent_ = kUrgentCommits; }
  bool is_urgent() const { return urgent_ > 0; }
  void count_urgent() { --urgent_; }
  void end_urgency() { urgent_ = 0; }

 private:
  static constexpr int kUrgentCommits = 3;

  LeaderActions& actions_;
  Step offered_;
  Step committed_;
  std::optional<Step> awaited_;
  bool is_discarding_ = false;
  bool is_log_ready_ = true;
  int urgent_ = 0;
};

}  // namespace bsp::coord
