// A copy of a job's newest commit, from which the job can start on any ZooKeeper.
#pragma once

#include <string>
#include <vector>

#include "coordinator/control/run_admin.h"
#include "deploy/launcher/run_client.h"

namespace bsp::deploy {

// Sets `step` to the one that it saved.
coord::Task<> save_checkpoint(RunClient& client, std::string folder, uint64_t* step);

// Throws Error unless the folder holds a checkpoint of the job with this fingerprint.
proto::SavedCheckpoint read_checkpoint(const std::string& folder, const std::string& fingerprint);

// Copies it into the run's own checkpoint folder.
std::vector<coord::Seed> seeds_from(const std::string& folder, const proto::Spec& spec);

}  // namespace bsp::deploy
