#pragma once

#include "deploy/backends/cluster/submission.h"
#include "deploy/job/job.h"

namespace bsp::deploy {

// Runs jobs through a cluster's Scheduler, with a steward in the cluster to admit and supervise
// each.
class ClusterBackend final : public Backend {
 public:
  // It checks the settings, but does not need the cluster. Job commands may give no settings.
  using SchedulerFactory = std::function<std::unique_ptr<Scheduler>(const BackendSettings&)>;

  ClusterBackend(std::string name, std::vector<Option> options, SchedulerFactory make_scheduler)
      : Backend(std::move(name), std::move(options)), make_scheduler(std::move(make_scheduler)) {}

  void check(const JobRequest& request) const override;
  Outcome run(LaunchContext& context) const override;
  std::unique_ptr<JobControl> find(const std::string& job, const BackendSettings& settings,
                                   const Warn& warn) const override;
  std::optional<std::vector<JobInfo>> list(const BackendSettings& settings) const override;

  const SchedulerFactory make_scheduler;
};

// These are in cluster_commands.cc.

JobInfo describe_submission(const SubmissionRecord& record, watch::JobView view,
                            const std::string& state);

// Removes a job that is over from the cluster. With an `end`, this machine still shows its past.
void forget_job(Scheduler& scheduler, const SubmissionRecord& record,
                const std::optional<Outcome>& end = std::nullopt);
// Removes a few jobs that succeeded long ago, with no launcher to see it.
void forget_old_successes(Scheduler& scheduler);

}  // namespace bsp::deploy
