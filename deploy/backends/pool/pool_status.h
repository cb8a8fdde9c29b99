#pragma once

#include <string>

#include "deploy/backends/pool/registry.h"

namespace bsp::deploy::pool {

// `bsp-run status --on pool`: the agents, their slots and their queues. Throws Error.
std::string describe_pool(const Access& access, bool wants_json);

}  // namespace bsp::deploy::pool
