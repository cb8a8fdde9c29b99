#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/control/fence.h"
#include "coordinator/control/membership.h"
#include "coordinator/protocol/leader/leader.h"

namespace bsp::coord {

// A run's commits, as one term reads, writes and removes them.
//
// Writes to files cannot be fenced, so a file's name starts with the epoch that wrote it. A file is
// synced before the commit that names it. It is removed only after a fenced write has dropped that
// commit, or when no commit names it and no process can still be writing it.
class CommitLog {
 public:
  CommitLog(Membership& membership, Fence& fence) : membership_(membership), fence_(fence) {}

  // Finds the newest commits that are whole, and drops damaged ones.
  Task<NewestCommits> recover();
  Task<std::optional<proto::Ending>> recover_ending();
  // Removes what earlier terms wrote and did not get to commit, or to remove.
  Task<> remove_orphans();

  struct Cost {
    Duration busy;
    Duration interval;  // How long after this one's start the next should wait.
  };
  // This is where a step is committed. Step 0 stands for the layout.
  Task<Cost> commit(CommitData data);
  Task<> commit_ending(proto::Ending ending);
  Task<> drop(std::string name);
  Task<> drop_damaged(std::string name);
  // Drops every commit but the ending.
  Task<> drop_state();
  // Emits the events of a commit.
  void announce(const proto::Progress& progress);
  // The writes that remove a commit.
  std::vector<Op> ops_to_remove(const std::string& name) const;

 private:
  Task<std::optional<BlobContents>> read(std::string name);
  Task<proto::Blob> put(std::string head, io::Payload body);
  Task<> forget(std::string name);
  Task<> remove_unnamed_files(Epoch below_epoch);

  Membership& membership_;
  Fence& fence_;
  std::map<std::string, proto::Blob> commits_;  // By znode.
  std::deque<std::string> steps_;               // Oldest first.
  uint64_t blobs_written_ = 0;
  Duration last_file_write_ = Duration::max();
};

// Lists in a step's znode the files of stateful partitions that its head refers to.
void name_shard_files(const proto::Progress& progress, proto::Blob& blob);

std::string step_znode(uint64_t step);
// The names of the znodes under `steps`, oldest first.
Task<std::vector<std::string>> list_steps(Znodes& run);

}  // namespace bsp::coord
