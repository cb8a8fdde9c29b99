#pragma once

#include "coordinator/control/membership.h"
#include "coordinator/zookeeper/native_client.h"
#include "deploy/job/job_folder.h"
#include "io/base/thread_pool.h"
#include "io/uv/uv_loop.h"
#include "runtime/process/event_log.h"

namespace bsp::deploy {

// A command's session with the ZooKeeper of one job.
class RunClient {
 public:
  static constexpr Duration kSessionTimeout = 10s;

  // It uses only the ensemble, the job and the secret of `access`.
  RunClient(io::UvLoop& loop, const runtime::ProcessOptions& access,
            Duration session_timeout = kSessionTimeout);
  // It selects the run that the folder describes.
  RunClient(io::UvLoop& loop, const JobFolder& folder);

  // Chooses the run that spec(), znodes() and run_name() are of.
  void select_run(proto::Spec spec);

  // Runs the loop until the task ends, and throws what it throws.
  void run(coord::Task<> task);
  // The same, but it also throws if ZooKeeper is out of reach for `limit`.
  void run(coord::Task<> task, Duration limit);

  // Gives the log a new segment of the run's, named after that role.
  void open_segment(runtime::EventLog& log, const std::string& role) const;

  const proto::Spec& spec() const { return spec_; }
  const io::Secret& secret() const { return secret_; }
  coord::ZooKeeperClient& zk() { return zk_; }
  io::Executor& pool() { return pool_; }
  coord::Znodes& tree() { return tree_; }
  coord::Znodes& znodes() { return *run_; }
  // Without the leading slash, as names under tree() are.
  const std::string& job_name() const { return job_name_; }
  std::string run_name() const { return job_name_ + "/" + spec_.run(); }

 private:
  io::UvLoop& loop_;
  proto::Spec spec_;
  io::Secret secret_;
  runtime::Ensemble ensemble_;
  std::string job_name_;
  io::ThreadPool pool_;
  coord::NativeZooKeeperClient zk_;
  coord::Znodes tree_;
  std::unique_ptr<coord::Znodes> run_;
  std::exception_ptr error_;
};

// Removes the job's own znode too, if that was its last run.
coord::Task<> remove_run_znodes(RunClient& client, std::string run);

// Whether the job's znode has been made with another secret, which may be lost.
coord::Task<bool> is_name_taken(RunClient& client);

}  // namespace bsp::deploy
