#pragma once

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

// `bsp-run pool`
Outcome serve_pool(const Arguments& arguments);
// `bsp-run slot`, which an agent starts.
Outcome fill_slot(const Arguments& arguments);
// `bsp-run status --on pool`
Outcome show_pool(const ClusterRequest& cluster, const std::string& zk,
                  const std::string& secret_file, bool as_json);

}  // namespace bsp::deploy
