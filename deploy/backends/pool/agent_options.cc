#include "deploy/backends/pool/agent_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "io/base/resources.h"
#include "runtime/process/address.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

constexpr uint64_t kUsualSlotMemory = uint64_t{256} << 20;  // At least, unless --slots is given.
constexpr uint64_t kLeastSlotMemory = uint64_t{16} << 20;

}  // namespace

wire::Registration registration_of(const AgentOptions& options) {
  const uint32_t own_cores = io::usable_cores();
  const uint64_t own_memory = io::usable_memory();
  if (options.cores > own_cores) refuse(fmt::format("--cores: this agent has only {}", own_cores));
  if (options.memory > own_memory)
    refuse("--memory: this agent has only " + watch::size_text(own_memory));
  const uint32_t cores = options.cores != 0 ? options.cores : own_cores;
  const uint64_t memory = options.memory != 0 ? options.memory : own_memory;
  const uint32_t slots = options.slots != 0
                             ? options.slots
                             : std::clamp<uint64_t>(memory / kUsualSlotMemory, 1, cores);
  if (memory / slots < kLeastSlotMemory) {
    refuse(fmt::format("{} is too little for {}: each needs {}", watch::size_text(memory),
                       watch::count_text(slots, "slot"), watch::size_text(kLeastSlotMemory)));
  }
  // A worker listens on one too.
  if (options.first_port != 0 && options.last_port - options.first_port + 0U < slots)
    refuse(fmt::format("--ports: an agent with {} needs {}", watch::count_text(slots, "slot"),
                       slots + 1));

  wire::Registration agent;
  agent.set_protocol(kProtocol);
  agent.set_id(io::to_hex(io::random_bytes(8)));
  agent.set_host(runtime::host_name());
  agent.set_pid(getpid());
  agent.set_address(
      runtime::choose_address(options.host, runtime::Ensemble::parse(options.access.zk)));
  agent.set_cores(cores);
  agent.set_memory(memory);
  agent.set_slots(slots);
  agent.set_slot_threads(std::max(1U, cores / slots));
  // A budget leaves out code, stacks and what the app keeps for itself.
  agent.set_slot_memory(memory / slots / 4 * 3);
  agent.set_policy(options.policy);
  for (const std::string& label : options.labels) agent.add_labels(label);
  return agent;
}

coord::SlotQueue::Policy policy_named(const std::string& name) {
  using Policy = coord::SlotQueue::Policy;
  if (name == "fifo") return Policy::kFifo;
  return name == "priority" ? Policy::kPriority : Policy::kRoundRobin;
}

}  // namespace bsp::deploy::pool
