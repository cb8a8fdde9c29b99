// The process in a slot. It is started ahead of time, and becomes a worker of the job that comes.
#pragma once

#include <list>
#include <memory>

#include "deploy/backends/pool/registry.h"
#include "deploy/process/child.h"

namespace bsp::deploy::pool {

// The agent's side.
class SlotProcess {
 public:
  // Throws Error.
  SlotProcess(io::UvLoop& loop, Child::Handlers handlers);

  // All four handlers are needed. Throws Error.
  void assign(const wire::WorkerSetup& setup, Child::Handlers handlers);
  Process& child() { return *child_; }

 private:
  Child::Handlers handlers_;
  io::Descriptor input_;
  std::unique_ptr<Child> child_;
};

// Keeps a few ready.
class SpareProcesses {
 public:
  SpareProcesses(io::UvLoop& loop, uint32_t count);

  // A new one, if none is ready. Throws Error.
  std::unique_ptr<SlotProcess> take();

 private:
  void refill();

  io::UvLoop& loop_;
  uint32_t count_;
  std::list<std::unique_ptr<SlotProcess>> ready_;
  std::unique_ptr<io::Timer> refill_;
};

// `bsp-run slot`: the process's own side.
[[noreturn]] void run_slot();

}  // namespace bsp::deploy::pool
