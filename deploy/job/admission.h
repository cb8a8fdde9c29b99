// The rules for running a command again, which are the same on one machine and on a cluster. See
// docs/command-line.md. Each throws Error to refuse.
#pragma once

#include <optional>
#include <string>

#include "coordinator/control/membership.h"
#include "deploy/job/job_folder.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// In the work folder of a run that only a job's folder remembers, and no cluster.
inline constexpr char kLocalRunFile[] = "local";

// A name that is the same for the same app, options, input paths and output.
std::string default_job_name(const JobRequest& request, const proto::JobParameters& parameters);

// Why that run is not this command's, if it is not.
std::optional<std::string> difference(const proto::Spec& old, const JobRequest& request,
                                      const std::string& fingerprint);
[[noreturn]] void refuse_running(const std::string& job, const std::string& difference);
// For a run that is unfinished and not running, with what `difference` says of it once its
// fingerprint is left aside. Gives the job spec to resume it with.
coord::JobSpec job_spec_to_resume(const proto::Spec& old,
                                  const std::optional<std::string>& difference,
                                  coord::JobSpec job_spec, runtime::Plugin& plugin);

FileLock lock_output(const std::string& output);
bool is_finished_already(const JobRequest& request, const std::string& fingerprint, bool resumes);
// `last` is how this same job has ended before.
Outcome finished_already(const JobRequest& request, const std::optional<Outcome>& last);

// Completes the spec, and makes the run's folders.
proto::Spec prepare_run(const JobRequest& request, const std::string& job,
                        const coord::JobSpec& job_spec, const std::optional<proto::Spec>& resumed,
                        const std::string& new_run);
// Once a run's processes are gone: removes what it no longer needs, and leaves its log and page.
void leave_files(const proto::Spec& spec, Status outcome, bool is_resumable);
// Beside a finished output, which the caller has locked: removes the files of runs that none of the
// user's jobs can resume.
void remove_orphaned_runs(const std::string& output);
// Removes all that a run has written, but for a finished output.
void discard_files(const proto::Spec& spec);

}  // namespace bsp::deploy
