#pragma once

#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// Runs the job calmly, and again under crashes and resizing, and names the first answer or State
// that differs between the two.
Outcome check_app(JobRequest request, runtime::Plugin& plugin);

}  // namespace bsp::deploy
