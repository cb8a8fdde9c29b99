#include "deploy/backends/pool/pool_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "coordinator/events/event.h"
#include "deploy/backends/pool/agent_links.h"

namespace bsp::deploy::pool {
namespace {

using wire::PoolMessage;
using Agent = coord::Prober::Agent;
using Id = coord::Prober::Id;

// A shorter wait is not worth an event.
constexpr Duration kNoticeableWait = 500ms;

// The timers of a job that has no slot: it says so, stops its masters, and in the end gives up.
class SlotWait {
 public:
  enum class State {
    kServed,      // It has a slot, or wants none.
    kQueued,      // An agent has its reservation.
    kUnanswered,  // None has.
  };

  // `explain` tells what the job is waiting for.
  SlotWait(io::Loop& loop, const JobRequest& request, const JobOptions& options,
           const RemoteWorkers::Hooks& hooks, std::function<std::string()> explain)
      : loop_(loop),
        request_(request),
        options_(options),
        hooks_(hooks),
        explain_(std::move(explain)) {}

  void update(State state) {
    const State before = std::exchange(state_, state);
    if (state == before) return;
    const Duration give_up(request_.settings.give_up_us());
    was_ever_answered_ |= state != State::kUnanswered;
    answer_timer_.reset();
    if (state == State::kServed) {
      for (auto* timer : {&announcement_, &masters_timer_, &queue_timer_}) timer->reset();
      announced_.clear();
      return;
    }
    announcement_ = after(kNoticeableWait, [this] {
      const std::string cause = explain_();
      if (std::exchange(announced_, cause) != cause) hooks_.log(event::Queued{cause});
    });
    if (state == State::kUnanswered) {
      // Its first agent takes a moment to answer, however short the user has made the limit.
      answer_timer_ = was_ever_answered_
                          ? give_up_after(give_up, "give-up-after")
                          : give_up_after(std::max(request_.target.start_timeout, kNoticeableWait),
                                          "start-timeout");
    }
    if (before != State::kServed) return;
    // Before the leader, which knows nothing of queues, ends the job for want of workers.
    masters_timer_ = after(give_up / 2, [this, give_up] {
      // Again and again, since a launch that fails has started them.
      masters_timer_->start(give_up / 2);
      hooks_.needs_masters(false);
    });
    queue_timer_ = give_up_after(options_.queue_timeout, "queue-timeout");
  }

 private:
  std::unique_ptr<io::Timer> after(Duration delay, io::Callback callback) const {
    auto timer = loop_.timer(std::move(callback));
    timer->start(delay);
    return timer;
  }

  std::unique_ptr<io::Timer> give_up_after(Duration limit, const char* option) const {
    return after(limit, [this, limit, option] {
      hooks_.gave_up(
          {Status::kUnavailable, fmt::format("the job has had no slot for {} s (--{}): {}",
                                             to_seconds(limit), option, explain_())});
    });
  }

  io::Loop& loop_;
  const JobRequest& request_;
  const JobOptions& options_;
  const RemoteWorkers::Hooks& hooks_;
  std::function<std::string()> explain_;
  State state_ = State::kServed;
  bool was_ever_answered_ = false;
  std::string announced_;
  std::unique_ptr<io::Timer> announcement_;
  std::unique_ptr<io::Timer> masters_timer_;
  std::unique_ptr<io::Timer> queue_timer_;
  std::unique_ptr<io::Timer> answer_timer_;
};

class PoolClient final : public RemoteWorkers, coord::Prober::Actions {
 public:
  PoolClient(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
             const wire::WorkerSetup& setup, Hooks hooks)
      : options_(options),
        umask_(setup.umask()),
        hooks_(std::move(hooks)),
        alarm_(loop.timer([this] { prober_.on_alarm(); })),
        wait_(loop, request, options, hooks_, [this] { return explain_wait(); }),
        links_(loop, request, options, setup, link_hooks()) {}

  std::unique_ptr<Process> start(Handlers handlers) override {
    auto worker = std::make_unique<Worker>(*this, std::move(handlers));
    await_slot(*worker);
    return worker;
  }

  void set_environment(Command& master) const override {
    master.umask = umask_;
    for (const auto& [name, value] : options_.environment) {
      master.withheld.push_back(name);
      // At the front, so that it overrides a default of bsp-run's own.
      master.environment.insert(master.environment.begin(), name + "=" + value);
    }
  }

  void avoid_machine(const Outcome& cause) override {
    links_.record_fault(last_exit_at_, cause);
    prober_.set_agents(links_.capacities());
    on_lost(last_exit_at_, "has failed", /*with_workers=*/false);
  }

 private:
  // It is bound to a reservation only when that has come up.
  struct Worker final : Process {
    Worker(PoolClient& owner, Handlers given) : client(owner), handlers(std::move(given)) {}
    ~Worker() override { client.on_worker_dropped(*this); }

    pid_t pid() const override { return started_pid; }
    void signal(int number) override {
      client.send_about(id, number == SIGKILL ? PoolMessage::KILL : PoolMessage::STOP);
    }
    void send_byte() override {
      is_released = true;
      client.send_about(id, PoolMessage::RELEASE);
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

  void cancel(Agent, Id id) override { cancel_reservation(id, "the job lacks no more workers"); }
  void request_preemption(Agent, Id id) override { send_about(id, PoolMessage::PREEMPT); }
  void set_alarm(Duration delay) override { alarm_->start(delay); }

  AgentLinks::Hooks link_hooks() {
    return {
        .changed =
            [this] {
              prober_.set_agents(links_.capacities());
              update_wait();
            },
        .message = [this](Agent agent, const PoolMessage& message) { on_message(agent, message); },
        .lost = [this](Agent agent, const std::string& cause) { on_lost(agent, cause, true); },
        .is_in_use = [this](Agent agent) { return !reservations_at(agent).empty(); },
        .failed = [this](const Error& error) { hooks_.gave_up(Outcome::of(error)); }};
  }

  void on_message(Agent agent, const PoolMessage& message) {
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
    if (found->second.worker != nullptr) on_worker_message(*found->second.worker, message);
  }

  void on_asked(Id id) {
    if (!prober_.on_asked(id)) return;
    Worker& worker = *unplaced_.front();
    unplaced_.pop_front();
    reservations_.at(id).worker = &worker;
    worker.id = id;
    send_about(id, PoolMessage::LAUNCH);
    if (worker.is_released) send_about(id, PoolMessage::RELEASE);
    // So that the leader is elected while the worker starts.
    hooks_.needs_masters(true);
  }

  void on_worker_message(Worker& worker, const PoolMessage& message) {
    const Child::Handlers& child = worker.handlers.child;
    const auto number = static_cast<int>(message.number());
    if (message.kind() == PoolMessage::STARTED) {
      worker.started_pid = number;
      audit("launch", worker.id);
      worker.handlers.started(links_.registration(reservations_.at(worker.id).agent).host());
      hooks_.needs_masters(true);
      update_wait();
    } else if (message.kind() == PoolMessage::EVENTS) {
      child.received(message.bytes());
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
      update_wait();
    }
  }

  void on_lost(Agent agent, const std::string& what_happened, bool with_workers) {
    const std::string cause =
        fmt::format("its agent {} {}", name_of(links_.registration(agent)), what_happened);
    for (const Id id : reservations_at(agent)) {
      // Dealing with one may have ended another.
      if (!reservations_.contains(id)) continue;
      Worker* worker = reservations_.at(id).worker;
      const bool has_started = reservations_.at(id).has_started();
      if (has_started && !with_workers) continue;
      cancel_reservation(id, cause);
      prober_.on_gone(id);
      if (has_started) {
        const auto unreachable = worker->handlers.unreachable;
        unreachable(cause);
      } else if (worker != nullptr) {
        await_slot(*worker);
      }
    }
    update_wait();
  }

  void await_slot(Worker& worker) {
    unplaced_.push_back(&worker);
    prober_.set_lacking(unplaced_.size());
    update_wait();
  }

  void on_worker_dropped(Worker& worker) {
    const Id id = worker.id;
    if (id != 0) cancel_reservation(id, "the job no longer needs it");
    unplaced_.remove(&worker);
    prober_.set_lacking(unplaced_.size());
    prober_.on_gone(id);
    update_wait();
  }

  void cancel_reservation(Id id, const std::string& reason) {
    send_about(id, PoolMessage::CANCEL, reason);
    close(id, reason);
  }

  void close(Id id, const std::string& reason) {
    const Reservation& reservation = reservations_.at(id);
    audit(reservation.has_started() ? "end" : "cancel", id, reason);
    if (reservation.worker != nullptr) reservation.worker->id = 0;
    reservations_.erase(id);
  }

  SlotWait::State state() const {
    auto state = unplaced_.empty() ? SlotWait::State::kServed : SlotWait::State::kUnanswered;
    for (const auto& [id, reservation] : reservations_) {
      if (reservation.has_started()) return SlotWait::State::kServed;
      // Its worker is on the way, or its agent has just been lost.
      if (reservation.worker != nullptr) state = SlotWait::State::kQueued;
      if (links_.has_answered(reservation.agent)) state = SlotWait::State::kQueued;
    }
    return state;
  }

  void update_wait() {
    const SlotWait::State now = state();
    wait_.update(now);
    if (now != SlotWait::State::kUnanswered) return;
    if (const auto fault = links_.final_fault()) hooks_.gave_up(*fault);
  }

  std::string explain_wait() const {
    if (state() != SlotWait::State::kQueued) return links_.why_no_agent();
    return fmt::format("other jobs hold the slots of pool {}", options_.access.name);
  }

  std::vector<Id> reservations_at(Agent agent) const {
    std::vector<Id> ids;
    for (const auto& [id, reservation] : reservations_) {
      if (reservation.agent == agent) ids.push_back(id);
    }
    return ids;
  }

  void send_about(Id id, PoolMessage::Kind kind, std::string_view bytes = {}) {
    if (id != 0) links_.send(reservations_.at(id).agent, message_of(kind, id, 0, bytes));
  }

  void audit(const char* action, Id id, const std::string& reason = "") const {
    const Reservation& reservation = reservations_.at(id);
    hooks_.log(event::Reservation{action, name_of(links_.registration(reservation.agent)), id,
                                  reason,
                                  reservation.has_started() ? reservation.worker->pid() : 0});
  }

  const JobOptions& options_;
  const mode_t umask_;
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
                                                const wire::WorkerSetup& setup,
                                                RemoteWorkers::Hooks hooks) {
  return std::make_unique<PoolClient>(loop, request, options, setup, std::move(hooks));
}

}  // namespace bsp::deploy::pool
