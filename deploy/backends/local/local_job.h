#pragma once

#include "deploy/backends/local/local_launch.h"
#include "deploy/job/job_folder.h"
#include "deploy/watch/terminal/reporter.h"

namespace bsp::deploy {

// Runs the job that the folder describes from this machine, and leaves no process behind.
// None if the job has had to take an alias, and must be admitted anew.
std::optional<Outcome> run_locally(const JobRequest& request, const JobFolder& folder,
                                   Reporter& reporter, const Observer& observer,
                                   const RemoteWorkers::Factory& remote_workers);

}  // namespace bsp::deploy
