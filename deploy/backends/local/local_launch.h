#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "deploy/backends/local/remote_workers.h"
#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

class JobProcesses;

// Sees every event of a job, and may interfere with its processes.
using Observer = std::function<void(const nlohmann::json& event, JobProcesses& processes)>;

// Runs the job to its end: it starts it, resumes it, attaches to it or finds it finished.
// Throws Error to refuse.
Outcome launch(const JobRequest& request, runtime::Plugin& plugin,
               const Observer& observer = nullptr,
               const RemoteWorkers::Factory& remote_workers = nullptr);

}  // namespace bsp::deploy
