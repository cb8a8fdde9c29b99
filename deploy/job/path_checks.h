// A job must not write where it reads, or running it again would not be safe. The checks throw
// Error to refuse, and write nothing.
#pragma once

#include <string>

#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// Before anything is read: no retry would make a pipe into a file.
void check_files_are_readable(const JobRequest& request, runtime::Plugin& plugin);

// The plan shows where links inside the input lead. It is empty if the input is out of reach.
void check_paths(const JobRequest& request, runtime::Plugin& plugin, const std::string& job,
                 const std::string& input_plan);

}  // namespace bsp::deploy
