#pragma once

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

// `bsp-run ui`: serves the dashboard until a signal ends the process.
Outcome serve_ui(const Arguments& arguments);

}  // namespace bsp::deploy
