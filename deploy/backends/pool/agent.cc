#include "deploy/backends/pool/agent.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <csignal>

#include "deploy/backends/pool/slot_server.h"
#include "deploy/console/screen.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using coord::Event;

constexpr Duration kSlowConnection = 2s;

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
  SlotServer server(loop, options, *registry, [&log](const Event& event) { log.add(event); });

  // It waits for as long as it takes: a pool outlasts its ZooKeeper's bad days.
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
