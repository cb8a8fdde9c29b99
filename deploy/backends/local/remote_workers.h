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
  // None is called from within a call to the remote workers or to a process.
  struct Handlers {
    Child::Handlers child;
    std::function<void(const std::string& host)> started;
    // It has been told to leave, through no fault of its own.
    io::Callback displaced;
    // In place of `exited`. It may destroy the process.
    std::function<void(const std::string& cause)> vanished;
  };

  struct Hooks {
    std::function<void(const coord::Event&)> log;
    // Whether the job has any use for masters, which give up if no worker comes.
    std::function<void(bool)> staffed;
    std::function<void(Outcome)> gave_up;
  };
  using Factory =
      std::function<std::unique_ptr<RemoteWorkers>(io::UvLoop&, const JobFolder&, Hooks)>;

  virtual ~RemoteWorkers() = default;
  // The worker starts once there is room for it. It takes SIGTERM and SIGKILL.
  virtual std::unique_ptr<Process> start(Handlers handlers) = 0;
  // Only from within `exited`: that worker has failed for want of something on its machine.
  virtual void blame_machine(const Outcome& cause) = 0;
};

}  // namespace bsp::deploy
