#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/events/event.h"
#include "deploy/backends/local/remote_workers.h"
#include "deploy/job/job_request.h"
#include "deploy/job/line_buffer.h"
#include "deploy/process/child.h"
#include "io/base/watchdog.h"

namespace bsp::deploy {

// A launcher's processes. Every exit that it did not order is replaced, and so is a process that is
// frozen, until one place has had too many losses with no progress between them.
class JobProcesses {
 public:
  enum class Role { kZooKeeper, kMaster, kWorker };

  struct Hooks {
    // `index` counts the processes of a role. `first` is false for a replacement.
    std::function<Command(Role, uint32_t index, bool first)> command;
    std::function<void(const coord::Event&)> log;
    std::function<void(const coord::Event& event, std::string_view line)> heard;
    std::function<void(Role, Outcome)> gave_up;
    std::function<void(pid_t)> exited;
    // One line of a process's standard output or error.
    std::function<void(const std::string& role, pid_t, std::string_view line)> printed;
    // One line of the log of a worker on another machine.
    std::function<void(pid_t, std::string_view line)> logged;
  };

  // Without `remote workers`, the workers too are on this machine.
  JobProcesses(io::UvLoop& loop, const proto::Settings& settings, Hooks hooks,
               RemoteWorkers* remote_workers);
  ~JobProcesses();

  // Workers beyond `count` hand their work over and exit.
  void resize(Role role, uint32_t count);
  // The run exists: masters and workers may join it.
  void release();
  void progressed();
  // From now on, nothing is started or replaced.
  void stand_down();

  std::vector<pid_t> pids(Role role) const;
  // To a process of this machine.
  void signal(pid_t pid, int number) const;
  // Null unless that process was lost.
  const event::Lost* loss_of(pid_t pid) const;

 private:
  struct Place {
    bool is_waiting() const { return child && child->pid() == 0; }

    Role role;
    uint32_t index;
    bool retiring = false;
    uint32_t losses = 0;
    event::Lost first_loss;
    std::unique_ptr<io::Timer> restart;

    std::unique_ptr<Process> child;
    std::string host;  // Empty: this one.
    LineBuffer lines;
    LineBuffer output;
    LineBuffer log;
    event::Exiting last_words;
    bool saw_outcome = false;
    bool silent = false;
    std::optional<io::Watchdog> watchdog;
  };

  void start(Place& place, bool first);
  std::unique_ptr<Process> start_remotely(Place& place, Child::Handlers handlers);
  void on_start(Place& place);

  void on_line(Place& place, std::string_view line);
  void on_output(Place& place, std::string_view bytes) const;
  void on_silence(Place& place);
  void kill_if_silent_for(Place& place, Duration limit);
  void on_exit(Place& place, int wait_status);
  void replace(Place& place, pid_t pid, int wait_status);

  io::UvLoop& loop_;
  const Duration peer_timeout_;
  const Duration longest_freeze_;
  Hooks hooks_;
  RemoteWorkers* remote_workers_;
  std::list<Place> places_;
  std::map<pid_t, event::Lost> lost_;
  bool released_ = false;
  bool standing_down_ = false;
};

}  // namespace bsp::deploy
