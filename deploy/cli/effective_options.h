#pragma once

#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// Each option that bears on the job, with its given or default value as it would be typed. Never
// the value of a variable, which may be a credential.
std::vector<std::pair<std::string, std::string>> effective_options(const JobRequest& request,
                                                                   runtime::Plugin& plugin);

}  // namespace bsp::deploy
