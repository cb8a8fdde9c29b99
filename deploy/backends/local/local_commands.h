#pragma once

#include <functional>

#include "deploy/job/backend.h"
#include "deploy/job/run_client.h"

namespace bsp::deploy {

// Commands for a job whose folder is on this machine, whether or not a launcher runs it.
class LocalJobControl final : public JobControl {
 public:
  using Task = std::function<coord::Task<>(RunClient&)>;

  // Throws Error if there is no such job.
  LocalJobControl(const std::string& job, Warn warn);

  JobInfo status() override;
  void scale(uint32_t workers) override;
  uint64_t checkpoint(const std::string& folder) override;
  std::optional<std::string> cancel() override;
  proto::StoreAnswer call_store(const proto::StoreRequest& request) override;

  // Runs the task against the job's ZooKeeper. It starts an embedded one if no launcher has.
  void run(const Task& task);

 private:
  // If the job is not running, nobody can start it from now on, while this object lives.
  bool is_running();
  std::string last_state() const;

  JobFolder folder_;
  Warn warn_;
  std::optional<FileLock> lock_;
};

}  // namespace bsp::deploy
