// Admission by a steward, which learns of earlier runs from ZooKeeper.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "deploy/backends/cluster/steward.h"
#include "deploy/job/run_client.h"

namespace bsp::deploy {

// The znode of a run that holds its --deadline, in microseconds from the spec's time.
inline constexpr char kDeadlineNode[] = "deadline";

// The run is open, and its files are ready.
struct AdmittedRun {
  proto::Spec spec;
  event::Job job;  // The first line of its log.
  bool resumes = false;
  std::optional<FileLock> output_lock;
};

// An Outcome if the output is finished already. `plugin` is the user's library, if any. Throws
// Error to refuse.
coord::Task<std::variant<AdmittedRun, Outcome>> admit_in_cluster(RunClient& client,
                                                                 const StewardOptions& options,
                                                                 std::string plugin,
                                                                 std::string new_run);

coord::Task<> put_znode(coord::Znodes& run, std::string name, std::string data);

// Whether the run has a commit that a later submission would go on from.
coord::Task<bool> has_work(coord::Znodes& run);

// Removes the znodes and files of all the job's runs.
coord::Task<> discard_runs(RunClient& client);

}  // namespace bsp::deploy
