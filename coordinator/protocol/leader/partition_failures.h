#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "coordinator/events/failure.h"
#include "coordinator/protocol/partition_set.h"

namespace bsp::coord {

// Tells bad luck from a partition that fails wherever it goes, within one round.
//
// A partition that has been on two dying workers is a suspect, and is isolated: a worker is asked
// for it alone. Only deaths in isolation count against it, and progress of the round forgives
// those.
class PartitionFailures {
 public:
  void clear();
  void forgive_deaths() { deaths_.clear(); }
  void forgive_deaths(Range node) {
    deaths_.erase(deaths_.lower_bound({node.begin, ""}), deaths_.lower_bound({node.end, ""}));
  }

  bool has_suspects() const { return !suspects_.empty(); }
  std::optional<uint32_t> first_suspect(const PartitionSet& among) const;

  // Each returns the first cause once the partition has used up its attempts.
  std::optional<Failure> threw(uint32_t partition, const Failure& failure);
  std::optional<Failure> died(const PartitionSet& owed, bool was_isolated, const Failure& failure);

 private:
  struct Attempts {
    uint32_t count = 0;
    Failure first;
  };

  PartitionSet seen_dying_;
  PartitionSet suspects_;
  std::optional<Failure> first_death_;
  // By partition and Failure::crashed_in, so that a kill never counts as a crash.
  std::map<std::pair<uint32_t, std::string>, Attempts> deaths_;
  std::map<uint32_t, Attempts> throws_;
};

}  // namespace bsp::coord
