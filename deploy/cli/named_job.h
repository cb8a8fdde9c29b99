// How a command finds the job that it names.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "deploy/backends/cluster/cluster_commands.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/cli/options.h"
#include "deploy/job/run_client.h"

namespace bsp::deploy {

// The words of a command, and where its job is: on the cluster that --on names, or else where this
// machine has last put it.
struct Call {
  Call(const Arguments& arguments, const std::string& name, size_t least, size_t most,
       const std::function<void(Options&)>& add_own_options = nullptr);

  // A job on a pool is kept by its launcher, like a local one.
  bool is_on_cluster() const { return !cluster.backend.empty() && cluster.backend != kPool; }
  ClusterJob cluster_job() const;

  Arguments words;
  ClusterRequest cluster;
};

// A job of this machine. If it is held and not running, nobody can start it while this lives.
struct NamedJob {
  explicit NamedJob(const std::string& name, bool holds = true);

  bool is_running() const { return running; }
  std::string state() const;
  // Starts the job's embedded ZooKeeper, if its launcher is not there to.
  void ask(const std::function<coord::Task<>(RunClient&)>& question) const;

  JobFolder folder;
  std::optional<FileLock> lock;
  bool running;
};

}  // namespace bsp::deploy
