// A job must not write where it reads, or running it again would not be safe. The checks throw
// Error to refuse, and write nothing.
#pragma once

#include <string>

#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// An output folder with other files in it is refused when the job is run again.
void check_outside_output(const std::string& name, const std::string& path,
                          const std::string& output);

// In the launcher, before anything is read. It refuses pipes, and folders that hold jobs' state.
void check_files_are_readable(const JobRequest& request, runtime::Plugin& plugin);

// The plan shows where links inside the input lead. It is empty if the input is out of reach.
void check_paths(const JobRequest& request, runtime::Plugin& plugin, const std::string& job,
                 const std::string& input_plan);

}  // namespace bsp::deploy
