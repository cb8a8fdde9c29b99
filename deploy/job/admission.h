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

// How far the run has got that a job's name already stands for.
enum class RunState {
  kOver,          // Or there is none.
  kResumable,     // It has unfinished work, and no processes.
  kUnsupervised,  // Its processes run, but their launcher or steward is gone.
  kSupervised,
};

enum class Action { kStart, kResume, kAttach };

// What a command does about that run. `difference` says why it is not the command's own, if so.
Action decide(const std::string& job, RunState state, const std::optional<std::string>& difference,
              bool fresh);

// That run, as its folder or ZooKeeper remembers it. It is empty if there is none.
struct EarlierRun {
  // Why it is not the run of this request, whose plan has that fingerprint. None if it is.
  std::optional<std::string> difference(const JobRequest& request,
                                        const std::string& fingerprint) const;

  proto::Spec spec;
  std::optional<Outcome> outcome;
  RunState state = RunState::kOver;
  // A difference that the spec does not show, such as its ZooKeeper.
  std::optional<std::string> other_difference;
};

struct Admission {
  Action action = Action::kStart;   // To start, the caller first discards the earlier run.
  std::optional<Outcome> finished;  // The output is finished already, so nothing is to run.
  proto::Spec resumed;              // With kResume.
  bool is_upgraded = false;         // Another build of the app has done the work so far.
  coord::JobSpec job_spec;
  std::optional<FileLock> output_lock;
};

// The user's, or else one that is the same for the same app, options, input paths and output.
std::string job_name(const JobRequest& request, const proto::JobParameters& parameters);

// Decides, and then checks the planned job against the work that it resumes and against its output
// folder. It changes nothing but what `lock` does, which locks that folder before it is examined.
Admission admit(const JobRequest& request, runtime::Plugin& plugin, coord::JobSpec planned,
                const EarlierRun& earlier, const std::function<std::optional<FileLock>()>& lock);
// Makes the folders of the admitted run, and returns its spec. `new_run` is its id unless it
// resumes.
proto::Spec prepare_run(const JobRequest& request, const std::string& job,
                        const Admission& admission, const std::string& new_run);

FileLock lock_output(const std::string& output);
// `last` is how this same job has ended before.
Outcome finished_already(const JobRequest& request, const std::optional<Outcome>& last);

}  // namespace bsp::deploy
