#include "deploy/backends/pool/agent.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/core.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "deploy/backends/pool/slot_server.h"
#include "deploy/console/screen.h"
#include "io/base/resources.h"
#include "runtime/process/address.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using coord::Event;

constexpr Duration kSlowConnection = 2s;
constexpr uint64_t kUsualSlotMemory = uint64_t{256} << 20;  // At least, unless --slots is given.
constexpr uint64_t kLeastSlotMemory = uint64_t{16} << 20;

// What the agent offers, but for its port. Throws Error if the machine has less.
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

// For people on standard error, and as JSON in the --events file.
class AgentLog {
 public:
  explicit AgentLog(const std::string& path) {
    try {
      if (!path.empty()) file_.emplace(io::Descriptor::open(path, O_WRONLY | O_CREAT | O_APPEND));
    } catch (const Error& error) {
      refuse("--events: {}", error.what());
    }
  }

  void add(const Event& event) {
    const std::string line = runtime::event_line(event);
    say(watch::event_text(line));
    try {
      if (file_) file_->write(line);
    } catch (const Error& error) {
      // A full disk is no reason to end the jobs.
      say(error.what());
    }
  }

 private:
  void say(const std::string& text) {
    screen_.say({fmt::format("{:%FT%T}Z {}", fmt::gmtime(std::time(nullptr)), text)});
  }

  Screen screen_;
  std::optional<BackgroundWriter> file_;
};

Event registered_event(const std::string& pool, const wire::Registration& agent) {
  return event::Registered{
      pool,          name_of(agent), agent.address(),
      agent.pid(),   agent.cores(),  agent.memory(),
      agent.slots(), agent.policy(), fmt::to_string(fmt::join(agent.labels(), ","))};
}

}  // namespace

void run_agent(const AgentOptions& options) {
  AgentLog log(options.events);
  io::UvLoop loop;
  std::optional<Registry> registry(std::in_place, loop, options.access);
  SlotServer server(loop, options, registration_of(options), *registry,
                    [&log](const Event& event) { log.add(event); });

  // An agent never gives up on ZooKeeper, so that a pool outlasts an outage.
  auto slow = loop.timer([&] {
    log.add(event::Waiting{fmt::format("ZooKeeper at {} does not answer", options.access.zk)});
  });
  slow->start(kSlowConnection);
  const auto on_registered = [&] {
    slow.reset();
    log.add(registered_event(options.access.name, server.registration()));
  };
  std::exception_ptr error;
  std::optional<coord::Fiber> registration(
      std::in_place, registry->stay_registered(server.registration(), on_registered),
      [&](const std::exception_ptr& thrown) {
        error = thrown;
        loop.stop();
      });

  // Asked a second time, it does not wait for its workers.
  const auto leave = [&] {
    if (!registry) return loop.stop();
    log.add(event::Leaving{});
    server.close([&loop] { loop.stop(); });
    slow.reset();
    registration.reset();
    registry.reset();
  };
  const io::SignalWatch terminate(loop, SIGTERM, leave);
  const io::SignalWatch interrupt(loop, SIGINT, leave);
  loop.run();
  if (error) std::rethrow_exception(error);
}

}  // namespace bsp::deploy::pool
