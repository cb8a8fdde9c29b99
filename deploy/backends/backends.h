// The back ends that this bsp-run has.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "deploy/job/backend.h"

namespace bsp::deploy {

class ClusterBackend;

std::span<const Backend* const> backends();
// Both throw Error.
const Backend& backend_named(const std::string& name);
const ClusterBackend& cluster_named(const std::string& name);

// The jobs that have been submitted from this machine, wherever they run. It asks no cluster.
std::vector<JobInfo> remembered_jobs(const Warn& warn);

}  // namespace bsp::deploy
