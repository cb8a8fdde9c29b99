// A pool in simulated time, scheduled by the product's own Prober and SlotQueue.
#pragma once

#include <cstdint>
#include <vector>

#include "coordinator/pool/slot_queue.h"
#include "io/base/loop.h"

namespace bsp::sim {

struct PoolModel {
  uint32_t seed = 1;
  uint32_t agents = 100;
  uint32_t slots = 8;  // Of each.
  coord::SlotQueue::Policy policy = coord::SlotQueue::Policy::kRoundRobin;
  Duration latency = 500us;  // One way.
  // A launcher dials each agent that it probes. Sparrow's schedulers keep their links open.
  bool dials = false;

  // Jobs arrive at random, and each has a length, exponentially distributed: the time that it takes
  // with all its workers.
  uint32_t jobs = 20'000;
  double load = 0.8;
  uint32_t workers = 10;
  Duration mean_length = 100ms;
  // A job of bsp-run works with the slots that it has, and gives all back at its end. Otherwise
  // each worker is a task of that length, as in Sparrow.
  bool is_elastic = true;
  std::vector<uint32_t> user_weights{1};  // How often each submits.
  int32_t priorities = 1;
  uint32_t agent_deaths = 0;  // Each is replaced at once.
};

struct JobFate {
  uint32_t user = 0;
  int32_t priority = 0;
  double length = 0;  // All are in seconds.
  double arrived = 0;
  double started = -1;
  double finished = -1;
  uint32_t probes = 0;
  uint32_t evictions = 0;

  double response() const { return finished - arrived; }
};

// It throws std::logic_error if slots are overbooked, a worker is evicted for one that is no more
// urgent, a job gets more workers than it wants or never ends, or a reservation is left behind.
std::vector<JobFate> run_on_pool(const PoolModel& model);
// The same jobs under one queue that sees every slot, and whose messages take no time.
std::vector<JobFate> run_centrally(const PoolModel& model);

// Without the first and last tenth of the jobs, which meet an empty pool.
double response_quantile(const std::vector<JobFate>& jobs, double quantile);

}  // namespace bsp::sim
