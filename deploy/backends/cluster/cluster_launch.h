#pragma once

#include <string>

#include "deploy/backends/cluster/scheduler.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

// Submits the job or attaches to it, and follows it to its end. `app` is how the user has called
// it. Throws Error to refuse.
Outcome launch_on_cluster(JobRequest request, const std::string& app, runtime::Plugin& plugin,
                          const BackendKind& backend);

}  // namespace bsp::deploy
