#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "coordinator/protocol/partition_set.h"

#include "coordinator/events/failure.h"

namespace bsp::coord {

// Tells bad luck from a partition that fails wherever it goes, within one round.
//
// Partitions that have been on two dying workers are run carefully: a worker is asked for one at a
// time. Only deaths during such a run count against a partition, and any progress clears those.
class PartitionFailures {
 public:
  void clear();
  void progressed();
  // Where every attempt repeats the other partitions' work, only its own progress speaks for one.
  void progressed(Range node) {
    deaths_.erase(deaths_.lower_bound({node.begin, ""}), deaths_.lower_bound({node.end, ""}));
  }
  bool need_care(const PartitionSet& partitions) const {
    return !twice_.empty() && !(partitions & twice_).empty();
  }

  bool are_any() const { return !twice_.empty(); }
  PartitionSet first_of(const PartitionSet& partitions) const {
    return PartitionSet(Range::of((partitions & twice_).runs().front().begin));
  }

  // Each returns the first cause once the partition has used up its attempts.
  std::optional<Failure> threw(uint32_t partition, const Failure& failure);
  std::optional<Failure> died(const PartitionSet& asked, bool carefully, const Failure& failure);

 private:
  struct Attempts {
    uint32_t count = 0;
    Failure first;
  };

  PartitionSet once_;
  PartitionSet twice_;
  std::optional<Failure> first_death_;
  // By partition and Failure::crashed_in, so that a kill never counts as a crash.
  std::map<std::pair<uint32_t, std::string>, Attempts> deaths_;
  std::map<uint32_t, Attempts> throws_;
};

}  // namespace bsp::coord
