// What the protocol needs of stateful partitions. Calls throw Error, and nothing else.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "coordinator/protocol/partition_set.h"
#include "io/base/spill.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

// All that one partition has sent to another in one step, or a piece of that.
struct Letter {
  uint32_t from = 0;
  uint32_t to = 0;
  io::SpillStore::Handle bytes;
  uint32_t batch = 0;  // The batch that brought it, which puts pieces in order.
};

using ShardFiles = google::protobuf::RepeatedPtrField<proto::ShardFile>;

class StatefulApp {
 public:
  virtual io::SpillStore& spill_store() = 0;
  // The process's budget.
  virtual uint64_t memory() const = 0;

  // These two while no answer() runs.
  // Holds exactly `ours`, as they stood in the partition map's checkpoint.
  virtual void restart(const proto::PartitionMap& map, const PartitionSet& ours) = 0;
  // All the letters for the coming step, unless they are in that checkpoint.
  virtual void deliver(std::vector<Letter> letters) = 0;

  // Once a partition has answered in a step: appends what it has sent, and says whether it has
  // voted to halt.
  virtual bool take_outgoing(uint32_t partition, std::vector<Letter>& letters) = 0;
  // Once all have answered in a SAVE round: what makes their copies durable, in files whose names
  // start with `stem`. It blocks, and may run on any thread.
  virtual std::function<ShardFiles()> make_checkpoint_writer(const std::string& stem) = 0;
  // Since the restart, part of the checkpoint has turned out to be damaged or gone.
  virtual bool is_checkpoint_damaged() const = 0;

 protected:
  ~StatefulApp() = default;
};

}  // namespace bsp::coord
