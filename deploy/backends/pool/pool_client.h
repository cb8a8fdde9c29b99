#pragma once

#include <memory>

#include "deploy/backends/local/remote_workers.h"
#include "deploy/backends/pool/backend.h"

namespace bsp::deploy::pool {

// A job's side of the pool: it carries out what its Prober decides. The request and the
// options must outlive it.
std::unique_ptr<RemoteWorkers> make_pool_client(io::UvLoop& loop, const JobRequest& request,
                                                const JobOptions& options,
                                                const wire::WorkerSetup& setup,
                                                RemoteWorkers::Hooks hooks);

}  // namespace bsp::deploy::pool
