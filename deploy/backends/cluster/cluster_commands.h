#pragma once

#include <memory>
#include <optional>
#include <string>

#include "deploy/backends/cluster/cluster_backend.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/submission_record.h"
#include "deploy/job/job.h"

namespace bsp::deploy {

// Commands for a job on a cluster, which its steward carries out.
class ClusterJobControl final : public JobControl {
 public:
  // Throws Error if neither the cluster nor this machine knows of the job.
  ClusterJobControl(const ClusterBackend& backend, const BackendSettings& settings,
                    const std::string& job);

  JobInfo status() override;
  void scale(uint32_t workers) override;
  uint64_t checkpoint(const std::string& folder) override;
  std::optional<std::string> cancel() override;
  proto::StoreAnswer call_store(const proto::StoreRequest& request) override;

 private:
  bool is_running() const { return state_ == SubmissionStatus::State::kRunning; }
  // Returns "running", "waiting" or the name of an outcome, and fills in the rest of `view`.
  std::string ask_state(watch::JobView& view);
  std::string ask(const StewardRequest& request, std::optional<Duration> limit);
  void discard_state();

  const ClusterBackend& backend_;
  std::unique_ptr<Scheduler> scheduler_;
  SubmissionRecord record_;
  std::optional<SubmissionStatus::State> state_;  // None if it has no submission now.
};

JobInfo describe_submission(const SubmissionRecord& record, watch::JobView view,
                            const std::string& state);

// Removes a job that is over from the cluster. With an `end`, this machine still shows its past.
void forget_job(Scheduler& scheduler, const SubmissionRecord& record,
                const std::optional<Outcome>& end = std::nullopt);
// Removes a few jobs that succeeded long ago, with no launcher to see it.
void forget_old_successes(Scheduler& scheduler);

}  // namespace bsp::deploy
