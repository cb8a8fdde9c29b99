#include "deploy/backends/backends.h"

#include <fmt/core.h>

#include "deploy/backends/cluster/cluster_backend.h"
#include "deploy/backends/kubernetes/backend.h"
#include "deploy/backends/local/backend.h"
#include "deploy/backends/local/local_commands.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/backends/yarn/backend.h"

namespace bsp::deploy {

std::span<const Backend* const> backends() {
  static const LocalBackend local;
  static const ClusterBackend kubernetes = kubernetes_backend();
  static const ClusterBackend yarn = yarn_backend();
  static const PoolBackend pool;
  static const Backend* const all[] = {&local, &kubernetes, &yarn, &pool};
  return all;
}

const Backend& backend_named(const std::string& name) {
  for (const Backend* backend : backends()) {
    if (backend->name == name) return *backend;
  }
  throw Error(Status::kBadInput, "this bsp-run has no --on " + name);
}

const ClusterBackend& cluster_named(const std::string& name) {
  const auto* cluster = dynamic_cast<const ClusterBackend*>(&backend_named(name));
  if (cluster == nullptr) throw Error(Status::kBadInput, name + " is not a cluster");
  return *cluster;
}

std::vector<JobInfo> remembered_jobs(const Warn& warn) {
  std::vector<JobInfo> jobs;
  for (const JobFolder& folder : JobFolder::all()) {
    try {
      if (const auto record = SubmissionRecord::recall(folder.job())) {
        jobs.push_back(describe_submission(*record, {}, "submitted"));
      } else if (folder.has(runtime::kSpecFile)) {
        jobs.push_back(LocalJobControl(folder.job(), warn).status());
      }
    } catch (const Error& error) {
      warn(fmt::format("leaving out job {}: {}", folder.job(), error.what()));
    }
  }
  return jobs;
}

}  // namespace bsp::deploy
