#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "io/base/loop.h"
#include "runtime/plugin/plugin.h"

namespace bsp::sim {

// A job for the simulator. Its result shows any lost, doubled, stale or reordered answer.
struct Workload {
  // Number `index` of a fixed few, so that the calm run of each is made only once.
  static Workload numbered(uint32_t index);
  static constexpr uint32_t kStateless = 96;
  static constexpr uint32_t kAlone = 128;
  static constexpr uint32_t kSoundSweeps = 144;
  static constexpr uint32_t kCount = 150;

  uint32_t partitions = 1;
  uint64_t steps = 1;
  bool has_input = false;    // Then it has a Cache, a Broadcast and part files too.
  bool is_stateful = false;  // Then it has input, but no Cache.
  uint64_t step_to_commit = 0;
  bool accumulates = false;
  bool combines = true;
  size_t state_bytes = 0;
  size_t array_bytes = 0;
  std::optional<uint32_t>
      poisoned;  // This partition fails in step 2; in a sweep, in the second trial.
  bool poison_kills = false;
  bool is_sweep = false;  // Of three seeds, two at a time.

  std::string input() const;
  // `crash` ends the calling process. `before_compute` may do so too, or throw.
  runtime::Plugin plugin(io::Callback crash, io::Callback before_compute) const;
};

// What a calm run of a workload gives.
struct Reference {
  std::map<uint64_t, uint64_t> state_checksums;  // By step.
  std::map<std::string, std::string> files;
};

}  // namespace bsp::sim
