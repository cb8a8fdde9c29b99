// How a test makes the puppet misbehave. Cues come from the environment and not from options, so a
// disturbed job has the fingerprint of a calm one. harness/cues.py writes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace puppet {

class Cues {
 public:
  Cues();

  // Carries out the cues for this place. Returns what to add to the result: 0 unless one wobbles.
  double play(std::string_view point, uint64_t step, uint32_t partition) const;

 private:
  struct Cue {
    std::string action;
    std::string point;
    int64_t step = -1;  // -1: any.
    int64_t partition = -1;
    std::string scope;
    int milliseconds = 0;
    std::string path;  // The gate. With a suffix, the record of who came first.
  };

  static bool is_in_scope(const Cue& cue);
  void announce(const Cue& cue, uint64_t step, uint32_t partition) const;

  std::string events_;
  std::vector<Cue> cues_;
};

}  // namespace puppet
