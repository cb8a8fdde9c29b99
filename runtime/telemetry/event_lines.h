// The event log as text: one JSON object a line.
//
// Each master, and the launcher, appends to a segment of its own in the run's work folder, so the
// log outlives them all. Whoever ends the job merges the segments.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/protocol/event.h"
#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::runtime {

class ReportPage;

double unix_seconds();
std::string event_line(const coord::Event& event);
std::string outcome_name(Status status);
coord::Event finished_event(Status status);
// False for what only the launcher wants, at that moment.
bool is_worth_keeping(std::string_view event_name);

std::string segment_path(const std::string& work_folder, const std::string& writer);
// In order of time, with `more` as if from one more segment. `page` is given each line.
std::string merge_segments(io::Storage& storage, const std::string& work_folder,
                           const std::string& more = "", ReportPage* page = nullptr);

// A successor announces the commit that it recovers, in case its writer died first. This lets
// each step, and each message of the app, through once.
class CommitFilter {
 public:
  bool admits(const nlohmann::json& event);

 private:
  uint64_t newest_ = 0;
  uint64_t newest_message_ = 0;
};

// Keeps a stored log small however many steps there are: of later `committed` events, only some.
class CommitThinner {
 public:
  // A step that was written is not crowded out by those that were skipped.
  bool keeps(uint64_t step, bool was_written) {
    constexpr uint64_t kAllKeptUpTo = 10'000;
    constexpr uint64_t kSpacing = 2000;
    uint64_t& next = was_written ? next_written_ : next_skipped_;
    if (step > kAllKeptUpTo && step < next) return false;
    next = step + step / kSpacing;
    return true;
  }

 private:
  uint64_t next_written_ = 0;
  uint64_t next_skipped_ = 0;
};

}  // namespace bsp::runtime
