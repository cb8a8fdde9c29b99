#include "deploy/backends/pool/slot_server.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "coordinator/events/event.h"
#include "io/base/crypto.h"

namespace bsp::deploy::pool {
namespace {

using State = coord::SlotQueue::State;

constexpr size_t kMostReservations = 16384;
constexpr size_t kLongestName = 63;
constexpr uint32_t kMostSpares = 4;
// A worker may print faster than its launcher reads.
constexpr size_t kMostBacklog = size_t{4} << 20;
constexpr Duration kShortestHeartbeat = 25ms;

coord::SlotQueue::Policy policy_named(const std::string& name) {
  using Policy = coord::SlotQueue::Policy;
  if (name == "fifo") return Policy::kFifo;
  return name == "priority" ? Policy::kPriority : Policy::kRoundRobin;
}

}  // namespace

SlotServer::SlotServer(io::UvLoop& loop, const AgentOptions& options, wire::Registration offer,
                       const Registry& registry, Log log)
    : loop_(loop),
      options_(options),
      log_(std::move(log)),
      registration_(std::move(offer)),
      assignment_key_(registry.assignment_key(registration_.id())),
      queue_(*this, policy_named(options.policy), registration_.slots()),
      network_(std::in_place, loop,
               io::TcpOptions{registry.link_key(registration_.id()), registration_.address(),
                              options.first_port, options.last_port}),
      spares_(loop, std::min(registration_.slots(), kMostSpares)) {
  registration_.set_port(network_->listen([this](auto link) { accept(std::move(link)); }).port());
}

void SlotServer::close(io::Callback emptied) {
  emptied_ = std::move(emptied);
  network_.reset();
  for (const Client& client : clients_) client.channel->send(message_of(PoolMessage::CLOSING));
  const std::string reason = "the agent is leaving";
  std::vector<Id> unlaunched;
  for (const auto& [id, reservation] : reservations_)
    reservation.process ? stop_worker(id, reason) : unlaunched.push_back(id);
  cancel_all(unlaunched, reason);
}

void SlotServer::ask(Id id) { send_about(id, PoolMessage::ASK); }

void SlotServer::can_preempt(Id id, bool does) {
  send_about(id, PoolMessage::CAN_PREEMPT, does ? 1 : 0);
}

void SlotServer::evict(Id victim, Id successor) {
  const wire::Caller& caller = reservations_.at(successor).caller;
  stop_worker(victim, fmt::format("job {} of {} has priority {}", caller.job(), caller.user(),
                                  caller.priority()));
}

void SlotServer::accept(std::unique_ptr<io::Link> link) {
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
          [this, client](const PoolMessage& message) { on_message(*client, message); }, on_closed});
}

void SlotServer::on_message(Client& client, const PoolMessage& message) {
  if (message.kind() == PoolMessage::INSPECT) return report(client);
  if (message.kind() == PoolMessage::HELLO) return on_hello(client, message.caller());
  if (message.kind() == PoolMessage::RESERVE)
    return reserve(client, message.reservation(), message.number() != 0);
  if (message.kind() == PoolMessage::ASSIGN &&
      client.sealed_assignment.size() < 2 * kLargestLibrary) {
    client.sealed_assignment += message.bytes();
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

void SlotServer::on_hello(Client& client, const wire::Caller& caller) {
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

void SlotServer::reserve(Client& client, uint64_t number, bool is_firm) {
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

void SlotServer::launch(Id id) {
  if (queue_.state_of(id) != State::kAsked) return;
  Reservation& reservation = reservations_.at(id);
  Client& client = *reservation.client;
  try {
    if (!client.assignment)
      client.assignment = unseal(reservation.caller, std::exchange(client.sealed_assignment, {}));
    auto process = spares_.take();
    process->assign(*client.assignment, handlers_for(id));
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
void SlotServer::release(Reservation& reservation) {
  const auto heartbeat = [&reservation] {
    reservation.process->child().send_byte();
    reservation.heartbeat->start(
        std::max(kShortestHeartbeat, Duration(reservation.caller.beat_us())));
  };
  reservation.process->child().send_byte();
  reservation.heartbeat = loop_.timer(heartbeat);
  heartbeat();
}

wire::Assignment SlotServer::unseal(const wire::Caller& caller, const std::string& sealed) const {
  const auto bytes = io::decrypt(sealed, assignment_key_);
  if (!bytes) throw Error(Status::kFailed, "its assignment was changed on the way");
  auto assignment = coord::parse<wire::Assignment>(*bytes);
  if (assignment.threads() == 0)
    assignment.set_threads(caller.slots() * registration_.slot_threads());
  if (assignment.memory() == 0) assignment.set_memory(caller.slots() * registration_.slot_memory());
  if (assignment.scratch().empty()) assignment.set_scratch(options_.scratch);
  assignment.set_zk(options_.access.zk);
  assignment.set_address(registration_.address());
  assignment.set_first_port(options_.first_port);
  assignment.set_last_port(options_.last_port);
  return assignment;
}

Child::Handlers SlotServer::handlers_for(Id id) {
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

void SlotServer::stop_worker(Id id, const std::string& reason) {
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

void SlotServer::cancel_all(const std::vector<Id>& ids, const std::string& reason) {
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

void SlotServer::on_exit(Id id, int wait_status) {
  // What the plugin has started is in its group.
  kill(-reservations_.at(id).process->child().pid(), SIGKILL);
  const std::string& why = reservations_.at(id).stop_reason;
  audit("end", id, why.empty() ? "its worker " + describe_exit(wait_status) : why);
  send_about(id, PoolMessage::ENDED, wait_status);
  forget({id});
}

void SlotServer::forget(const std::vector<Id>& ids) {
  for (const Id id : ids) {
    const auto gone = reservations_.extract(id);
    if (Client* client = gone.mapped().client) client->reservations.erase(gone.mapped().number);
  }
  queue_.remove(ids);
  if (emptied_ && reservations_.empty()) emptied_();
}

void SlotServer::report(Client& client) const {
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

void SlotServer::send_about(Id id, PoolMessage::Kind kind, int64_t number,
                            std::string_view bytes) const {
  const Reservation& reservation = reservations_.at(id);
  if (reservation.client != nullptr)
    reservation.client->channel->send(message_of(kind, reservation.number, number, bytes));
}

void SlotServer::audit(const char* action, Id id, const std::string& reason) const {
  const Reservation& reservation = reservations_.at(id);
  const wire::Caller& caller = reservation.caller;
  log_(event::Reservation{action, name_of(registration_), reservation.number, reason,
                          reservation.process ? reservation.process->child().pid() : 0,
                          caller.job(), caller.user(), caller.priority(), caller.slots()});
}

}  // namespace bsp::deploy::pool
