#pragma once

#include <string>

#include "proto/stored.pb.h"
#include "tests/sim/disk_model.h"
#include "tests/sim/workload.h"
#include "tests/sim/zookeeper_model.h"

namespace bsp::sim {

// Checks the promises at every change to ZooKeeper or to the disk, which are all that a job
// leaves behind. With `learns`, it fills the reference in instead of comparing with it.
class Promises {
 public:
  Promises(World& world, ZooKeeperModel& zk, DiskModel& disk, const proto::Spec& spec,
           Reference& reference, bool learns);

  // Puts another job's finished output in the folder, which must stay until the new one is staged.
  void plant_old_output();
  // Spoils the newest checkpoint file, if there is one.
  void damage_checkpoint();
  // While no process runs: removes what a sweep's finished trials have written.
  void lose_trial_files();
  void check_end_of_done_job();

  // Whether a sweep has had cause to step its trials in another order than a calm one does. Its
  // output is still compared, but its commits no longer are.
  std::function<bool()> may_step_otherwise = [] { return false; };

 private:
  void before_write(const Life& writer, const std::vector<coord::Op>& ops);
  void check_commits();
  void check_commit(const std::string& name);
  void check_output();
  std::optional<std::string> contents_of(const proto::Blob& blob, bool just_look) const;
  std::string path(const std::string& name) const { return root_ + "/" + name; }

  World& world_;
  ZooKeeperModel& zk_;
  DiskModel& disk_;
  const proto::Spec& spec_;
  const std::string root_;
  Reference& reference_;
  const bool learns_;
  std::vector<std::string> new_commits_;
  bool commits_changed_ = false;
  std::vector<std::string> named_files_;
  uint64_t newest_step_ = 0;
  bool damaged_ = false;
  bool has_old_output_ = false;
  bool has_ending_ = false;
  bool published_ = false;
};

}  // namespace bsp::sim
