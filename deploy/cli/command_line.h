// From arguments to requests. Each function throws Error for bad usage, and prints the help and
// throws Handled for --help.
#pragma once

#include <string>
#include <vector>

#include "deploy/launcher/job_request.h"
#include "runtime/job/plugin.h"

namespace bsp::deploy {

using Arguments = std::vector<std::string>;

struct Handled {};

inline constexpr uint32_t kMostWorkers = 4096;

// Sets the plugin's own flags too. `name` is how the user called the app.
JobRequest parse_job(const std::string& name, runtime::Plugin& plugin, Arguments arguments,
                     bool needs_output);

runtime::ProcessOptions parse_process(proto::Member::Role role, Arguments arguments);

}  // namespace bsp::deploy
