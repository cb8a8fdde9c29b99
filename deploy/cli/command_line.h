// From arguments to requests. Each function throws Error for bad usage, and OptionTable for --help.
#pragma once

#include <string>

#include "deploy/backends/cluster/steward.h"
#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

inline constexpr uint32_t kMostWorkers = 4096;

// Sets the plugin's own flags too. `name` is how the user called the app.
JobRequest parse_job(const std::string& name, runtime::Plugin& plugin, Arguments arguments,
                     bool needs_output);

// It has either a run or a submission.
MemberOptions parse_member(proto::Member::Role role, Arguments arguments);
StewardOptions parse_steward(Arguments arguments);

// --on, and the options of every cluster.
void add_backend_options(Options& options, ClusterRequest& cluster);
// After parsing: refuses the options of a cluster that --on does not name.
void check_backend_options(const ClusterRequest& cluster);
// What a job's command passes on to its processes.
void add_process_options(Options& options, runtime::ProcessOptions& process, bool required);
std::string default_scratch();

}  // namespace bsp::deploy
