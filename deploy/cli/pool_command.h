#pragma once

#include "deploy/cli/options.h"
#include "deploy/launcher/job_request.h"

namespace bsp::deploy {

// `bsp-run pool`
Verdict serve_pool(const Arguments& arguments);
// `bsp-run slot`, which an agent starts.
Verdict fill_slot(const Arguments& arguments);
// `bsp-run status --on pool`
Verdict show_pool(const ClusterRequest& cluster, const std::string& zk,
                  const std::string& secret_file, bool as_json);

}  // namespace bsp::deploy
