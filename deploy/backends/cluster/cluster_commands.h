// What `status`, `scale`, `cancel` and `checkpoint` do to a job on a cluster.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "deploy/backends/cluster/steward_request.h"
#include "deploy/backends/cluster/submission_record.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

class ClusterJob {
 public:
  // Throws Error if neither the cluster nor this machine knows of it.
  ClusterJob(const BackendKind& backend, const Scheduler::Settings& settings,
             const std::string& job);

  const SubmissionRecord& record() const { return record_; }
  // "running", "waiting", or the name of an outcome; `view` gets the rest.
  std::string describe(watch::JobView& view);
  void scale(uint32_t workers);
  // Returns the step that it has saved.
  std::string checkpoint(const std::string& folder);
  // Returns the answer to a StoreOrder that may wait that long.
  std::string use_store(const std::string& order, Duration timeout);
  // False if it is done already.
  bool cancel();

 private:
  bool is_running() const { return state_ == SubmissionStatus::State::kRunning; }
  std::string ask(const StewardRequest& order, std::optional<Duration> limit);
  void discard_state();

  const BackendKind& backend_;
  std::unique_ptr<Scheduler> scheduler_;
  SubmissionRecord record_;
  std::optional<SubmissionStatus::State> state_;  // None if it has no submission now.
};

// Removes a job that is over from the cluster. With an `end`, this machine still shows its past.
void forget_job(Scheduler& scheduler, const SubmissionRecord& record,
                const std::optional<Outcome>& end = std::nullopt);
// And a few that succeeded long ago, with no launcher to see it.
void forget_old_successes(Scheduler& scheduler);

}  // namespace bsp::deploy
