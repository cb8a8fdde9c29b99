// The event log as text: one JSON object a line.
//
// Each master, and the launcher, appends to a segment of its own in the run's work folder, so the
// log outlives them all. Whoever ends the job merges the segments.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "coordinator/events/event.h"
#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::runtime {

double unix_seconds();
// With the present time.
std::string event_line(const coord::Event& event);
std::string outcome_name(Status status);
event::Finished finished_event(Status status, std::string message,
                               std::optional<coord::Failure> failure = {});

std::string segment_path(const std::string& work_folder, const std::string& writer);
// In order of time, with `more` as if from one more segment. `visit` is given each event.
std::string merge_segments(io::Storage& storage, const std::string& work_folder,
                           const std::string& more = "",
                           const std::function<void(const coord::Event&)>& visit = {});

// A successor announces the commit that it recovers, in case its writer died first. This lets
// each step, and each message of the app, through once.
class CommitFilter {
 public:
  bool admits(const coord::Event& event);

 private:
  uint64_t newest_ = 0;
  uint64_t newest_message_ = 0;
};

// Keeps a stored log small however many steps there are: of later `committed` events, only some.
class CommitThinner {
 public:
  bool keeps(const coord::Event& event);

 private:
  bool follows_trial_ = false;
  uint64_t next_written_ = 0;
  uint64_t next_skipped_ = 0;
};

}  // namespace bsp::runtime
