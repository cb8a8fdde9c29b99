#include "tests/pool/simulation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace bsp::sim {
namespace {

using Policy = coord::SlotQueue::Policy;

// Time is simulated, so this is the same on any machine.
TEST(PoolSimulation, IsCloseToAnIdealCentralScheduler) {
  for (const bool is_elastic : {true, false}) {
    const PoolModel model{.jobs = 10'000, .is_elastic = is_elastic};
    const double pool = response_quantile(run_on_pool(model), 0.5);
    const double ideal = response_quantile(run_centrally(model), 0.5);
    EXPECT_GT(pool, ideal);
    EXPECT_LT(pool, 1.06 * ideal) << (is_elastic ? "elastic" : "tasks");
  }
}

TEST(PoolSimulation, AnIdlePoolCostsThreeMessagesAndTwoProbesForEachWorker) {
  const PoolModel model{.jobs = 100, .load = 0.01};
  for (const JobFate& job : run_on_pool(model)) {
    EXPECT_NEAR(job.response(), job.length + 3 * to_seconds(model.latency), 1e-9);
    EXPECT_EQ(job.probes, 2 * model.workers);
  }
}

// The simulation checks each step; see run_on_pool().
TEST(PoolSimulation, EveryJobEndsWhateverThePoolAndItsFaults) {
  for (uint32_t seed = 1; seed <= 300; ++seed) {
    const PoolModel model{.seed = seed,
                          .agents = 1 + seed % 7,
                          .slots = 1 + seed % 4,
                          .policy = static_cast<Policy>(seed % 3),
                          .latency = seed % 5 == 0 ? 40ms : 500us,
                          .dials = seed % 2 == 0,
                          .jobs = 60,
                          .load = seed % 2 == 0 ? 0.8 : 1.5,
                          .workers = 1 + seed % 11,
                          .mean_length = 1s,
                          .is_elastic = seed % 13 > 3,
                          .user_weights = {3, 1, 1},
                          .priorities = 3,
                          .agent_deaths = seed % 17};
    EXPECT_NO_THROW(run_on_pool(model)) << "seed " << seed;
  }
}

TEST(PoolSimulation, RoundRobinSharesEquallyWhereFifoFavoursTheBusiestUser) {
  const auto shares_under = [](Policy policy) {
    const auto jobs = run_on_pool({.agents = 5,
                                   .slots = 2,
                                   .policy = policy,
                                   .jobs = 2000,
                                   .load = 5,
                                   .workers = 1,
                                   .user_weights = {5, 1, 1, 1}});
    // While jobs come, every user has some waiting.
    std::array<double, 4> started{};
    double all = 0;
    for (const JobFate& job : jobs) {
      if (job.started > jobs.back().arrived) continue;
      ++started.at(job.user);
      ++all;
    }
    for (double& share : started) share /= all;
    return started;
  };
  for (const double share : shares_under(Policy::kRoundRobin)) EXPECT_NEAR(share, 0.25, 0.025);
  EXPECT_GT(shares_under(Policy::kFifo)[0], 0.55);
}

TEST(PoolSimulation, UrgentJobsHardlyWaitOnAnOverloadedPool) {
  const PoolModel model{.agents = 20,
                        .policy = Policy::kPriority,
                        .jobs = 600,
                        .load = 1.2,
                        .workers = 4,
                        .mean_length = 60s,
                        .priorities = 4};
  uint32_t evictions = 0;
  for (const JobFate& job : run_on_pool(model)) {
    evictions += job.evictions;
    if (job.priority < model.priorities - 1) continue;
    EXPECT_EQ(job.evictions, 0U);
    EXPECT_LT(job.started - job.arrived, 0.5);
  }
  EXPECT_GT(evictions, 0U);
}

}  // namespace
}  // namespace bsp::sim
