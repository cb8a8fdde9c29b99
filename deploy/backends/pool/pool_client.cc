#include "deploy/backends/pool/pool_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "coordinator/events/event.h"
#include "deploy/backends/pool/agent_links.h"
#include "deploy/backends/pool/slot_wait.h"

namespace bsp::deploy::pool {
namespace {

using wire::PoolMessage;
using Agent = coord::Prober::Agent;
using Id = coord::Prober::Id;

class PoolClient final : public RemoteWorkers, coord::Prober::Actions {
 public:
  PoolClient(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
             const wire::Assignment& assignment, Hooks hooks)
      : options_(options),
        hooks_(std::move(hooks)),
        alarm_(loop.timer([this] { prober_.on_alarm(); })),
        wait_(loop, request, options, hooks_, [this] { return explain_wait(); }),
        links_(loop, request, options, assignment, link_hooks()) {}

  std::unique_ptr<Process> start(Handlers handlers) override {
    auto worker = std::make_unique<Worker>(*this, std::move(handlers));
    await_slot(*worker);
    return worker;
  }

  void avoid_machine(const Outcome& cause) override {
    links_.blame(last_exit_at_, cause);
    prober_.set_agents(links_.places());
    on_lost(last_exit_at_, "has failed", /*with_workers=*/false);
  }

 private:
  // It is bound to a reservation only when that has come up.
  struct Worker final : Process {
    Worker(PoolClient& owner, Handlers given) : client(owner), handlers(std::move(given)) {}
    ~Worker() override { client.abandon(*this); }

    pid_t pid() const override { return started_pid; }
    void signal(int number) override {
      client.tell(id, number == SIGKILL ? PoolMessage::KILL : PoolMessage::STOP);
    }
    void send_byte() override {
      is_released = true;
      client.tell(id, PoolMessage::RELEASE);
    }

    PoolClient& client;
    Handlers handlers;
    Id id = 0;
    pid_t started_pid = 0;
    bool is_released = false;
  };

  struct Reservation {
    bool has_started() const { return worker != nullptr && worker->pid() != 0; }

    Agent agent;
    Worker* worker = nullptr;
  };

  void reserve(Agent agent, Id id, bool is_firm) override {
    reservations_.emplace(id, Reservation{agent});
    links_.send(agent, message_of(PoolMessage::RESERVE, id, is_firm ? 1 : 0));
    audit("enqueue", id);
  }

  void cancel(Agent, Id id) override { give_back(id, "the job lacks no more workers"); }
  void request_preemption(Agent, Id id) override { tell(id, PoolMessage::PREEMPT); }
  void set_alarm(Duration delay) override { alarm_->start(delay); }

  AgentLinks::Hooks link_hooks() {
    return {
        .changed =
            [this] {
              prober_.set_agents(links_.places());
              review();
            },
        .heard = [this](Agent agent, const PoolMessage& message) { hear(agent, message); },
        .lost = [this](Agent agent, const std::string& fate) { on_lost(agent, fate, true); },
        .is_in_use = [this](Agent agent) { return !reservations_at(agent).empty(); },
        .failed = [this](const Error& error) { hooks_.gave_up({error.status(), error.what()}); }};
  }

  void hear(Agent agent, const PoolMessage& message) {
    if (message.kind() == PoolMessage::CLOSING)
      return on_lost(agent, "is leaving", /*with_workers=*/false);
    const Id id = message.reservation();
    const auto found = reservations_.find(id);
    // Our cancellation is on the way.
    if (found == reservations_.end() || found->second.agent != agent) return;
    if (message.kind() == PoolMessage::ASK) return on_asked(id);
    if (message.kind() == PoolMessage::QUEUED) return prober_.on_queued(id);
    if (message.kind() == PoolMessage::CAN_PREEMPT)
      return prober_.on_can_preempt(id, message.number() != 0);
    if (found->second.worker != nullptr) hear_of(*found->second.worker, message);
  }

  void on_asked(Id id) {
    if (!prober_.on_asked(id)) return;
    Worker& worker = *unplaced_.front();
    unplaced_.pop_front();
    reservations_.at(id).worker = &worker;
    worker.id = id;
    tell(id, PoolMessage::LAUNCH);
    if (worker.is_released) tell(id, PoolMessage::RELEASE);
    // So that the leader is elected while the worker starts.
    hooks_.needs_masters(true);
  }

  void hear_of(Worker& worker, const PoolMessage& message) {
    const Child::Handlers& child = worker.handlers.child;
    const auto number = static_cast<int>(message.number());
    if (message.kind() == PoolMessage::STARTED) {
      worker.started_pid = number;
      audit("launch", worker.id);
      worker.handlers.started(links_.registration(reservations_.at(worker.id).agent).host());
      hooks_.needs_masters(true);
      review();
    } else if (message.kind() == PoolMessage::EVENTS) {
      child.said(message.bytes());
    } else if (message.kind() == PoolMessage::PRINTED) {
      child.printed(message.bytes());
    } else if (message.kind() == PoolMessage::LOGGED) {
      child.logged(message.bytes());
    } else if (message.kind() == PoolMessage::EVICTING) {
      audit("evict", worker.id, message.bytes());
      worker.handlers.evicted();
    } else if (message.kind() == PoolMessage::ENDED) {
      const auto exited = child.exited;
      const Id id = worker.id;
      last_exit_at_ = reservations_.at(id).agent;
      close(id, "its worker " + describe_exit(number));
      prober_.on_gone(id);
      exited(number);
      review();
    }
  }

  void on_lost(Agent agent, const std::string& fate, bool with_workers) {
    const std::string cause =
        fmt::format("its agent {} {}", name_of(links_.registration(agent)), fate);
    for (const Id id : reservations_at(agent)) {
      // Dealing with one may have ended another.
      if (!reservations_.contains(id)) continue;
      Worker* worker = reservations_.at(id).worker;
      const bool has_started = reservations_.at(id).has_started();
      if (has_started && !with_workers) continue;
      give_back(id, cause);
      prober_.on_gone(id);
      if (has_started) {
        const auto unreachable = worker->handlers.unreachable;
        unreachable(cause);
      } else if (worker != nullptr) {
        await_slot(*worker);
      }
    }
    review();
  }

  void await_slot(Worker& worker) {
    unplaced_.push_back(&worker);
    prober_.set_lacking(unplaced_.size());
    review();
  }

  void abandon(Worker& worker) {
    const Id id = worker.id;
    if (id != 0) give_back(id, "the job no longer needs it");
    unplaced_.remove(&worker);
    prober_.set_lacking(unplaced_.size());
    prober_.on_gone(id);
    review();
  }

  void give_back(Id id, const std::string& reason) {
    tell(id, PoolMessage::CANCEL, reason);
    close(id, reason);
  }

  void close(Id id, const std::string& reason) {
    const Reservation& reservation = reservations_.at(id);
    audit(reservation.has_started() ? "end" : "cancel", id, reason);
    if (reservation.worker != nullptr) reservation.worker->id = 0;
    reservations_.erase(id);
  }

  SlotWait::Standing standing() const {
    auto standing = unplaced_.empty() ? SlotWait::Standing::kServed : SlotWait::Standing::kUnheard;
    for (const auto& [id, reservation] : reservations_) {
      if (reservation.has_started()) return SlotWait::Standing::kServed;
      // Its worker is on the way, or its agent has just been lost.
      if (reservation.worker != nullptr) standing = SlotWait::Standing::kQueued;
      if (links_.has_answered(reservation.agent)) standing = SlotWait::Standing::kQueued;
    }
    return standing;
  }

  void review() {
    const SlotWait::Standing now = standing();
    wait_.update(now);
    if (now != SlotWait::Standing::kUnheard) return;
    if (const auto fault = links_.final_fault()) hooks_.gave_up(*fault);
  }

  std::string explain_wait() const {
    if (standing() != SlotWait::Standing::kQueued) return links_.why_none();
    return fmt::format("other jobs hold the slots of pool {}", options_.access.name);
  }

  std::vector<Id> reservations_at(Agent agent) const {
    std::vector<Id> ids;
    for (const auto& [id, reservation] : reservations_) {
      if (reservation.agent == agent) ids.push_back(id);
    }
    return ids;
  }

  void tell(Id id, PoolMessage::Kind kind, std::string_view bytes = {}) {
    if (id != 0) links_.send(reservations_.at(id).agent, message_of(kind, id, 0, bytes));
  }

  void audit(const char* action, Id id, const std::string& reason = "") const {
    const Reservation& reservation = reservations_.at(id);
    hooks_.log(event::Reservation{action, name_of(links_.registration(reservation.agent)), id,
                                  reason,
                                  reservation.has_started() ? reservation.worker->pid() : 0});
  }

  const JobOptions& options_;
  Hooks hooks_;
  coord::Prober prober_{*this, std::random_device()()};
  std::unique_ptr<io::Timer> alarm_;
  std::list<Worker*> unplaced_;
  std::map<Id, Reservation> reservations_;
  Agent last_exit_at_ = 0;
  SlotWait wait_;
  AgentLinks links_;
};

}  // namespace

std::unique_ptr<RemoteWorkers> make_pool_client(io::UvLoop& loop, const JobRequest& request,
                                                const JobOptions& options,
                                                const wire::Assignment& assignment,
                                                RemoteWorkers::Hooks hooks) {
  return std::make_unique<PoolClient>(loop, request, options, assignment, std::move(hooks));
}

}  // namespace bsp::deploy::pool
