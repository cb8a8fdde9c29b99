// The rules for running a command again. See docs/command-line.md.
#pragma once

#include <optional>
#include <variant>

#include "coordinator/control/session.h"
#include "deploy/launcher/job_folder.h"

namespace bsp::deploy {

// This launcher is to run the job, whose folder and output folder are now ready.
struct Admitted {
  FileLock job_lock;
  FileLock output_lock;
  bool resumes = false;
};

// Another launcher is running this very job.
struct AlreadyRunning {};

// Some command holds the job for a moment, or its launcher is just leaving.
struct Busy {};

// A name that is the same for the same app, options, input paths and output.
std::string default_job_name(const JobRequest& request, const proto::Recipe& recipe);

// A Verdict if the output is finished already. Throws Error to refuse.
std::variant<Admitted, AlreadyRunning, Busy, Verdict> admit(const JobRequest& request,
                                                            const JobFolder& folder,
                                                            coord::Briefing briefing);

}  // namespace bsp::deploy
