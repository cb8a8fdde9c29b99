#pragma once

#include "deploy/backends/pool/agent_options.h"

namespace bsp::deploy::pool {

// `bsp-run pool`: offers this machine's slots until SIGTERM or SIGINT. Throws Error.
void run_agent(const AgentOptions& options);

}  // namespace bsp::deploy::pool
