#pragma once

#include <string>

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// `bsp-run debug`: a job, one of its steps or one partition of that, in this thread.
Outcome debug_app(const Arguments& arguments);

// If the fault may be the plugin's, adds the command that repeats it under gdb. `app` and `options`
// are the words that have started the job.
Outcome with_debugging_advice(Outcome outcome, const runtime::Plugin& plugin,
                              const std::string& app, const Arguments& options);

}  // namespace bsp::deploy
