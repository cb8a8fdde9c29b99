#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "coordinator/events/event.h"
#include "coordinator/pool/slot_queue.h"
#include "deploy/backends/pool/agent.h"
#include "deploy/backends/pool/channel.h"
#include "deploy/backends/pool/slot_process.h"

namespace bsp::deploy::pool {

// An agent's side of the pool: it serves launchers, and carries out what its SlotQueue decides.
class SlotServer final : coord::SlotQueue::Actions {
 public:
  using Log = std::function<void(const coord::Event&)>;

  // It listens from now on, and adds its port to the offer. Throws Error.
  SlotServer(io::UvLoop& loop, const AgentOptions& options, wire::Registration offer,
             const Registry& registry, Log log);

  const wire::Registration& registration() const { return registration_; }
  // Takes no more work, and calls back once its workers have left.
  void close(io::Callback emptied);

 private:
  using Id = coord::SlotQueue::Id;
  using PoolMessage = wire::PoolMessage;

  struct Client {
    std::unique_ptr<Channel> channel;
    std::optional<wire::Caller> caller;
    std::string sealed_assignment;
    std::optional<wire::Assignment> assignment;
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

  void ask(Id id) override;
  void can_preempt(Id id, bool does) override;
  void evict(Id victim, Id successor) override;

  void accept(std::unique_ptr<io::Link> link);
  void on_message(Client& client, const PoolMessage& message);
  void on_hello(Client& client, const wire::Caller& caller);
  void reserve(Client& client, uint64_t number, bool is_firm);
  void launch(Id id);
  void release(Reservation& reservation);
  wire::Assignment unseal(const wire::Caller& caller, const std::string& sealed) const;
  Child::Handlers handlers_for(Id id);
  void stop_worker(Id id, const std::string& reason);
  // Those with a worker last until it has died.
  void cancel_all(const std::vector<Id>& ids, const std::string& reason);
  void on_exit(Id id, int wait_status);
  void forget(const std::vector<Id>& ids);
  void report(Client& client) const;

  void send_about(Id id, PoolMessage::Kind kind, int64_t number = 0,
                  std::string_view bytes = {}) const;
  void audit(const char* action, Id id, const std::string& reason = "") const;

  io::UvLoop& loop_;
  const AgentOptions& options_;
  Log log_;
  wire::Registration registration_;
  std::string assignment_key_;
  coord::SlotQueue queue_;
  std::optional<io::TcpNetwork> network_;
  SpareProcesses spares_;
  std::list<Client> clients_;
  std::map<Id, Reservation> reservations_;
  Id last_id_ = 0;
  io::Callback emptied_;
};

}  // namespace bsp::deploy::pool
