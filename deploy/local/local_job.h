#pragma once

#include "deploy/launcher/job_folder.h"
#include "deploy/launcher/launch.h"
#include "deploy/launcher/reporter.h"

namespace bsp::deploy {

// Runs the job that the folder describes from this machine, and leaves no process behind.
// None if the job has had to take an alias, and must be admitted anew.
std::optional<Verdict> run_locally(const JobRequest& request, const JobFolder& folder,
                                   Reporter& reporter, const Observer& observer,
                                   const Outposts::Factory& outposts);

}  // namespace bsp::deploy
