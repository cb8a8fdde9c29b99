#pragma once

#include "deploy/job/job_request.h"
#include "deploy/watch/terminal/reporter.h"

namespace bsp::deploy {

// Has the reporter feed the --trace file and the --metrics endpoint, which then last as long as it
// does. Throws Error if either cannot be opened.
void add_exporters(Reporter& reporter, const JobRequest& request, const std::string& job);

}  // namespace bsp::deploy
