#include "coordinator/pool/slot_queue.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace bsp::coord {
namespace {

using Id = SlotQueue::Id;
using Policy = SlotQueue::Policy;

// Each call returns what the queue has done about it.
class Script final : SlotQueue::Actions {
 public:
  Script(Policy policy, uint32_t slots) : queue_(*this, policy, slots) {}

  std::string enqueue(Id id, SlotQueue::Request request = {}) {
    queue_.enqueue(id, std::move(request));
    return said();
  }
  std::string launch(Id id) { return queue_.launch(id) ? said() : "refused"; }
  std::string request_preemption(Id id) {
    queue_.request_preemption(id);
    return said();
  }
  std::string remove(const std::vector<Id>& ids) {
    queue_.remove(ids);
    return said();
  }
  void run(Id id, SlotQueue::Request request = {}) {
    ASSERT_EQ(enqueue(id, std::move(request)), "ask " + std::to_string(id));
    ASSERT_EQ(launch(id), "");
  }

 private:
  void ask(Id id) override { say("ask", id); }
  void can_preempt(Id id, bool does) override { say(does ? "outranks" : "no-longer", id); }
  void evict(Id victim, Id) override { say("evict", victim); }
  void say(const std::string& what, Id id) {
    said_ += (said_.empty() ? "" : ", ") + what + " " + std::to_string(id);
  }
  std::string said() { return std::exchange(said_, ""); }

  SlotQueue queue_;
  std::string said_;
};

TEST(SlotQueue, AsksOnlyWhenASlotIsFreeAndHoldsItForTheAnswer) {
  Script agent(Policy::kFifo, 1);
  EXPECT_EQ(agent.enqueue(1), "ask 1");
  EXPECT_EQ(agent.enqueue(2), "");
  EXPECT_EQ(agent.enqueue(3, {.priority = 9}), "");
  EXPECT_EQ(agent.launch(2), "refused");
  EXPECT_EQ(agent.remove({1}), "ask 2");
  EXPECT_EQ(agent.launch(2), "");
  EXPECT_EQ(agent.request_preemption(3), "");
  EXPECT_EQ(agent.remove({2}), "ask 3");
}

TEST(SlotQueue, ADeadJobsReservationsGoTogether) {
  Script agent(Policy::kFifo, 1);
  agent.run(1);
  agent.enqueue(2);
  agent.enqueue(3);
  EXPECT_EQ(agent.remove({1, 2}), "ask 3");
}

TEST(SlotQueue, AWideReservationIsPassedUnlessItIsFirm) {
  for (const Policy policy : {Policy::kFifo, Policy::kRoundRobin, Policy::kPriority}) {
    Script agent(policy, 2);
    agent.run(1);
    EXPECT_EQ(agent.enqueue(2, {.slots = 2, .is_firm = false}), "");
    EXPECT_EQ(agent.enqueue(3), "ask 3");
    EXPECT_EQ(agent.remove({1, 3}), "ask 2");
  }
}

TEST(SlotQueue, ANarrowWorkerIsSparedIfAWideOneMustGoAnyway) {
  Script agent(Policy::kPriority, 5);
  agent.run(1, {.slots = 4});
  agent.run(2);
  agent.enqueue(3, {.priority = 1, .slots = 2});
  EXPECT_EQ(agent.request_preemption(3), "evict 1");
}

TEST(SlotQueue, NobodyPassesAFirmOne) {
  Script agent(Policy::kFifo, 2);
  agent.run(1);
  EXPECT_EQ(agent.enqueue(2, {.slots = 2}), "");
  EXPECT_EQ(agent.enqueue(3), "");
  EXPECT_EQ(agent.remove({1}), "ask 2");
  EXPECT_EQ(agent.remove({2}), "ask 3");
}

TEST(SlotQueue, UsersTakeTurnsAndOnlyALaunchUsesOneUp) {
  Script agent(Policy::kRoundRobin, 1);
  agent.run(1, {"ann"});
  agent.enqueue(2, {"ann"});
  agent.enqueue(3, {"bob"});
  agent.enqueue(4, {"bob"});
  agent.enqueue(5, {"bob"});
  EXPECT_EQ(agent.remove({1}), "ask 3");
  EXPECT_EQ(agent.remove({3}), "ask 4");
  agent.launch(4);
  EXPECT_EQ(agent.remove({4}), "ask 2");
}

TEST(SlotQueue, SlotsThatComeFreeTogetherGoToSeveralUsers) {
  Script agent(Policy::kRoundRobin, 2);
  agent.run(1, {"cy", 0, 2});
  agent.enqueue(2, {"ann"});
  agent.enqueue(3, {"ann"});
  agent.enqueue(4, {"bob"});
  EXPECT_EQ(agent.remove({1}), "ask 2, ask 4");
}

TEST(SlotQueue, AUserWhoComesBackDoesNotJumpTheQueue) {
  Script agent(Policy::kRoundRobin, 1);
  agent.run(1, {"bob"});
  agent.remove({1});
  agent.run(2, {"ann"});
  agent.remove({2});
  agent.run(3, {"cy"});
  agent.enqueue(4, {"ann"});
  agent.enqueue(5, {"bob"});
  EXPECT_EQ(agent.remove({3}), "ask 5");
}

TEST(SlotQueue, EvictsTheLeastUrgentAndNewestButOnlyOnceTheJobInsists) {
  Script agent(Policy::kPriority, 3);
  agent.run(1, {.priority = 0});
  agent.run(2, {.priority = 0});
  agent.run(3, {.priority = 1});
  EXPECT_EQ(agent.enqueue(4, {.priority = 0}), "");
  EXPECT_EQ(agent.request_preemption(4), "");
  EXPECT_EQ(agent.enqueue(5, {.priority = 2}), "outranks 5");
  EXPECT_EQ(agent.request_preemption(5), "evict 2");
  EXPECT_EQ(agent.request_preemption(5), "");
  EXPECT_EQ(agent.remove({2}), "ask 5");
}

TEST(SlotQueue, EvictsNobodyUnlessThatMakesRoomEnough) {
  Script agent(Policy::kPriority, 2);
  agent.run(1, {.priority = 0});
  agent.run(2, {.priority = 5});
  EXPECT_EQ(agent.enqueue(3, {.priority = 5, .slots = 2}), "");
  EXPECT_EQ(agent.request_preemption(3), "");
  EXPECT_EQ(agent.remove({2}), "outranks 3");
  EXPECT_EQ(agent.request_preemption(3), "evict 1");
}

TEST(SlotQueue, AMoreUrgentOneTakesOverTheSlotThatIsComingFree) {
  Script agent(Policy::kPriority, 1);
  agent.run(1);
  agent.enqueue(2, {.priority = 1});
  EXPECT_EQ(agent.request_preemption(2), "evict 1");
  EXPECT_EQ(agent.enqueue(3, {.priority = 2}), "outranks 3, no-longer 2");
  EXPECT_EQ(agent.request_preemption(3), "");
  EXPECT_EQ(agent.remove({1}), "ask 3");
}

}  // namespace
}  // namespace bsp::coord
