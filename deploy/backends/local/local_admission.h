// The rules for running a command again, with the job's folder as the memory of it.
#pragma once

#include <optional>
#include <variant>

#include "coordinator/control/membership.h"
#include "deploy/job/job_folder.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// This launcher is to run the job, whose folder and output folder are now ready.
struct Admitted {
  FileLock job_lock;
  FileLock output_lock;
  bool resumes = false;
  bool is_upgraded = false;  // Another build of the app has done the work so far.
};

// Another launcher is running this very job.
struct AlreadyRunning {};

// Some command holds the job for a moment, or its launcher is just leaving.
struct Busy {};

// A Outcome if the output is finished already. Throws Error to refuse.
std::variant<Admitted, AlreadyRunning, Busy, Outcome> admit(const JobRequest& request,
                                                            const JobFolder& folder,
                                                            const coord::JobSpec& job_spec,
                                                            runtime::Plugin& plugin);

}  // namespace bsp::deploy
