#include "deploy/pool/front_desk.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "deploy/pool/audit.h"
#include "io/cipher.h"

namespace bsp::deploy::pool {
namespace {

using State = coord::SlotQueue::State;

constexpr size_t kMostReservations = 16384;
constexpr size_t kLongestName = 63;
constexpr uint32_t kMostSpares = 4;
// A worker may print faster than its launcher reads.
constexpr size_t kMostBacklog = size_t{4} << 20;
constexpr Duration kShortestBeat = 25ms;

}  // namespace

FrontDesk::FrontDesk(io::UvLoop& loop, const AgentOptions& options, const Directory& directory,
                     Log log)
    : loop_(loop),
      options_(options),
      log_(std::move(log)),
      registration_(registration_of(options)),
      assignment_key_(directory.assignment_key(registration_.id())),
      queue_(*this, policy_named(options.policy), registration_.slots()),
      network_(std::in_place, loop,
               io::TcpOptions{directory.link_key(registration_.id()), registration_.address(),
                              options.first_port, options.last_port}),
      spares_(loop, std::min(registration_.slots(), kMostSpares)) {
  registration_.set_port(network_->listen([this](auto link) { admit(std::move(link)); }).port());
}

void FrontDesk::close(io::Callback emptied) {
  emptied_ = std::move(emptied);
  network_.reset();
  for (const Client& client : clients_) client.channel->send(note_of(Note::CLOSING));
  const std::string reason = "the agent is leaving";
  std::vector<Id> unlaunched;
  for (const auto& [id, reservation] : reservations_)
    reservation.process ? send_away(id, reason) : unlaunched.push_back(id);
  withdraw(unlaunched, reason);
}

void FrontDesk::ask(Id id) { tell(id, Note::ASK); }

void FrontDesk::outranks(Id id, bool does) { tell(id, Note::OUTRANKS, does ? 1 : 0); }

void FrontDesk::evict(Id victim, Id successor) {
  const wire::Caller& caller = reservations_.at(successor).caller;
  send_away(victim, fmt::format("job {} of {} has priority {}", caller.job(), caller.user(),
                                caller.priority()));
}

void FrontDesk::admit(std::unique_ptr<io::Link> link) {
  const auto client = clients_.emplace(clients_.end());
  const auto on_closed = [this, client](const std::string& fate) {
    std::vector<Id> ids;
    for (const auto& [number, id] : client->reservations) {
      reservations_.at(id).client = nullptr;
      ids.push_back(id);
    }
    clients_.erase(client);
    withdraw(ids, "it has lapsed: the launcher " + fate);
  };
  client->channel = std::make_unique<Channel>(
      loop_, std::move(link), options_.lapse_after,
      Channel::Handlers{[this, client](const Note& note) { hear(*client, note); }, on_closed});
}

void FrontDesk::hear(Client& client, const Note& note) {
  if (note.kind() == Note::INSPECT) return report(client);
  if (note.kind() == Note::HELLO) return greet(client, note.caller());
  if (note.kind() == Note::RESERVE) return reserve(client, note.reservation(), note.number() != 0);
  if (note.kind() == Note::ASSIGN && client.sealed_assignment.size() < 2 * kLargestLibrary) {
    client.sealed_assignment += note.bytes();
    return;
  }
  const auto found = client.reservations.find(note.reservation());
  // The news of its end is on the way.
  if (found == client.reservations.end()) return;
  const Id id = found->second;
  const auto& process = reservations_.at(id).process;
  if (note.kind() == Note::CANCEL) return withdraw({id}, note.bytes());
  if (note.kind() == Note::INSIST) return queue_.insist(id);
  if (note.kind() == Note::LAUNCH) return launch(id);
  if (note.kind() == Note::RELEASE && process) release(reservations_.at(id));
  if (note.kind() == Note::DISMISS && process) process->child().signal(SIGTERM);
  if (note.kind() == Note::KILL && process) process->child().signal(SIGKILL);
}

void FrontDesk::greet(Client& client, const wire::Caller& caller) {
  if (client.caller) return;
  const bool fits = caller.protocol() == kProtocol && caller.slots() >= 1 &&
                    caller.slots() <= registration_.slots() &&
                    std::max(caller.job().size(), caller.user().size()) <= kLongestName;
  if (!fits)
    return client.channel->send(note_of(Note::REFUSAL, 0, 1, "does not understand this bsp-run"));
  client.caller = caller;
  client.channel->beat_every(std::max(kShortestBeat, Duration(caller.beat_us())));
  client.channel->send(note_of(Note::WELCOME, 0, (options_.lapse_after / 4).count()));
}

void FrontDesk::reserve(Client& client, uint64_t number, bool is_firm) {
  if (!client.caller || emptied_ || client.reservations.contains(number)) return;
  if (reservations_.size() == kMostReservations)
    return client.channel->send(note_of(Note::REFUSAL, 0, 0, "has a full queue"));
  const wire::Caller& caller = *client.caller;
  const Id id = client.reservations[number] = ++last_id_;
  reservations_.emplace(id, Reservation{&client, number, caller, loop_.now()});
  audit("enqueue", id);
  if (!queue_.enqueue(id, {caller.user(), caller.priority(), caller.slots(), is_firm}))
    tell(id, Note::QUEUED);
}

void FrontDesk::launch(Id id) {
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
    client.channel->send(note_of(Note::REFUSAL, 0, 1, cause));
    return withdraw({id}, "the agent " + cause);
  }
  reservation.since = loop_.now();
  tell(id, Note::STARTED, reservation.process->child().pid());
  audit("launch", id);
  queue_.launch(id);
}

// The job gives up the workers of an agent that falls silent, so they too must notice, and end.
void FrontDesk::release(Reservation& reservation) {
  const auto beat = [&reservation] {
    reservation.process->child().send_byte();
    reservation.beat->start(std::max(kShortestBeat, Duration(reservation.caller.beat_us())));
  };
  reservation.process->child().send_byte();
  reservation.beat = loop_.timer(beat);
  beat();
}

wire::Assignment FrontDesk::unseal(const wire::Caller& caller, const std::string& sealed) const {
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

Child::Handlers FrontDesk::handlers_for(Id id) {
  const auto relay = [this, id](Note::Kind kind) {
    return [this, id, kind](std::string_view bytes) {
      const Client* client = reservations_.at(id).client;
      if (client != nullptr && (kind == Note::SAID || client->channel->backlog() < kMostBacklog))
        tell(id, kind, 0, bytes);
    };
  };
  return {relay(Note::SAID), [this, id](int status) { on_exit(id, status); }, relay(Note::PRINTED),
          relay(Note::LOGGED)};
}

void FrontDesk::send_away(Id id, const std::string& reason) {
  Reservation& reservation = reservations_.at(id);
  if (!reservation.why_ended.empty()) return;
  reservation.why_ended = reason;
  audit("evict", id, reason);
  tell(id, Note::EVICTING, 0, reason);
  Process& worker = reservation.process->child();
  worker.signal(SIGTERM);
  reservation.grace = loop_.timer([&worker] { worker.signal(SIGKILL); });
  reservation.grace->start(options_.grace);
}

void FrontDesk::withdraw(const std::vector<Id>& ids, const std::string& reason) {
  std::vector<Id> unlaunched;
  for (const Id id : ids) {
    Reservation& reservation = reservations_.at(id);
    if (reservation.process) {
      if (reservation.why_ended.empty()) reservation.why_ended = reason;
      reservation.process->child().signal(SIGKILL);
    } else {
      audit("cancel", id, reason);
      unlaunched.push_back(id);
    }
  }
  forget(unlaunched);
}

void FrontDesk::on_exit(Id id, int wait_status) {
  // What the plugin has started is in its group.
  kill(-reservations_.at(id).process->child().pid(), SIGKILL);
  const std::string& why = reservations_.at(id).why_ended;
  audit("end", id, why.empty() ? "its worker " + describe_exit(wait_status) : why);
  tell(id, Note::ENDED, wait_status);
  forget({id});
}

void FrontDesk::forget(const std::vector<Id>& ids) {
  for (const Id id : ids) {
    const auto gone = reservations_.extract(id);
    if (Client* client = gone.mapped().client) client->reservations.erase(gone.mapped().number);
  }
  queue_.remove(ids);
  if (emptied_ && reservations_.empty()) emptied_();
}

void FrontDesk::report(Client& client) const {
  static constexpr std::array kStates{"queued", "starting", "running", "leaving"};
  Note note = note_of(Note::REPORT);
  for (const auto& [id, reservation] : reservations_) {
    wire::Entry& entry = *note.add_entries();
    *entry.mutable_caller() = reservation.caller;
    entry.set_state(kStates.at(static_cast<size_t>(queue_.state_of(id))));
    entry.set_age_us((loop_.now() - reservation.since).count());
    if (reservation.process) entry.set_pid(reservation.process->child().pid());
  }
  client.channel->send(note);
}

void FrontDesk::tell(Id id, Note::Kind kind, int64_t number, std::string_view bytes) const {
  const Reservation& reservation = reservations_.at(id);
  if (reservation.client != nullptr)
    reservation.client->channel->send(note_of(kind, reservation.number, number, bytes));
}

void FrontDesk::audit(const char* action, Id id, const std::string& reason) const {
  const Reservation& reservation = reservations_.at(id);
  const wire::Caller& caller = reservation.caller;
  coord::Event event =
      reservation_event(action, name_of(registration_), reservation.number, reason);
  event.with("job", caller.job()).with("user", caller.user());
  event.with("priority", caller.priority()).with("slots", caller.slots());
  if (reservation.process) event.with("pid", reservation.process->child().pid());
  log_(event);
}

}  // namespace bsp::deploy::pool
