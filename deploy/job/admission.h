// The rules for running a command again, which are the same on every back end. See
// docs/command-line.md. Each function throws Error to refuse.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "coordinator/control/membership.h"
#include "deploy/job/job_folder.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// The run that a job's name already stands for, as its folder or ZooKeeper remembers it.
struct EarlierRun {
  // Why it is not the run of this request, whose plan has that fingerprint. None if it is.
  std::optional<std::string> difference(const JobRequest& request,
                                        const std::string& fingerprint) const;

  proto::Spec spec;
  std::optional<Outcome> outcome;
  bool is_running = false;
  bool has_work = false;  // The same command would resume it.
  // A difference that the spec does not show, such as its ZooKeeper.
  std::optional<std::string> other_difference;
};

struct Admission {
  std::optional<Outcome> finished;     // The output is finished already, so nothing is to run.
  std::optional<proto::Spec> resumed;  // Without it, the caller discards the earlier run.
  bool is_upgraded = false;            // Another build of the app has done the work so far.
  coord::JobSpec job_spec;
  std::optional<FileLock> output_lock;
};

// The user's, or else one that is the same for the same app, options, input paths and output.
std::string job_name(const JobRequest& request, const proto::JobParameters& parameters);

// Decides whether the planned job starts, resumes or is finished. It changes nothing but what
// `lock` does, which locks the output folder before that is examined.
Admission admit(const JobRequest& request, runtime::Plugin& plugin, coord::JobSpec planned,
                const std::optional<EarlierRun>& earlier,
                const std::function<std::optional<FileLock>()>& lock);
// Makes the folders of the admitted run, and returns its spec. `new_run` is its id unless it
// resumes.
proto::Spec prepare_run(const JobRequest& request, const std::string& job,
                        const Admission& admission, const std::string& new_run);

FileLock lock_output(const std::string& output);
[[noreturn]] void refuse_running(const std::string& job, const std::string& difference);
// `last` is how this same job has ended before.
Outcome finished_already(const JobRequest& request, const std::optional<Outcome>& last);

}  // namespace bsp::deploy
