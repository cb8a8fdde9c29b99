#pragma once

#include <string>

#include "deploy/job/job_folder.h"
#include "deploy/process/child.h"

namespace bsp::deploy {

// The options of one of the job's processes on this machine, with its share of cores and memory.
runtime::ProcessOptions local_options(const JobRequest& request, const JobFolder& folder);

// The command line that `bsp-run master` or `bsp-run worker` reads back into these options.
Command command_for(const Program& program, const runtime::ProcessOptions& options);

}  // namespace bsp::deploy
