#pragma once

#include <string>
#include <vector>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

// The values of --on, but for `local`.
const std::vector<BackendKind>& backends();
// Throws Error.
const BackendKind& backend_named(const std::string& name);

}  // namespace bsp::deploy
