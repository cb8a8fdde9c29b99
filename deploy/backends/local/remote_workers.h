#pragma once

#include <functional>
#include <memory>
#include <string>

#include "coordinator/events/event.h"
#include "deploy/job/job_folder.h"
#include "deploy/process/child.h"

namespace bsp::deploy {

// Other machines, on which a launcher has its workers started.
class RemoteWorkers {
 public:
  // None is called from within a call to this object or to a process.
  struct Handlers {
    Child::Handlers child;
    std::function<void(const std::string& host)> started;
    // The worker has been told to leave, through no fault of its own.
    io::Callback evicted;
    // In place of `exited`. It may destroy the process.
    std::function<void(const std::string& cause)> unreachable;
  };

  struct Hooks {
    std::function<void(const coord::Event&)> log;
    // Masters give up if no worker comes, so they run only while one is there or on its way.
    std::function<void(bool)> needs_masters;
    std::function<void(Outcome)> gave_up;
  };
  using Factory =
      std::function<std::unique_ptr<RemoteWorkers>(io::UvLoop&, const JobFolder&, Hooks)>;

  virtual ~RemoteWorkers() = default;
  // The worker starts once there is room for it. It takes SIGTERM and SIGKILL.
  virtual std::unique_ptr<Process> start(Handlers handlers) = 0;
  // Gives a master of this machine the variables and the umask that the workers have.
  virtual void set_environment(Command& master) const = 0;
  // Only from within `exited`: that worker has failed for want of something on its machine.
  virtual void avoid_machine(const Outcome& cause) = 0;
};

}  // namespace bsp::deploy
