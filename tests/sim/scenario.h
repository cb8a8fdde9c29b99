#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace bsp::sim {

struct Report {
  std::string violation;  // Empty if every promise held.
  uint64_t history = 0;
  std::map<std::string, uint64_t> sightings;
};

// One job under faults. The seed picks the workload, the cluster, the faults and every delay.
Report run_scenario(uint64_t seed, bool traces);

}  // namespace bsp::sim
