// Whether a command may go on with the work of an earlier job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/control/stored.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

// The texts are clauses for the user, such as "--seed was 1, and is now 2".
struct JobChanges {
  std::vector<std::string> obstacles;  // The work is not that of the new job.
  std::vector<std::string> limits;     // The job only ends elsewhere.
  bool has_new_plugin = false;
};

// `plugin` is that of `now`.
JobChanges changes_between(const coord::JobSpec& old, const coord::JobSpec& now, Plugin& plugin);

// Adds the input plan, whose file is in `folder` if it is large. None if that is damaged or gone.
std::optional<coord::JobSpec> load_job_spec(const proto::Spec& spec, const std::string& folder);

// A job goes on reading as it began, even if today's reader would judge its columns otherwise.
void keep_input_plan(const coord::JobSpec& old, coord::JobSpec& now);

}  // namespace bsp::runtime
