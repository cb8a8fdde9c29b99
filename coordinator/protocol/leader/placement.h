#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "coordinator/protocol/ids.h"
#include "coordinator/protocol/partition_set.h"

namespace bsp::coord {

// Decides which worker holds, and which computes, each partition.
//
// Every partition has an owner, and owners are balanced by their threads. A partition moves by
// being loaded at its new owner while the old one still computes it, so a move stalls no step.
class Placement {
 public:
  enum class Mode {
    kWorking,
    kBenched,  // Too slow for now: it keeps its data, but owns nothing unless all are benched.
    kLeaving,
  };

  struct Holder {
    uint32_t threads = 1;
    Mode mode = Mode::kWorking;
    PartitionSet claimed;  // What it set out to load before it joined.
    PartitionSet loaded;
    PartitionSet spare;  // Kept, although it is somebody else's.
    PartitionSet owned;
    PartitionSet share;  // What it computes.
    PartitionSet lease;  // What it is to hold.
  };

  Placement(uint32_t partitions, uint32_t replicas)
      : partitions_(partitions), replicas_(replicas) {}

  void add(WorkerId id, uint32_t threads, PartitionSet claimed, PartitionSet loaded);
  void remove(WorkerId id);
  void set_loaded(WorkerId id, const PartitionSet& loaded);
  void set_mode(WorkerId id, Mode mode);
  void keep_spare(WorkerId id, const PartitionSet& partitions);
  void drop_spares();

  // Brings shares and leases up to date. False if nothing has happened since the last call.
  bool refresh();
  const Holder& at(WorkerId id) const { return holders_.at(id); }

 private:
  std::vector<Holder*> owners();
  std::vector<uint32_t> quotas(const std::vector<Holder*>& owners) const;
  void rebalance(const std::vector<Holder*>& owners);
  void choose_shares(const std::vector<Holder*>& owners);
  void choose_leases(const std::vector<Holder*>& owners);

  uint32_t partitions_;
  uint32_t replicas_;
  std::map<WorkerId, Holder> holders_;
  bool stale_ = false;
  bool unbalanced_ = false;
};

}  // namespace bsp::coord
