#pragma once

#include "deploy/backends/cluster/scheduler.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

inline constexpr char kPool[] = "pool";

// It makes no Scheduler: the launcher itself schedules its job, and keeps it as it keeps a local
// one.
BackendKind pool_backend();

// `app` is how the user has called it. Throws Error to refuse.
Outcome launch_on_pool(const JobRequest& given, const std::string& app, runtime::Plugin& plugin);

}  // namespace bsp::deploy
