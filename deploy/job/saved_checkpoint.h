// A copy of a job's newest commit, from which the job can start on any ZooKeeper.
#pragma once

#include <string>
#include <vector>

#include "coordinator/control/run_admin.h"
#include "deploy/job/run_client.h"
#include "runtime/plan/checkpoint_folder.h"

namespace bsp::deploy {

// Sets `step` to the one that it saved.
coord::Task<> save_checkpoint(RunClient& client, std::string folder, uint64_t* step);

// The layout, and the newest step before that one, as far as they are there.
coord::Task<> read_commits(RunClient& client, uint64_t before, coord::Recovered* recovered);

// Copies it into the run's own checkpoint folder.
std::vector<coord::InitialCommit> initial_commits_from(const std::string& folder,
                                                       const proto::Spec& spec);

}  // namespace bsp::deploy
