#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/leader/recovery.h"

namespace bsp::coord {
namespace {

class RecomputeRecovery final : public Recovery, LeaderParts {
 public:
  explicit RecomputeRecovery(const LeaderParts& parts) : LeaderParts(parts) {}

  void recover(const LostWork& lost) override { barrier.redo(lost); }
  void on_worker_lost(WorkerId) override { commits.on_failure(); }

  void after_step() override {
    if (commits.is_urgent() && !commits.is_busy() &&
        progress.state_bytes() <= kMaxBytesInZooKeeper) {
      commits.count_urgent();
      commits.set_log_ready();
    }
    const bool must_commit = context.spec.settings().commit_each() || context.app.wants_commit();
    if (!progress.has_halted() && !must_commit) return;
    // A large last State that only finish() needs is not worth a file: the ending follows at once.
    if (must_commit || context.shape.writes_parts ||
        context.app.state().size() <= kMaxBytesInZooKeeper)
      commit_now();
    commits.await_offered();
  }

  void commit_if_due() override {
    if (!commits.is_log_ready() || progress.has_halted() || progress.step() == commits.offered())
      return;
    if (!first_commit_at_) first_commit_at_ = progress.term_began() + first_commit_delay();
    if (context.actions.now() < *first_commit_at_)
      return context.actions.wake_by(*first_commit_at_);
    commit_now();
  }

  void commit_now() override {
    if (progress.step() == commits.offered()) return;
    const Time began = context.actions.now();
    commits.commit(progress.take_commit_data());
    if (barrier.is_open()) progress.add_commit_time(context.actions.now() - began);
  }

 private:
  // A State that needs a file waits until the term can afford one.
  Duration first_commit_delay() const {
    const uint64_t bytes = context.app.state().size();
    return bytes > kMaxBytesInZooKeeper ? commit_interval(bytes, guess_time_to_write(bytes))
                                        : Duration();
  }

  std::optional<Time> first_commit_at_;
};

}  // namespace

std::unique_ptr<Recovery> make_recompute_recovery(const LeaderParts& parts) {
  return std::make_unique<RecomputeRecovery>(parts);
}

}  // namespace bsp::coord
