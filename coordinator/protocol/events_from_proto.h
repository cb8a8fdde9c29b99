// The events that tell what a protocol message holds.
#pragma once

#include "coordinator/events/event.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

event::ProcessId process_of(const proto::Member& member);
event::Sample sample_of(const proto::JobStatus& status);
event::Message message_of(uint64_t step, const proto::StepNote::Message& message);
std::string word_for(proto::Trial::State state);

// What a commit adds to the event log. Only its writer knows its size and how long it has taken.
std::vector<Event> commit_events(const proto::Progress& progress,
                                 std::optional<uint64_t> bytes = {},
                                 std::optional<double> seconds = {});

}  // namespace bsp::coord
