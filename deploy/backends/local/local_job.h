#pragma once

#include "deploy/backends/local/backend.h"

namespace bsp::deploy {

// Runs the job that the folder describes from this machine, and leaves no process behind.
// None if the job has had to take an alias, and must be admitted again.
std::optional<Outcome> run_locally(LaunchContext& context, const JobFolder& folder,
                                   const LocalBackend::Observer& observer,
                                   const RemoteWorkers::Factory& remote_workers);

}  // namespace bsp::deploy
