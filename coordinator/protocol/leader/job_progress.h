#pragma once

#include <string>

#include "coordinator/protocol/leader_context.h"

namespace bsp::coord {

// Where the job stands: its newest finished step, the notes of the steps since the last
// commit_data, and where its time has gone. It keeps the job's State at that same step.
class JobProgress {
 public:
  explicit JobProgress(const LeaderContext& context);

  void begin_term(const NewestCommits& recovered);
  // Returns has_its_files().
  bool start_app(io::Payload layout);
  // False if State, as it was read from a commit, refers to files that are gone.
  bool has_its_files() const { return step() == Step() || context_.app.referenced_files_exist(); }
  void finish_loading();
  // Calls the app's update() for the round that has closed.
  void finish_step(Time answered_at, bool all_voted_to_halt, const PartitionSet& left_out);
  void roll_back_to(const CommitData& commit, const std::string& cause);
  // The notes so far go with it.
  CommitData take_commit_data();

  Step step() const { return Step(progress_.step()); }
  bool has_started() const { return has_started_; }
  bool has_halted() const { return progress_.stage() >= proto::Progress::CONVERGED; }
  bool has_parts_to_write() const {
    return context_.shape.writes_parts && context_.round.phase() != proto::WRITE;
  }
  const proto::Progress& record() const { return progress_; }
  // In the latest commit_data.
  uint64_t state_bytes() const { return state_bytes_; }

  Time term_began() const { return term_began_; }
  // The present round or wait began then.
  Time waiting_since() const { return waiting_since_; }
  // Begins another, and returns how long that one has taken.
  Duration restart_wait();
  void add_commit_time(Duration time);
  void add_worker_usage(const proto::Usage& usage);
  void add_master_usage();
  void count_lost_worker() { statistics_.set_workers_lost(statistics_.workers_lost() + 1); }

 private:
  void stand_at(const proto::Progress& progress);
  void keep_note();

  const LeaderContext& context_;
  proto::Progress progress_;
  proto::JobStatistics& statistics_ = *progress_.mutable_statistics();
  proto::StepNote note_;
  bool may_replace_last_note_ = false;
  Time next_note_at_{};
  bool has_started_ = false;
  io::Payload layout_;           // Only kept if the job may have to start again.
  io::Payload recovered_state_;  // Until there is a layout to go with it.
  uint64_t state_bytes_ = 0;
  Time job_began_{};
  Time term_began_{};
  Time waiting_since_{};
};

}  // namespace bsp::coord
