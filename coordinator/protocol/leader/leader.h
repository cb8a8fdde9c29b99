#pragma once

#include <memory>
#include <optional>

#include "coordinator/protocol/leader/recovery.h"
#include "coordinator/protocol/leader/worker_timings.h"

namespace bsp::coord {

// The course of a job during one term: survey the input until there is a layout, step until the app
// halts, write, and stage the output. Events go in and actions come out; it has no I/O of its own.
//
// Each of those is a round, which the Barrier runs among the workers of the Assignment. After a
// step, JobProgress has the app update its State, and Recovery decides whether that is committed.
class Leader {
 public:
  Leader(const proto::Spec& spec, Epoch epoch, const proto::Member& self, MasterApp& app,
         LeaderActions& actions);

  void on_start(const NewestCommits& recovered);
  void on_message(WorkerId from, const proto::Message& message, const io::Payload& payload);
  void on_lost(WorkerId worker, const WorkerLoss& loss);
  void on_wake();
  // The commit log would take another step.
  void on_commit_log_ready();
  // `busy` is how long that has kept a thread at work.
  void on_committed(Step step, Duration busy);
  void on_commit_discarded(std::optional<CommitData> newest);
  // `on_granted` is called once the newest step, or a later one, is committed.
  void on_commit_requested(io::Callback on_granted);
  // Commits the newest step, and takes no more. Then it calls `on_stopped`.
  void on_stop(io::Callback on_stopped);

  proto::JobStatus status() const;

 private:
  // Every event goes through here, since any of them may end a round, or the job.
  template <class Handle>
  void react(Handle handle);
  void on_fatal_error(Failure failure);
  void receive(WorkerId from, const proto::Message& message, const io::Payload& payload);
  void receive_in_round(WorkerId from, const proto::Message& message, const io::Payload& payload);
  void add_worker(WorkerId id, const proto::Join& join);
  void remove_worker(WorkerId id, const WorkerLoss& loss);
  void start_from(const CommitData& newest_commit);
  void start_app(io::Payload layout);

  void advance();
  void close_round();
  void open_next_round();
  void open_round(proto::Phase phase);
  void publish();
  void end();
  void fail(const Failure& failure);
  void stop();

  const proto::Member self_;
  LeaderContext context_;
  Peers peers_;
  Routes routes_;
  Assignment assignment_{context_, routes_};
  Barrier barrier_{context_, assignment_, routes_};
  JobProgress progress_{context_};
  CommitTracker commits_{context_.actions};
  std::unique_ptr<Recovery> recovery_;
  WorkerTimings timings_{context_.shape.partitions};

  Step requested_step_;
  io::Callback on_granted_;
  io::Callback on_stopped_;
  bool has_ended_ = false;
};

}  // namespace bsp::coord
