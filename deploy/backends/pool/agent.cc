#include "deploy/backends/pool/agent.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <map>

#include "coordinator/events/event.h"
#include "coordinator/pool/slot_queue.h"
#include "deploy/backends/pool/channel.h"
#include "deploy/backends/pool/slot_process.h"
#include "deploy/console/screen.h"
#include "io/base/crypto.h"
#include "io/base/resources.h"
#include "runtime/process/address.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using coord::Event;
using State = coord::SlotQueue::State;

constexpr size_t kMostReservations = 16384;
constexpr size_t kLongestName = 63;
constexpr uint32_t kMostSpares = 4;
// A worker may print faster than its launcher reads.
constexpr size_t kMostBacklog = size_t{4} << 20;
constexpr Duration kShortestHeartbeat = 25ms;
constexpr Duration kSlowConnection = 2s;
constexpr uint64_t kUsualSlotMemory = uint64_t{256} << 20;  // At least, unless --slots is given.
constexpr uint64_t kLeastSlotMemory = uint64_t{16} << 20;

// What the agent offers, but for its port. Throws Error if the machine has less.
wire::Registration registration_of(const AgentOptions& options) {
  const uint32_t own_cores = io::usable_cores();
  const uint64_t own_memory = io::usable_memory();
  if (options.cores > own_cores) refuse("--cores: this agent has only {}", own_cores);
  if (options.memory > own_memory)
    refuse("--memory: this agent has only " + watch::size_text(own_memory));
  const uint32_t cores = options.cores != 0 ? options.cores : own_cores;
  const uint64_t memory = options.memory != 0 ? options.memory : own_memory;
  const uint32_t slots = options.slots != 0
                             ? options.slots
                             : std::clamp<uint64_t>(memory / kUsualSlotMemory, 1, cores);
  if (memory / slots < kLeastSlotMemory) {
    refuse("{} is too little for {}: each needs {}", watch::size_text(memory),
           watch::count_text(slots, "slot"), watch::size_text(kLeastSlotMemory));
  }
  // A worker listens on one too.
  if (options.first_port != 0 && options.last_port - options.first_port + 0U < slots)
    refuse("--ports: an agent with {} needs {}", watch::count_text(slots, "slot"), slots + 1);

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

// An agent's side of the pool: it serves launchers, and carries out what its SlotQueue decides.
class SlotServer final : coord::SlotQueue::Actions {
 public:
  using Log = std::function<void(const coord::Event&)>;

  // It listens from now on, and adds its port to the offer. Throws Error.
  SlotServer(io::UvLoop& loop, const AgentOptions& options, wire::Registration offer,
             const Registry& registry, Log log)
      : loop_(loop),
        options_(options),
        log_(std::move(log)),
        registration_(std::move(offer)),
        setup_key_(registry.setup_key(registration_.id())),
        queue_(*this, policy_named(options.policy), registration_.slots()),
        network_(std::in_place, loop,
                 io::TcpOptions{registry.link_key(registration_.id()), registration_.address(),
                                options.first_port, options.last_port}),
        spares_(loop, std::min(registration_.slots(), kMostSpares)) {
    registration_.set_port(network_->listen([this](auto link) { accept(std::move(link)); }).port());
  }

  const wire::Registration& registration() const { return registration_; }

  // Takes no more work, and calls back once its workers have left.
  void close(io::Callback emptied) {
    emptied_ = std::move(emptied);
    network_.reset();
    for (const Client& client : clients_) client.channel->send(message_of(PoolMessage::CLOSING));
    const std::string reason = "the agent is leaving";
    std::vector<Id> unlaunched;
    for (const auto& [id, reservation] : reservations_)
      reservation.process ? stop_worker(id, reason) : unlaunched.push_back(id);
    cancel_all(unlaunched, reason);
  }

 private:
  using Id = coord::SlotQueue::Id;
  using PoolMessage = wire::PoolMessage;

  struct Client {
    std::unique_ptr<Channel> channel;
    std::optional<wire::Caller> caller;
    std::string sealed_setup;
    std::optional<wire::WorkerSetup> setup;
    std::map<uint64_t, Id> reservations;  // By its own numbers.
  };

  struct Reservation {
    Client* client;  // Null once that is gone.
    uint64_t number;
    wire::Caller caller;
    Time since;
    std::unique_ptr<SlotProcess> process;
    std::string stop_reason;  // If the agent has ended it.
    std::unique_ptr<io::Timer> grace;
    std::unique_ptr<io::Timer> heartbeat;
  };

  void ask(Id id) override { send_about(id, PoolMessage::ASK); }

  void can_preempt(Id id, bool does) override {
    send_about(id, PoolMessage::CAN_PREEMPT, does ? 1 : 0);
  }

  void evict(Id victim, Id successor) override {
    const wire::Caller& caller = reservations_.at(successor).caller;
    stop_worker(victim, fmt::format("job {} of {} has priority {}", caller.job(), caller.user(),
                                    caller.priority()));
  }

  void accept(std::unique_ptr<io::Link> link) {
    const auto client = clients_.emplace(clients_.end());
    const auto on_closed = [this, client](const std::string& cause) {
      std::vector<Id> ids;
      for (const auto& [number, id] : client->reservations) {
        reservations_.at(id).client = nullptr;
        ids.push_back(id);
      }
      clients_.erase(client);
      cancel_all(ids, "it has lapsed: the launcher " + cause);
    };
    client->channel = std::make_unique<Channel>(
        loop_, std::move(link), options_.lapse_after,
        Channel::Handlers{
            [this, client](const PoolMessage& message) { on_message(*client, message); },
            on_closed});
  }

  void on_message(Client& client, const PoolMessage& message) {
    if (message.kind() == PoolMessage::INSPECT) return report(client);
    if (message.kind() == PoolMessage::HELLO) return on_hello(client, message.caller());
    if (message.kind() == PoolMessage::RESERVE)
      return reserve(client, message.reservation(), message.number() != 0);
    if (message.kind() == PoolMessage::ASSIGN && client.sealed_setup.size() < 2 * kLargestLibrary) {
      client.sealed_setup += message.bytes();
      return;
    }
    const auto found = client.reservations.find(message.reservation());
    // The news of its end is on the way.
    if (found == client.reservations.end()) return;
    const Id id = found->second;
    const auto& process = reservations_.at(id).process;
    if (message.kind() == PoolMessage::CANCEL) return cancel_all({id}, message.bytes());
    if (message.kind() == PoolMessage::PREEMPT) return queue_.request_preemption(id);
    if (message.kind() == PoolMessage::LAUNCH) return launch(id);
    if (message.kind() == PoolMessage::RELEASE && process) release(reservations_.at(id));
    if (message.kind() == PoolMessage::STOP && process) process->child().signal(SIGTERM);
    if (message.kind() == PoolMessage::KILL && process) process->child().signal(SIGKILL);
  }

  void on_hello(Client& client, const wire::Caller& caller) {
    if (client.caller) return;
    const bool fits = caller.protocol() == kProtocol && caller.slots() >= 1 &&
                      caller.slots() <= registration_.slots() &&
                      std::max(caller.job().size(), caller.user().size()) <= kLongestName;
    if (!fits)
      return client.channel->send(
          message_of(PoolMessage::REFUSAL, 0, 1, "does not understand this bsp-run"));
    client.caller = caller;
    client.channel->send_heartbeats_every(std::max(kShortestHeartbeat, Duration(caller.beat_us())));
    client.channel->send(message_of(PoolMessage::WELCOME, 0, (options_.lapse_after / 4).count()));
  }

  void reserve(Client& client, uint64_t number, bool is_firm) {
    if (!client.caller || emptied_ || client.reservations.contains(number)) return;
    if (reservations_.size() == kMostReservations)
      return client.channel->send(message_of(PoolMessage::REFUSAL, 0, 0, "has a full queue"));
    const wire::Caller& caller = *client.caller;
    const Id id = client.reservations[number] = ++last_id_;
    reservations_.emplace(id, Reservation{&client, number, caller, loop_.now()});
    audit("enqueue", id);
    if (!queue_.enqueue(id, {caller.user(), caller.priority(), caller.slots(), is_firm}))
      send_about(id, PoolMessage::QUEUED);
  }

  void launch(Id id) {
    if (queue_.state_of(id) != State::kAsked) return;
    Reservation& reservation = reservations_.at(id);
    Client& client = *reservation.client;
    try {
      if (!client.setup)
        client.setup = unseal(reservation.caller, std::exchange(client.sealed_setup, {}));
      auto process = spares_.take();
      process->assign(*client.setup, handlers_for(id));
      reservation.process = std::move(process);
    } catch (const Error& error) {
      const std::string cause = fmt::format("cannot start a worker: {}", error.what());
      client.channel->send(message_of(PoolMessage::REFUSAL, 0, 1, cause));
      return cancel_all({id}, "the agent " + cause);
    }
    reservation.since = loop_.now();
    send_about(id, PoolMessage::STARTED, reservation.process->child().pid());
    audit("launch", id);
    queue_.launch(id);
  }

  // The job gives up the workers of an agent that falls silent, so they too must notice, and end.
  void release(Reservation& reservation) {
    const auto heartbeat = [&reservation] {
      reservation.process->child().send_byte();
      reservation.heartbeat->start(
          std::max(kShortestHeartbeat, Duration(reservation.caller.beat_us())));
    };
    reservation.process->child().send_byte();
    reservation.heartbeat = loop_.timer(heartbeat);
    heartbeat();
  }

  wire::WorkerSetup unseal(const wire::Caller& caller, const std::string& sealed) const {
    const auto bytes = io::decrypt(sealed, setup_key_);
    if (!bytes) throw Error(Status::kFailed, "its assignment was changed on the way");
    auto setup = coord::parse<wire::WorkerSetup>(*bytes);
    if (setup.threads() == 0) setup.set_threads(caller.slots() * registration_.slot_threads());
    if (setup.memory() == 0) setup.set_memory(caller.slots() * registration_.slot_memory());
    if (setup.scratch().empty()) setup.set_scratch(options_.scratch);
    setup.set_zk(options_.access.zk);
    setup.set_address(registration_.address());
    setup.set_first_port(options_.first_port);
    setup.set_last_port(options_.last_port);
    return setup;
  }

  Child::Handlers handlers_for(Id id) {
    const auto relay = [this, id](PoolMessage::Kind kind) {
      return [this, id, kind](std::string_view bytes) {
        const Client* client = reservations_.at(id).client;
        if (client != nullptr &&
            (kind == PoolMessage::EVENTS || client->channel->backlog() < kMostBacklog))
          send_about(id, kind, 0, bytes);
      };
    };
    return {relay(PoolMessage::EVENTS), [this, id](int status) { on_exit(id, status); },
            relay(PoolMessage::PRINTED), relay(PoolMessage::LOGGED)};
  }

  void stop_worker(Id id, const std::string& reason) {
    Reservation& reservation = reservations_.at(id);
    if (!reservation.stop_reason.empty()) return;
    reservation.stop_reason = reason;
    audit("evict", id, reason);
    send_about(id, PoolMessage::EVICTING, 0, reason);
    Process& worker = reservation.process->child();
    worker.signal(SIGTERM);
    reservation.grace = loop_.timer([&worker] { worker.signal(SIGKILL); });
    reservation.grace->start(options_.grace);
  }

  // Those with a worker last until it has died.
  void cancel_all(const std::vector<Id>& ids, const std::string& reason) {
    std::vector<Id> unlaunched;
    for (const Id id : ids) {
      Reservation& reservation = reservations_.at(id);
      if (reservation.process) {
        if (reservation.stop_reason.empty()) reservation.stop_reason = reason;
        reservation.process->child().signal(SIGKILL);
      } else {
        audit("cancel", id, reason);
        unlaunched.push_back(id);
      }
    }
    forget(unlaunched);
  }

  void on_exit(Id id, int wait_status) {
    // What the plugin has started is in its group.
    kill(-reservations_.at(id).process->child().pid(), SIGKILL);
    const std::string& why = reservations_.at(id).stop_reason;
    audit("end", id, why.empty() ? "its worker " + describe_exit(wait_status) : why);
    send_about(id, PoolMessage::ENDED, wait_status);
    forget({id});
  }

  void forget(const std::vector<Id>& ids) {
    for (const Id id : ids) {
      const auto gone = reservations_.extract(id);
      if (Client* client = gone.mapped().client) client->reservations.erase(gone.mapped().number);
    }
    queue_.remove(ids);
    if (emptied_ && reservations_.empty()) emptied_();
  }

  void report(Client& client) const {
    static constexpr std::array kStates{"queued", "starting", "running", "leaving"};
    PoolMessage message = message_of(PoolMessage::REPORT);
    for (const auto& [id, reservation] : reservations_) {
      wire::Entry& entry = *message.add_entries();
      *entry.mutable_caller() = reservation.caller;
      entry.set_state(kStates.at(static_cast<size_t>(queue_.state_of(id))));
      entry.set_age_us((loop_.now() - reservation.since).count());
      if (reservation.process) entry.set_pid(reservation.process->child().pid());
    }
    client.channel->send(message);
  }

  void send_about(Id id, PoolMessage::Kind kind, int64_t number = 0,
                  std::string_view bytes = {}) const {
    const Reservation& reservation = reservations_.at(id);
    if (reservation.client != nullptr)
      reservation.client->channel->send(message_of(kind, reservation.number, number, bytes));
  }

  void audit(const char* action, Id id, const std::string& reason = "") const {
    const Reservation& reservation = reservations_.at(id);
    const wire::Caller& caller = reservation.caller;
    log_(event::Reservation{action, name_of(registration_), reservation.number, reason,
                            reservation.process ? reservation.process->child().pid() : 0,
                            caller.job(), caller.user(), caller.priority(), caller.slots()});
  }

  io::UvLoop& loop_;
  const AgentOptions& options_;
  Log log_;
  wire::Registration registration_;
  std::string setup_key_;
  coord::SlotQueue queue_;
  std::optional<io::TcpNetwork> network_;
  SpareProcesses spares_;
  std::list<Client> clients_;
  std::map<Id, Reservation> reservations_;
  Id last_id_ = 0;
  io::Callback emptied_;
};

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
