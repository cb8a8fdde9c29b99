// The policy for a job's processes, which is the same on every back end: which should exist, when
// one is replaced, when losses end the job, and how a job is stopped. It does no I/O.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/control/task.h"
#include "coordinator/events/event.h"
#include "deploy/job/job_request.h"
#include "io/base/watchdog.h"

namespace bsp::deploy {

enum class Role { kZooKeeper, kMaster, kWorker };
const char* name_of(Role role);

// One of the processes that a job should have. A replacement takes over the id.
using InstanceId = uint64_t;

// What a back end does for the supervisor. It reports back through Supervisor::on_*().
class ProcessControl {
 public:
  // `index` counts the instances of the role. Throws Error.
  virtual void start(InstanceId id, Role role, uint32_t index, bool is_replacement) = 0;
  // The process is to hand over or commit, and exit. One that has not started yet is dropped.
  virtual void stop(InstanceId id) = 0;
  virtual void kill(InstanceId id) = 0;
  // The process that has just exited lacked something. True if its replacement will be started on
  // another machine.
  virtual bool avoid_machine(const Outcome& cause) = 0;

 protected:
  ~ProcessControl() = default;
};

class Supervisor {
 public:
  struct Hooks {
    std::function<void(const coord::Event&)> log;
    // A job that cannot commit is stopped without waiting for its leader.
    std::function<bool()> can_commit = [] { return true; };
    // Added to the message of a job that ends because its own ZooKeeper does not run.
    std::function<std::string()> zookeeper_advice;
  };

  Supervisor(io::Loop& loop, ProcessControl& control, Duration peer_timeout, Hooks hooks);

  // Starts or stops processes until the role has that many.
  void resize(Role role, uint32_t count);
  // Where a cluster starts and replaces the processes, the supervisor is only told how many workers
  // it has been asked for, and of each process that appears.
  void expect_workers(uint32_t count) { expected_workers_ = count; }
  InstanceId adopt(Role role, pid_t pid, const std::string& host);

  // `host` is empty for this machine.
  void on_started(InstanceId id, pid_t pid, const std::string& host);
  // A process that was started, and not adopted, counts as frozen once these stop coming.
  void on_heartbeat(InstanceId id);
  void on_event(InstanceId id, const coord::Event& event);
  // Its machine has told it to leave, so its replacement need not wait for its exit.
  void on_evicted(InstanceId id);
  // A steward does not learn the wait status.
  void on_exit(InstanceId id, std::optional<int> wait_status);
  void on_unreachable(InstanceId id, const std::string& cause);
  // Takes every event of the job. True if it shows progress, which cancels all losses so far.
  bool note_progress(const coord::Event& event);

  void stop_after(Duration deadline);
  // The leader gets time to commit, unless the job is ending already.
  void stop(Outcome outcome);
  // Ends the job at once. The outcome is that of the first call to stop() or end().
  void end(Outcome outcome);
  // Returns once the job has ended and its leader has had that time.
  coord::Task<Outcome> await_end();
  // The limit starts again whenever the leader reports that it is saving.
  coord::Task<> await_exits(Role role, Duration limit);

  // Of the processes that run.
  std::vector<pid_t> pids(Role role) const;
  // Kills a process of this machine, which is then replaced like any other.
  void kill(pid_t pid);
  // Null unless that process was lost.
  const event::Lost* loss_of(pid_t pid) const;

 private:
  struct Process {
    pid_t pid = 0;
    std::string host;
    std::optional<event::Exiting> exiting;  // With no cause if it was asked to leave.
    bool has_seen_the_end = false;
    bool is_silent = false;
    std::unique_ptr<io::Watchdog> watchdog;
  };

  struct Instance {
    Role role;
    uint32_t index = 0;
    bool is_adopted = false;
    bool is_starting = false;
    bool is_leaving = false;
    uint32_t losses = 0;  // Since the job's last progress.
    std::optional<Process> process;
    std::unique_ptr<io::Timer> restart;
  };

  // A step, and the partitions that have answered in it.
  using Progress = std::pair<uint64_t, uint32_t>;

  void add(Role role, uint32_t index, bool is_replacement);
  void start(InstanceId id, bool is_replacement);
  void retire(InstanceId id);
  void on_silence(InstanceId id);
  void kill_if_silent_for(InstanceId id, Duration limit);
  void on_loss(InstanceId id, const Process& process, std::optional<int> wait_status,
               bool was_leader);
  void replace(InstanceId id, Duration delay);
  void give_up(Role role, Outcome outcome);
  void stop_masters();
  Duration time_left_to_exit(Role role, Time began, Duration limit) const;
  coord::Task<> await_change(std::optional<Duration> limit);
  void wake_waiters();

  io::Loop& loop_;
  ProcessControl& control_;
  const Duration peer_timeout_;
  const Hooks hooks_;

  std::map<InstanceId, Instance> instances_;
  InstanceId last_id_ = 0;
  InstanceId leader_ = 0;
  std::optional<uint32_t> expected_workers_;

  Progress answered_;
  Progress committed_;
  uint32_t leaders_lost_ = 0;
  std::map<Role, event::Lost> first_losses_;
  std::map<pid_t, event::Lost> losses_;

  std::unique_ptr<io::Timer> deadline_;
  std::optional<Outcome> outcome_;
  bool awaits_commit_ = false;
  Time last_saving_{};
  std::vector<io::Callback> waiters_;
};

}  // namespace bsp::deploy
