#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/protocol/leader/barrier.h"
#include "coordinator/protocol/stateful/checkpoint_tracker.h"

namespace bsp::coord {

// Whether it holds more than metrics, which later steps outdate.
bool has_news(const proto::StepNote& note);

// What a term starts from: the newest commits.
struct Recovered {
  io::Payload layout;
  std::optional<Snapshot> newest;
  uint32_t failovers = 0;
  Duration job_age{};
};

class LeaderActions : public BarrierActions {
 public:
  // Answered by on_committed().
  virtual void commit(Snapshot snapshot) = 0;
  // That step's checkpoint is damaged. Answered by on_commit_discarded().
  virtual void discard(uint64_t step) = 0;
  // With `last_step`, the ending stands in for that step's commit.
  virtual void publish(proto::Ending ending, std::optional<proto::Progress> last_step) = 0;
  virtual void fail(const Failure& failure) = 0;

 protected:
  ~LeaderActions() = default;
};

// The course of a job during one term: survey until there is a layout, step until the app halts,
// write, and stage the output. Events go in and actions come out; it has no I/O of its own.
class Leader {
 public:
  Leader(const proto::Spec& spec, int32_t epoch, const proto::Member& self, MasterJob& job,
         LeaderActions& actions);

  void on_start(const Recovered& recovered);
  void on_message(WorkerId from, const proto::Message& message, const io::Payload& payload);
  void on_lost(WorkerId worker, const WorkerLoss& loss);
  void on_wake();
  // The ledger would take another step.
  void on_commit_log_ready();
  // `busy` is how long that has kept a thread at work.
  void on_committed(uint64_t step, Duration busy);
  void on_commit_discarded(std::optional<Snapshot> newest);
  // `on_granted` is called once the newest step, or a later one, is committed.
  void on_commit_requested(io::Callback on_granted);
  // Commits the newest step, and takes no more. Then it calls `on_stopped`.
  void on_stop(io::Callback on_stopped);

  proto::JobStatus status() const;

 private:
  // Every event goes through here, since any of them may end a round, or the job.
  template <class Handle>
  void react(Handle handle) {
    if (over_) return;
    try {
      handle();
      go_on();
    } catch (...) {
      if (!try_to_evade()) give_up();
    }
  }
  void go_on();
  bool try_to_evade();
  void give_up();
  void stand_at(const proto::Progress& progress);
  void start_job(std::string_view layout);
  void discard_if_files_are_gone(std::string_view layout);
  void return_to(const Snapshot& commit, const std::string& cause);
  void advance();
  void open(proto::Phase phase);
  void conclude_survey();
  void conclude_step(const PartitionSet& left_out);
  void keep_note();
  void offer_if_due();
  void offer_snapshot();
  Snapshot take_snapshot();
  void offer(Snapshot snapshot);
  void stop_now();
  void add_commit_time(Duration busy);
  void update_statistics();
  void end();
  bool has_parts_to_write() const {
    return job_.shape().writes_parts && round_.phase() != proto::WRITE;
  }
  bool has_halted() const { return progress_.stage() >= proto::Progress::CONVERGED; }

  void go_back_if_due();
  bool attend_to_checkpoints();
  bool take_turn_to_save();
  void begin_checkpoint();
  void on_saved(const proto::Message& message);
  void save_and_stop();
  void keep_stopping();

  const proto::Spec& spec_;
  const proto::Member self_;
  MasterJob& job_;
  LeaderActions& actions_;
  proto::Progress progress_;
  Barrier barrier_;
  proto::Round round_;
  proto::StepNote note_;
  Time job_started_{};
  Time opened_{};
  Time term_started_{};
  std::optional<Time> first_commit_at_;
  uint64_t offered_step_ = 0;
  uint64_t committed_step_ = 0;
  uint64_t state_bytes_ = 0;
  bool has_layout_ = false;
  io::Payload recovered_state_;  // Until there is a layout to go with it.
  bool ledger_ready_ = true;
  std::optional<uint64_t> awaited_commit_;
  int hurried_commits_ = 0;
  bool newest_note_is_spare_ = false;
  Time next_note_at_{};
  uint64_t requested_step_ = 0;
  io::Callback on_granted_;
  bool is_falling_back_ = false;
  std::string layout_;  // Only kept if the job may have to start again.
  bool over_ = false;

  // For stateful partitions alone.
  std::optional<CheckpointTracker> checkpoints_;
  uint64_t furthest_step_ = 0;
  bool is_commit_requested_ = false;
  io::Callback on_stopped_;
  std::optional<Time> step_awaited_until_;  // Once it has been told to stop.
  Time next_saving_event_at_{};
};

}  // namespace bsp::coord
