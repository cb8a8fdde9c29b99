#pragma once

#include <string>
#include <vector>

#include "deploy/backends/pool/registry.h"

namespace bsp::deploy::pool {

inline constexpr uint32_t kMostSlots = 4096;

struct AgentOptions {
  Access access;
  std::string policy = "round-robin";
  std::vector<std::string> labels;
  // 0: all that it has, and a slot for each core.
  uint32_t cores = 0;
  uint64_t memory = 0;
  uint32_t slots = 0;
  std::string scratch;
  std::string host;
  uint16_t first_port = 0;
  uint16_t last_port = 0;
  Duration grace = 3s;         // For a worker that is told to leave.
  Duration lapse_after = 10s;  // Of a launcher's silence.
  std::string events;
};

// `bsp-run pool`: offers this machine's slots until SIGTERM or SIGINT. Throws Error.
void run_agent(const AgentOptions& options);

}  // namespace bsp::deploy::pool
