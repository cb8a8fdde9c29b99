#pragma once

#include <optional>

#include "coordinator/control/heartbeats.h"
#include "coordinator/control/leader_loop.h"

namespace bsp::coord {

// Callbacks a term's progress, a few times a second. It runs on the control loop and needs no
// ZooKeeper, so it goes on while the app's code or a commit holds the job up.
class ProgressReporter {
 public:
  ProgressReporter(Env& env, LeaderLoop& leader_loop, const Heartbeats& heartbeats,
                   Duration job_age);

  void start() { tick(); }
  // None while no commit is being written.
  void set_commit_began(std::optional<Time> time) { commit_began_ = time; }
  // The newest status, with few enough workers to fit a znode.
  proto::JobStatus status_for_znode() const;

 private:
  void tick();
  void report(proto::JobStatus status);
  Duration interval() const;

  Env& env_;
  LeaderLoop& leader_loop_;
  const Heartbeats& heartbeats_;
  const Time job_started_;
  proto::JobStatus newest_;
  std::optional<Time> asked_at_;  // The data loop has not answered yet.
  std::optional<Time> commit_began_;
  Time next_stored_at_{};
  std::unique_ptr<io::Timer> timer_;
  io::Lifetime lifetime_;
};

}  // namespace bsp::coord
