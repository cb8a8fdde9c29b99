#pragma once

#include <cstdint>
#include <string>

#include "coordinator/protocol/event.h"

namespace bsp::deploy::pool {

// A line of the audit log, which a job and its agents both keep. `action` is `enqueue`, `launch`,
// `evict`, `cancel` or `end`.
inline coord::Event reservation_event(const char* action, const std::string& agent, uint64_t number,
                                      const std::string& reason) {
  coord::Event event("reservation");
  event.with("action", std::string(action)).with("agent", agent).with("reservation", number);
  if (!reason.empty()) event.with("reason", reason);
  return event;
}

}  // namespace bsp::deploy::pool
