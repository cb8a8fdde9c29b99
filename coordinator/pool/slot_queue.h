// An agent's half of Sparrow's scheduling (Ousterhout et al., SOSP 2013); prober.h is the job's.
// Neither has a socket, a clock or a thread.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

namespace bsp::coord {

// The slots of one agent, and the reservations that wait for them.
class SlotQueue {
 public:
  using Id = uint64_t;  // Rises with each reservation.
  enum class Policy { kFifo, kRoundRobin, kPriority };
  // All but the first hold slots.
  enum class State { kQueued, kAsked, kRunning, kLeaving };

  struct Request {
    std::string user;
    int32_t priority = 0;  // The higher is the more urgent.
    uint32_t slots = 1;    // No more than the agent has.
    // Slots stay idle until there are enough for it. Otherwise narrower ones pass it.
    bool is_firm = true;
  };

  // No call comes back into the queue.
  class Actions {
   public:
    // Its slots are held until the job answers, with launch() or remove().
    virtual void ask(Id id) = 0;
    // Whether request preemption() would get it slots. Each change takes back an earlier request
    // preemption().
    virtual void can_preempt(Id id, bool can) = 0;
    // The slots are free once the victim is removed.
    virtual void evict(Id victim, Id successor) = 0;

   protected:
    ~Actions() = default;
  };

  SlotQueue(Actions& actions, Policy policy, uint32_t slots)
      : actions_(actions), policy_(policy), free_(slots) {}

  // False if it has to wait.
  bool enqueue(Id id, Request request);
  // False unless it was asked for.
  bool launch(Id id);
  // A job leaves more reservations than it needs, so none evicts anybody until the job wants
  // preemption.
  void request_preemption(Id id);
  // They are cancelled, have lapsed, or their workers have ended.
  void remove(std::span<const Id> ids);

  State state_of(Id id) const { return entries_.at(id).state; }

 private:
  struct Entry {
    Id id;
    Request request;
    State state = State::kQueued;
    uint64_t turn = 0;  // In which it was launched.
    bool wants_preemption = false;
  };
  struct User {
    std::set<Id> queued;
    uint32_t asked = 0;
    uint64_t last_turn = 0;
  };

  using Rank = std::pair<int64_t, Id>;  // The least is first, unless users take turns.

  Rank rank_of(const Entry& entry) const;
  static bool is_overtaken(const Entry& entry, uint32_t room);
  Entry* next();
  void dequeue(const Entry& entry);
  void schedule();
  void preempt();

  Actions& actions_;
  const Policy policy_;
  uint32_t free_;
  std::map<Id, Entry> entries_;
  std::set<Rank> queue_;
  std::set<Id> holders_;
  std::set<Id> able_to_preempt_;
  std::map<std::string, User> users_;
  uint64_t turns_ = 0;
};

}  // namespace bsp::coord
