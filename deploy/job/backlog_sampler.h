#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include "coordinator/events/event.h"

namespace bsp::deploy {

// Chooses what to parse of a long backlog of events, so that the time this takes is bounded. It
// takes the start, the end and all that is rare, and an even sample of the routine between.
class BacklogSampler {
 public:
  explicit BacklogSampler(uint64_t backlog_bytes) : backlog_(backlog_bytes) {}

  // To be asked for every line, in order.
  bool takes(std::string_view line);
  // The counts of the lines that were not taken.
  event::Skimmed summary() const;

 private:
  struct Routine {
    std::string_view name;
    uint64_t most_bytes;
    uint64_t taken_bytes = 0;
    uint64_t left_out = 0;
  };

  const uint64_t backlog_;
  uint64_t offset_ = 0;
  bool follows_trial_ = false;
  std::array<Routine, 6> routines_{{{event::Committed::kName, 6 << 20},
                                    {event::Sample::kName, 12 << 20},
                                    {event::Leased::kName, 0},
                                    {event::Moved::kName, 64 << 10},
                                    {event::Speculated::kName, 64 << 10},
                                    {event::Benched::kName, 64 << 10}}};
};

}  // namespace bsp::deploy
