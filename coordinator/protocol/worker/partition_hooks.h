#pragma once

#include <memory>
#include <string_view>

#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

// What a worker does for its partitions besides computing their answers. For stateless ones that is
// nothing, as here. Stateful ones exchange mail, and save and restore checkpoints.
class PartitionHooks {
 public:
  virtual ~PartitionHooks() = default;

  virtual void on_connected(Epoch /*epoch*/, WorkerId /*self*/) {}
  // One of a kind that the worker does not handle itself.
  virtual void on_message(const proto::Message& /*message*/, std::string_view /*payload*/) {}
  virtual void on_wake() {}

  // The context has the new round.
  virtual void open() {}
  virtual void close() {}
  // These two are called while no partition computes.
  virtual void restore_if_due() {}
  // False while the open round lacks some. Throws Error.
  virtual bool deliver_mail() { return true; }

  // No other partition should start for now.
  virtual bool is_congested() const { return false; }
  // Throws Error.
  virtual void on_answered(Range /*node*/) {}
  virtual bool votes_to_halt() const { return false; }
  virtual bool is_checkpoint_damaged() const { return false; }
};

std::unique_ptr<PartitionHooks> make_partition_hooks(const WorkerContext& context);

}  // namespace bsp::coord
