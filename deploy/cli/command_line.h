// From arguments to requests. Each function throws Error for bad usage, and OptionTable for --help.
#pragma once

#include <string>

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

inline constexpr uint32_t kMostWorkers = 4096;

// The options of `bsp-run [COMMAND] APP`, which need --output only if `command` is empty. It sets
// the plugin's own flags too.
JobRequest parse_job(const std::string& command, const std::string& app, runtime::Plugin& plugin,
                     Arguments arguments);

// --on, and the options of every back end.
void add_backend_options(Options& options, LaunchTarget& target);
// After parsing: refuses the options of a back end that --on does not name.
void check_backend_options(const LaunchTarget& target);
// What a job's command passes on to its processes.
void add_process_options(Options& options, runtime::ProcessOptions& process, bool required);
std::string default_scratch();

}  // namespace bsp::deploy
