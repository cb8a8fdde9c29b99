// What users' commands do to a run. No master or worker ever makes or reopens one, so a process
// that starts late cannot bring a job back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/control/election.h"
#include "coordinator/protocol/leader/partition_failures.h"

namespace bsp::coord {

// While this znode is there, somebody waits for the leader to commit.
inline constexpr char kCommitRequest[] = "commit-request";

// A commit for a new run to start from.
struct InitialCommit {
  std::string name;
  proto::Blob blob;
};

// /bsp and what is above it are shared by all jobs.
Task<> make_shared_parents(Znodes& tree, std::string path);

// Makes the run's znodes, or readies an existing run for new processes: it takes the new spec,
// loses a failed outcome, and has no leader. `tree` is rooted at "", and `root` is the run's name
// in it. A run that is done or cancelled stays so.
Task<> open_run(Znodes& tree, std::string root, proto::Spec spec, io::Secret secret,
                uint32_t workers, std::vector<InitialCommit> initial_commits);

// Fences the leader and sets the outcome. False if it is too late: the run has one, or has
// committed its output.
Task<bool> cancel_run(Znodes& run);

// Removes a znode with all that is under it.
Task<> remove_tree(Znodes& znodes, std::string name);
Task<> remove_store(Znodes& run);
// Removes the commits and the store. What remains tells a late process that the run is over.
Task<> remove_state(Znodes& run);

Task<std::optional<uint32_t>> read_wanted_workers(Znodes& run, Signal* changed);
Task<bool> set_wanted_workers(Znodes& run, uint32_t workers);

// Returns once the leader has committed its newest step, or turns out to be gone, or
// --give-up-after has passed.
Task<> request_commit(Znodes& run, proto::Settings settings);

// The writes that end a run.
std::vector<Op> ops_to_close_run(const Leadership& current, const Failure& outcome);

}  // namespace bsp::coord
