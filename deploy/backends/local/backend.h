#pragma once

#include <functional>

#include "deploy/backends/local/remote_workers.h"
#include "deploy/job/backend.h"

namespace bsp::deploy {

class Supervisor;

// Runs a job's processes as children of this one, and remembers the job in its folder.
class LocalBackend : public Backend {
 public:
  // Sees every event of a job, and may kill or resize its processes.
  using Observer = std::function<void(const coord::Event& event, Supervisor& supervisor)>;

  explicit LocalBackend(Observer observer = nullptr)
      : Backend(kLocal, {}), observer_(std::move(observer)) {}

  void check(const JobRequest& request) const override;
  Outcome run(LaunchContext& context) const override { return launch(context, nullptr); }
  std::unique_ptr<JobControl> find(const std::string& job, const BackendSettings& settings,
                                   const Warn& warn) const override;
  std::optional<std::vector<JobInfo>> list(const BackendSettings& settings) const override;

 protected:
  // For a back end that differs only in where the workers run.
  LocalBackend(std::string name, std::vector<Option> options)
      : Backend(std::move(name), std::move(options)) {}
  Outcome launch(LaunchContext& context, const RemoteWorkers::Factory& remote_workers) const;

 private:
  // Runs the job that the folder describes, and leaves no process behind. None if the job has had
  // to take an alias, and must be admitted again. It is in local_job.cc.
  std::optional<Outcome> run_admitted(LaunchContext& context, const JobFolder& folder,
                                      const RemoteWorkers::Factory& remote_workers) const;

  Observer observer_;
};

}  // namespace bsp::deploy
