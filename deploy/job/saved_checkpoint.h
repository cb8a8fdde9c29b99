// A copy of a job's newest commit, from which the job can start on any ZooKeeper.
#pragma once

#include <string>

#include "coordinator/control/run_admin.h"
#include "deploy/job/run_client.h"
#include "runtime/plan/checkpoint_folder.h"

namespace bsp::deploy {

// Sets `step` to the one that it saved.
coord::Task<> save_checkpoint(RunClient& client, std::string folder, uint64_t* step);

// The layout, and the newest step before that one, as far as they are there.
coord::Task<> read_commits(RunClient& client, uint64_t before, coord::NewestCommits* recovered);

// Makes the client's run in ZooKeeper, or opens it again. `from` is empty, or the saved checkpoint
// that a new run starts from.
coord::Task<> open_run(RunClient& client, uint32_t workers, std::string from);

}  // namespace bsp::deploy
