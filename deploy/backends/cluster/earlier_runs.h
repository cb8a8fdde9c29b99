// A job's runs as ZooKeeper remembers them, which is all that a steward knows of its past.
#pragma once

#include "deploy/job/admission.h"
#include "deploy/job/run_client.h"

namespace bsp::deploy {

// The run that the job's name stands for.
coord::Task<EarlierRun> read_current_run(RunClient& client);

// The znode of a process that was killed lasts as long as its session. This waits that long at
// most.
coord::Task<> await_no_members(RunClient& client, std::string run);

// Whether the run has a commit that a later submission would go on from.
coord::Task<bool> has_work(coord::Znodes& run);

// Removes the znodes and files of all the job's runs.
coord::Task<> discard_runs(RunClient& client);

}  // namespace bsp::deploy
