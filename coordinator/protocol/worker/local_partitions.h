#pragma once

#include <optional>
#include <utility>

#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

// The partitions that a worker is to hold, and how far each is loaded. They outlast its sessions.
class LocalPartitions {
 public:
  explicit LocalPartitions(const WorkerContext& context)
      : context_(context), has_layout_(!context.shape.has_input) {}

  void claim(const PartitionSet& partitions) { lease_ = claimed_ = partitions; }
  void set_lease(const proto::Partitions& lease);
  void extend_lease(const PartitionSet& partitions) { lease_.add(partitions); }
  void leave() { is_leaving_ = has_changed_ = true; }
  bool is_leaving() const { return is_leaving_; }

  // A layout can be adopted only while no task runs, so none starts while one is on offer.
  void offer_layout(io::Payload layout) { offered_layout_ = std::move(layout); }
  bool has_offered_layout() const { return static_cast<bool>(offered_layout_); }
  void adopt_offered_layout();
  bool has_layout() const { return has_layout_; }

  bool is_ready(Range partitions) const { return ready_.contains(partitions); }
  // Leaves in `wanted` those that are best started now.
  void choose_among(PartitionSet& wanted) const;
  std::optional<uint32_t> next_to_load() const;
  // A task has them in between.
  void acquire(Range node) { busy_.add(node); }
  void release(Range node, bool was_loading);
  void on_loaded(Range node, Duration load_time);
  void on_failed(Range node) { failed_.add(node); }

  // Whether the leader should be told.
  bool take_changed() { return std::exchange(has_changed_, false); }
  void drop_unleased(const PartitionSet& except);
  void describe(proto::Holdings& holdings) const;

 private:
  const WorkerContext& context_;
  PartitionSet claimed_;
  PartitionSet lease_;
  PartitionSet loaded_;  // Parsed, at least.
  PartitionSet ready_;   // Loaded as far as the layout, or the lack of one, allows.
  PartitionSet failed_;  // Tried again only when the leader asks for them.
  PartitionSet busy_;
  bool has_layout_;
  io::Payload offered_layout_;
  Duration load_time_{};
  bool is_leaving_ = false;
  bool has_changed_ = false;
};

}  // namespace bsp::coord
