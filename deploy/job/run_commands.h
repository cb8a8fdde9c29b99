// What `scale` and `cancel` do to a running job, from a launcher's machine or a steward.
#pragma once

#include "deploy/job/run_client.h"

namespace bsp::deploy {

// A launcher that has just started may not have made the run yet.
coord::Task<> await_run(RunClient& client);

coord::Task<> scale_run(RunClient& client, uint32_t workers);
coord::Task<> cancel_run(RunClient& client);

}  // namespace bsp::deploy
