// A job in this process: the real leader and one real worker, joined by a queue of callbacks that
// the calling thread serves. It is behind bsp/driver.h and `bsp-run debug`.
#pragma once

#include <functional>
#include <stop_token>

#include "bsp/driver.h"
#include "coordinator/control/stored.h"
#include "coordinator/protocol/leader/leader.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

struct InProcessJob {
  Plugin plugin;
  coord::JobSpec job_spec;
  coord::NewestCommits start;
  Store store;
  const MemoryTables* tables = nullptr;
  uint32_t threads = 1;  // With one, all of the app's code runs on the calling thread.
  std::stop_token stop;
  // Optional. It gets the app's messages while the job runs.
  std::function<void(const DriverRemarks::Message&)> on_message;
};

DriverResult run_to_end(InProcessJob job, bool calls_completed);
// Runs up to and including that step. The result has no files.
DriverResult run_through(InProcessJob job, uint64_t step);
Replay replay(InProcessJob job, uint64_t step, uint32_t partition);

}  // namespace bsp::runtime
