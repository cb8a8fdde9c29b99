// A job's half of Sparrow's scheduling; slot_queue.h is the agent's.
#pragma once

#include <cstdint>
#include <map>
#include <random>

#include "io/base/loop.h"

namespace bsp::coord {

// Leaves reservations at twice as many agents as the job lacks workers, binds a worker to each that
// comes up, and cancels the rest. If too many of those agents are busy it tries others at
// once. And since a slot may be held for hours, a job that goes on waiting asks ever more agents,
// and then preempts less urgent jobs where it can.
class Prober {
 public:
  using Agent = uint32_t;
  using Id = uint64_t;

  // No call comes back into the prober.
  class Actions {
   public:
    // Only two for each worker are firm, or a wide one would keep a whole pool idle.
    virtual void reserve(Agent agent, Id id, bool is_firm) = 0;
    virtual void cancel(Agent agent, Id id) = 0;
    virtual void request_preemption(Agent agent, Id id) = 0;
    // Call on_alarm() after this long. It replaces an earlier alarm.
    virtual void set_alarm(Duration delay) = 0;

   protected:
    ~Actions() = default;
  };

  Prober(Actions& actions, uint32_t seed) : actions_(actions), random_(seed) {}

  // Those to ask from now on, and how many of this job's workers each has room for.
  void set_agents(const std::map<Agent, uint32_t>& places);
  // How many workers are without a slot.
  void set_lacking(uint32_t workers);
  // An agent has a slot for that reservation. True if a worker is to be launched in it.
  bool on_asked(Id id);
  // Its agent has no slot for it now.
  void on_queued(Id id);
  void on_can_preempt(Id id, bool can);
  // Its worker has ended, or its agent has dropped it or is lost.
  void on_gone(Id id);
  void on_alarm();

 private:
  struct Reservation {
    Agent agent;
    bool is_firm = false;
    bool is_queued = false;
    bool can_preempt = false;
    bool wants_preemption = false;
  };
  struct Capacity {
    uint32_t places = 0;
    uint32_t ours = 0;  // Reservations and workers.
  };

  void schedule();
  void probe(size_t wanted);
  void request_preemption();

  Actions& actions_;
  std::minstd_rand random_;
  std::map<Agent, Capacity> agents_;
  std::map<Id, Reservation> waiting_;
  std::map<Id, Agent> bound_;
  Id last_id_ = 0;
  uint32_t lacking_ = 0;
  size_t second_tries_ = 0;  // That are left.
  uint32_t alarms_ = 0;      // Since the job began to lack workers.
};

}  // namespace bsp::coord
