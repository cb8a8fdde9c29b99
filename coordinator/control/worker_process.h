#pragma once

#include <optional>

#include "coordinator/control/election.h"
#include "coordinator/control/worker_loop.h"

namespace bsp::coord {

// A worker process: it reads the spec and the layout from ZooKeeper, and follows whoever leads.
// It keeps its data when the leader changes. Its methods are for the control loop.
class WorkerProcess {
 public:
  WorkerProcess(Env& env, WorkerAppFactory make_app, uint32_t threads, bool listens)
      : env_(env),
        worker_loop_(env, std::move(make_app), threads, listens),
        wake_(env.control.loop),
        membership_(env) {}

  // Optional, before start(): begins to parse while ZooKeeper is still starting.
  void start_parsing(const JobSpec& job_spec, Range partitions);
  void start() { membership_.spawn(run()); }
  // Lets the leader move its partitions to other workers, and then exits.
  void stop();
  // Tells the leader that this process is dying of a crash in that part of the job. `done` is
  // called once the leader has hung up, or if there is none.
  void report_crash(const std::string& crashed_in, io::Callback done);

 private:
  Task<> run();
  Task<> watch_leader();
  Task<> fetch_layout();
  Task<> watch_app_code(Duration limit);
  Task<bool> follow(Leadership leader);

  Env& env_;
  WorkerLoop worker_loop_;
  bool prepared_ = false;
  bool data_port_unreachable_ = false;
  Leadership leader_;
  io::Link* leader_link_ = nullptr;  // During follow().
  io::Callback on_crash_reported_;
  std::optional<io::Watchdog> give_up_timer_;
  Signal wake_;
  Membership membership_;
};

}  // namespace bsp::coord
