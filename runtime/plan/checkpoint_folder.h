// Reads what `bsp-run checkpoint` has saved. Each function throws Error to refuse.
#pragma once

#include <string>

#include "coordinator/control/stored.h"
#include "coordinator/protocol/leader/leader.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

inline constexpr char kCheckpointIndex[] = "checkpoint";

// Checks that the job may go on from it, and gives the job the checkpoint's input plan.
void accept_checkpoint(const std::string& folder, Plugin& plugin, coord::JobSpec& job_spec);

// The layout and the step that a job with these parameters starts from, once it has accepted them.
coord::NewestCommits read_checkpoint(const std::string& folder,
                                     const proto::JobParameters& parameters);

// Does both of the above, for a job that runs in this process.
coord::NewestCommits recover_checkpoint(const std::string& folder, Plugin& plugin,
                                        coord::JobSpec& job_spec);

[[noreturn]] void refuse_damaged_checkpoint(const std::string& folder);

}  // namespace bsp::runtime
