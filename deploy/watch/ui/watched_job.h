#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "deploy/backends/cluster/cluster_backend.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/job_folder.h"
#include "deploy/watch/page/job_history.h"

namespace bsp::deploy {

// One of the user's jobs, followed from outside. Any thread may call it.
class WatchedJob : public std::enable_shared_from_this<WatchedJob> {
 public:
  WatchedJob(const JobFolder& folder, std::optional<SubmissionRecord> record)
      : folder_(folder), record_(std::move(record)) {}

  // None for a job on this machine, or one that has left its cluster.
  const std::optional<SubmissionRecord>& record() const { return record_; }
  // Its folder has a cluster's job only while a launcher is attached. From now on, the steward's
  // journal is read instead, on a thread that ends with the job.
  void follow_on(const ClusterBackend& backend);
  bool follows_journal() const { return follows_journal_; }

  // Each has read all that is new.
  watch::JobView view();
  JobHistory history();

 private:
  void catch_up();
  // What no line says: the job's name before its first event, and the end of one that was killed.
  std::vector<coord::Event> missing_events() const;
  Outcome follow_journal(const ClusterBackend& backend, double since);

  const JobFolder folder_;
  const std::optional<SubmissionRecord> record_;
  std::mutex mutex_;
  JobFeed feed_{folder_};
  JobHistory history_;
  std::atomic<bool> follows_journal_ = false;
  std::optional<Outcome> unlogged_end_;
};

}  // namespace bsp::deploy
