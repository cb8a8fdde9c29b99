#pragma once

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

// `bsp-run store JOB VERB ...`
Outcome use_store(const Arguments& arguments);

}  // namespace bsp::deploy
