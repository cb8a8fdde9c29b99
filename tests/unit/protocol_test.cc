#include <fmt/core.h>
#include <gtest/gtest.h>

#include <list>
#include <set>

#include "bsp/random.h"
#include "coordinator/protocol/combine_tree.h"
#include "coordinator/protocol/leader/partition_failures.h"
#include "coordinator/protocol/leader/placement.h"
#include "coordinator/protocol/leader/straggler_detector.h"

namespace bsp::coord {
namespace {

TEST(PartitionSet, AgreesWithAPlainSet) {
  Random random(1, 0, 0);
  PartitionSet set;
  std::set<uint32_t> plain;
  for (int turn = 0; turn < 5000; ++turn) {
    const auto begin = static_cast<uint32_t>(random.below(60));
    const Range range{begin, begin + 1 + static_cast<uint32_t>(random.below(8))};
    const auto inside = std::distance(plain.lower_bound(range.begin), plain.lower_bound(range.end));
    ASSERT_EQ(set.intersects(range), inside > 0);
    ASSERT_EQ(set.contains(range), inside == range.size());
    const bool adds = random.below(2) == 0;
    adds ? set.add(range) : set.remove(range);
    for (uint32_t p = range.begin; p < range.end; ++p)
      adds ? void(plain.insert(p)) : void(plain.erase(p));
    std::set<uint32_t> listed;
    set.for_each([&](uint32_t partition) { listed.insert(partition); });
    ASSERT_EQ(listed, plain);
  }
}

std::string spell(Range node) {
  if (node.size() == 1) return std::to_string(node.begin);
  return fmt::format("({} {})", spell({node.begin, tree_middle(node)}),
                     spell({tree_middle(node), node.end}));
}

TEST(CombineTree, HasOneShape) { EXPECT_EQ(spell({0, 7}), "(((0 1) (2 3)) ((4 5) 6))"); }

TEST(CombineTree, KeepsItsShapeForAnyNodesInAnyOrder) {
  Random random(2, 0, 0);
  for (uint32_t partitions = 1; partitions < 70; ++partitions) {
    std::vector<Range> nodes;
    for (uint32_t next = 0; next < partitions; next = nodes.back().end) {
      nodes.push_back(first_tree_node(
          {next, next + 1 + static_cast<uint32_t>(random.below(partitions - next))}, partitions));
      ASSERT_TRUE(is_tree_node(nodes.back(), partitions));
    }
    for (size_t i = 1; i < nodes.size(); ++i) std::swap(nodes[i], nodes[random.below(i + 1)]);
    CombineTree<std::string> tree(partitions);
    for (const Range node : nodes) {
      tree.add(node, spell(node), [](std::string& left, const std::string& right) {
        left = fmt::format("({} {})", left, right);
      });
    }
    std::vector<std::string> roots;
    tree.drain([&](Range, std::string value) { roots.push_back(std::move(value)); });
    EXPECT_EQ(roots, std::vector{spell({0, partitions})});
  }
}

TEST(SliceReducer, HasTheShapeOfTheTree) {
  SliceReducer reducer;
  const auto reduce = [](std::string& into, std::string_view next) {
    into = fmt::format("({} {})", into, next);
  };
  Random random(2, 0, 0);
  for (uint32_t partitions = 1; partitions < 70; ++partitions) {
    std::list<std::string> spelt;
    std::vector<SliceReducer::Part> parts;
    for (uint32_t begin = 0; begin < partitions; begin = parts.back().node.end) {
      const auto end =
          static_cast<uint32_t>(begin + 1 + random.below(std::min(4U, partitions - begin)));
      const Range node = first_tree_node({begin, end}, partitions);
      parts.push_back({node, spelt.emplace_back(spell(node))});
    }
    EXPECT_EQ(reducer.total(parts, reduce), spell({0, partitions}));
  }
}

TEST(CombineTree, KnowsWhatIsNoNode) {
  EXPECT_FALSE(is_tree_node({1, 3}, 8));
  EXPECT_FALSE(is_tree_node({4, 7}, 8));
  EXPECT_TRUE(is_tree_node({4, 7}, 7));
}

constexpr WorkerId kW1(1), kW2(2), kW3(3), kW4(4);

class PlacementTest : public testing::Test {
 protected:
  void settle(std::initializer_list<WorkerId> workers) {
    placement_.refresh();
    for (const WorkerId id : workers) placement_.set_loaded(id, placement_.at(id).lease);
    placement_.refresh();
  }
  std::string share(WorkerId id) const { return placement_.at(id).share.to_string(); }
  std::string lease(WorkerId id) const { return placement_.at(id).lease.to_string(); }

  Placement placement_{12, /*replicas=*/1};
};

TEST_F(PlacementTest, FollowsThreadsAndClaims) {
  placement_.add(kW1, 2, PartitionSet({4, 12}), {});
  placement_.add(kW2, 1, PartitionSet({0, 4}), {});
  placement_.refresh();
  EXPECT_EQ(share(kW1), "4-11");
  EXPECT_EQ(share(kW2), "0-3");
}

TEST_F(PlacementTest, MovesAPartitionOnlyOnceItIsLoaded) {
  placement_.add(kW1, 1, {}, {});
  settle({kW1});
  placement_.add(kW2, 1, {}, {});
  placement_.refresh();
  EXPECT_EQ(share(kW1), "0-11");
  EXPECT_EQ(lease(kW2), "6-11");
  settle({kW2});
  EXPECT_EQ(lease(kW1), "0-5");
  EXPECT_EQ(share(kW2), "6-11");
}

TEST_F(PlacementTest, MovesOnlyWhatALostWorkerHad) {
  for (const WorkerId id : {kW1, kW2, kW3}) placement_.add(id, 1, {}, {});
  settle({kW1, kW2, kW3});
  placement_.remove(kW2);
  placement_.refresh();
  EXPECT_EQ(share(kW1), "0-5");
  EXPECT_EQ(share(kW3), "6-11");
}

TEST_F(PlacementTest, ReplicasTakeOverWithoutLoading) {
  placement_ = Placement(12, /*replicas=*/2);
  for (const WorkerId id : {kW1, kW2, kW3, kW4}) placement_.add(id, 1, {}, {});
  settle({kW1, kW2, kW3, kW4});
  placement_.remove(kW2);
  placement_.refresh();
  uint32_t shared = 0;
  for (const WorkerId id : {kW1, kW3, kW4}) {
    EXPECT_TRUE(placement_.at(id).loaded.contains(placement_.at(id).share));
    shared += placement_.at(id).share.count();
  }
  EXPECT_EQ(shared, 12);
}

class StragglersTest : public testing::Test {
 protected:
  // Worker 1 takes 10 ms. Returns how long worker 2 is given.
  Duration open_round() {
    now_ += 1s;
    stragglers_.open_round();
    for (const WorkerId id : {kW1, kW2})
      stragglers_.started(id, now_, /*waves=*/1, /*backup_cost=*/100ms);
    stragglers_.finished(kW1, now_ + 10ms);
    return stragglers_.late_at(kW2).value() - now_;
  }

  StragglerDetector stragglers_;
  Time now_{};
};

TEST_F(StragglersTest, BacksUpOnceLatenessHasCostAsMuchAsLoading) {
  EXPECT_EQ(open_round(), 145ms);
  stragglers_.finished(kW2, now_ + 100ms);
  EXPECT_EQ(open_round(), 65ms);
}

TEST_F(StragglersTest, WaitsLongerForAWorkerThatBeatsItsBackups) {
  open_round();
  stragglers_.backed_up(kW2);
  stragglers_.finished(kW2, now_ + 200ms);
  EXPECT_EQ(open_round(), 290ms);
}

TEST_F(StragglersTest, BenchesAfterTwoDefeatsAndTriesAgainLater) {
  open_round();
  EXPECT_FALSE(stragglers_.beaten(kW2, now_ + 200ms, Step(1)));
  open_round();
  EXPECT_TRUE(stragglers_.beaten(kW2, now_ + 200ms, Step(2)));
  EXPECT_TRUE(stragglers_.take_due_for_retry(now_ + 1h, Step(3)).empty());
  EXPECT_EQ(stragglers_.take_due_for_retry(now_ + 1h, Step(100)), std::vector<WorkerId>{kW2});
}

TEST(PartitionFailures, ProgressClearsDeathsAndTheFirstCauseIsKept) {
  PartitionFailures failures;
  const PartitionSet asked({0, 4});
  EXPECT_FALSE(failures.died(asked, false, {.cause = "first"}));
  EXPECT_FALSE(failures.first_suspect(asked));
  for (int death = 0; death < 20; ++death) {
    EXPECT_FALSE(failures.died(PartitionSet({2, 3}), true, {}));
    failures.forgive_deaths();
  }
  EXPECT_TRUE(failures.first_suspect(asked));
  EXPECT_FALSE(failures.died(PartitionSet({2, 3}), true, {}));
  EXPECT_FALSE(failures.died(PartitionSet({2, 3}), true, {}));
  EXPECT_EQ(failures.died(PartitionSet({2, 3}), true, {}).value().cause, "first");
}

TEST(PartitionFailures, AKillDoesNotCountAsACrash) {
  PartitionFailures failures;
  const PartitionSet asked({2, 3});
  for (int death = 0; death < 2; ++death) {
    EXPECT_FALSE(failures.died(asked, true, {.cause = "kill"}));
    EXPECT_FALSE(failures.died(asked, true, {.cause = "crash", .crashed_in = "trial"}));
  }
  PartitionFailures other = failures;
  EXPECT_EQ(other.died(asked, true, {}).value().crashed_in, "");
  EXPECT_EQ(failures.died(asked, true, {.crashed_in = "trial"}).value().cause, "crash");
}

}  // namespace
}  // namespace bsp::coord
