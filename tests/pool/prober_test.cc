#include "coordinator/pool/prober.h"

#include <gtest/gtest.h>

#include <optional>
#include <set>
#include <vector>

namespace bsp::coord {
namespace {

using Agent = Prober::Agent;
using Id = Prober::Id;

std::map<Agent, uint32_t> pool_of(uint32_t agents, uint32_t places) {
  std::map<Agent, uint32_t> pool;
  for (Agent agent = 0; agent < agents; ++agent) pool[agent] = places;
  return pool;
}

class ProberTest : public testing::Test, Prober::Actions {
 protected:
  void start(uint32_t agents, uint32_t places, uint32_t workers) {
    prober.set_agents(pool_of(agents, places));
    prober.set_lacking(workers);
  }
  bool come_up(Id id) {
    open.erase(id);
    return prober.on_asked(id);
  }
  void ring() {
    alarm.reset();
    prober.on_alarm();
  }
  size_t agents_asked() const {
    std::set<Agent> agents;
    for (const auto& [id, agent] : open) agents.insert(agent);
    return agents.size();
  }

  Prober prober{*this, /*seed=*/1};
  std::map<Id, Agent> open;
  size_t firm = 0;
  std::vector<Id> insisted;
  std::optional<Duration> alarm;

 private:
  void reserve(Agent agent, Id id, bool is_firm) override {
    open[id] = agent;
    firm += is_firm ? 1 : 0;
  }
  void cancel(Agent, Id id) override { EXPECT_EQ(open.erase(id), 1U); }
  void request_preemption(Agent, Id id) override { insisted.push_back(id); }
  void set_alarm(Duration delay) override { alarm = delay; }
};

TEST_F(ProberTest, ProbesTwiceAsManyAgentsAndCancelsWhatIsLeftOver) {
  start(100, 8, 3);
  EXPECT_EQ(agents_asked(), 6U);
  EXPECT_TRUE(come_up(6));
  EXPECT_TRUE(come_up(2));
  EXPECT_EQ(open.size(), 4U);
  EXPECT_TRUE(come_up(4));
  EXPECT_TRUE(open.empty());
  EXPECT_FALSE(come_up(1));
}

TEST_F(ProberTest, TriesAFewOthersOnceTooManyAgentsAreBusy) {
  start(100, 8, 2);
  prober.on_queued(1);
  prober.on_queued(2);
  EXPECT_EQ(agents_asked(), 4U);
  prober.on_queued(3);
  EXPECT_EQ(agents_asked(), 6U);
  for (Id id = 4; id <= open.size(); ++id) prober.on_queued(id);
  EXPECT_EQ(agents_asked(), 16U);
}

TEST_F(ProberTest, LeavesNoMoreAtAnAgentThanThatHasRoomFor) {
  start(2, 3, 10);
  EXPECT_EQ(open.size(), 6U);
  come_up(1);
  EXPECT_EQ(open.size(), 5U);
  prober.on_gone(1);
  EXPECT_EQ(open.size(), 6U);
}

TEST_F(ProberTest, WaitsForAgentsAndReplacesThoseThatAreLost) {
  start(0, 0, 1);
  EXPECT_TRUE(open.empty());
  prober.set_agents({{7, 1}, {8, 1}});
  EXPECT_EQ(agents_asked(), 2U);
  prober.set_agents({{open.at(2), 1}, {9, 1}});
  prober.on_gone(1);
  EXPECT_EQ(open.at(3), 9U);
}

TEST_F(ProberTest, AsksEverMoreAgentsWhileItWaitsButNotWithoutEnd) {
  start(1000, 1, 1);
  std::vector<size_t> asked{agents_asked()};
  while (alarm) {
    ring();
    asked.push_back(agents_asked());
  }
  EXPECT_EQ(asked, (std::vector<size_t>{2, 4, 8, 16, 32, 64, 128, 256}));
  EXPECT_EQ(firm, 2U);
  come_up(1);
  prober.set_lacking(1);
  EXPECT_EQ(agents_asked(), 2U);
}

TEST_F(ProberTest, InsistsLateAndForNoMoreSlotsThanItLacks) {
  start(4, 1, 2);
  for (const Id id : {1, 2, 3, 4}) prober.on_can_preempt(id, true);
  ring();
  EXPECT_TRUE(insisted.empty());
  ring();
  ring();
  EXPECT_EQ(insisted, (std::vector<Id>{1, 2}));
  prober.on_can_preempt(1, false);
  EXPECT_EQ(insisted, (std::vector<Id>{1, 2, 3}));
}

}  // namespace
}  // namespace bsp::coord
