#pragma once

#include <functional>
#include <map>
#include <memory>

#include "deploy/backends/local/remote_workers.h"
#include "deploy/job/line_buffer.h"
#include "deploy/job/supervisor.h"
#include "deploy/process/child.h"

namespace bsp::deploy {

// The processes that a launcher starts itself, under their supervisor.
class JobProcesses final : ProcessControl {
 public:
  struct Hooks {
    Supervisor::Hooks supervisor;
    // `is_first` is true for the processes that start with the job.
    std::function<Command(Role, uint32_t index, bool is_first)> command;
    std::function<void(const coord::Event& event, std::string_view line)> event;
    // One line of a process's standard output or error.
    std::function<void(Role, pid_t, std::string_view line)> printed;
    // One line of the log of a worker on another machine.
    std::function<void(pid_t, std::string_view line)> logged;
  };

  // Without `remote_workers`, the workers too are on this machine.
  JobProcesses(io::UvLoop& loop, Duration peer_timeout, Hooks hooks, RemoteWorkers* remote_workers);
  ~JobProcesses() { kill_all(); }

  Supervisor& supervisor() { return supervisor_; }
  // The run exists: masters and workers may join it.
  void release();
  // Waits for those of this machine.
  void kill_all();

 private:
  struct Entry {
    Role role;
    std::unique_ptr<Process> process;
    LineBuffer events;
    LineBuffer output;
    LineBuffer log;
  };

  void start(InstanceId id, Role role, uint32_t index, bool is_replacement) override;
  void stop(InstanceId id) override;
  void kill(InstanceId id) override;
  bool avoid_machine(const Outcome& cause) override;

  Child::Handlers child_handlers(InstanceId id);
  RemoteWorkers::Handlers remote_handlers(InstanceId id);
  void on_output(Entry& entry, std::string_view bytes) const;
  void forget(InstanceId id);

  io::UvLoop& loop_;
  Hooks hooks_;
  RemoteWorkers* remote_workers_;
  Supervisor supervisor_;
  std::map<InstanceId, Entry> entries_;
  bool is_released_ = false;
};

}  // namespace bsp::deploy
