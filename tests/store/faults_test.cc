// The ZooKeeper back end on the simulator's model, where a write whose reply is lost may land
// before the loss, long after it, or never.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "coordinator/control/run_admin.h"
#include "coordinator/store/rules.h"
#include "tests/sim/zookeeper_model.h"
#include "tests/store/history.h"
#include "tests/store/real_store.h"

namespace bsp::test {
namespace {

using coord::store::ZooKeeperStore;
using Request = proto::StoreRequest;
using testing::HasSubstr;

constexpr char kRoot[] = "/run";

Request request(Request::Kind kind, const std::string& key, const std::string& value = "") {
  Request made;
  made.set_kind(kind);
  made.add_keys(key);
  if (!value.empty()) made.add_values(value);
  made.set_amount(1);
  return made;
}

struct Simulation {
  explicit Simulation(uint64_t seed) : world(seed, false) {
    for (int i = 0; i < 3; ++i) {
      zk_clients.push_back(server.connect(loop, "ours"));
      clients.push_back(std::make_unique<ZooKeeperStore>(
          coord::Znodes(*loop, *zk_clients.back(), kRoot), std::to_string(i)));
    }
    bool is_made = false;
    zk_clients[0]->write(creation_of_store(kRoot), [&](const coord::Reply&) { is_made = true; });
    while (!is_made) turn();
  }
  ~Simulation() { loop->abandon(); }

  void turn() {
    BSP_CHECK(world.step());
    if (!world.chance(upset)) return;
    sim::ZooKeeperModel::Client& zk = *zk_clients[world.below(zk_clients.size())];
    world.chance(0.2) ? zk.expire() : zk.disconnect();
  }

  ZooKeeperStore::Answers call(size_t client, std::vector<Request> requests) {
    std::optional<ZooKeeperStore::Answers> answers;
    clients[client]->submit(std::move(requests), [&](auto given) { answers = std::move(given); });
    while (!answers) turn();
    return *answers;
  }

  sim::World world;
  sim::ZooKeeperModel server{world};
  std::shared_ptr<sim::SimLoop> loop =
      std::make_shared<sim::SimLoop>(world, std::make_shared<sim::Life>());
  std::vector<std::shared_ptr<sim::ZooKeeperModel::Client>> zk_clients;
  Clients clients;
  double upset = 0;
};

TEST(StoreFaults, HistoriesAreLinearisable) {
  const char* wanted = std::getenv("BSP_STORE_SEEDS");
  for (uint64_t seed = 0; seed < (wanted != nullptr ? std::stoull(wanted) : 1000); ++seed) {
    Simulation simulation(seed);
    simulation.server.write_loss = 0.1 * static_cast<double>(seed % 3);
    simulation.upset = 0.005 * static_cast<double>(seed % 4);
    const History history = race(simulation.clients, seed, [&] { simulation.turn(); });
    ASSERT_TRUE(is_linearisable(history)) << "seed " << seed << "\n" << to_text(history);
  }
}

TEST(StoreFaults, TheCheckFindsADoubledAddAndAStaleRead) {
  const auto operation = [](Request::Kind kind, int64_t number, uint64_t began, uint64_t ended) {
    Operation made{request(kind, "k"), {}, began, ended};
    made.answer.set_number(number);
    return made;
  };
  const Operation add = operation(Request::ADD, 1, 0, 2);
  EXPECT_TRUE(is_linearisable({add, operation(Request::ADD, 2, 3, 4)}));
  EXPECT_FALSE(is_linearisable({add, operation(Request::ADD, 3, 3, 4)}));
  EXPECT_TRUE(is_linearisable({add, operation(Request::CHECK, 0, 1, 4)}));
  EXPECT_FALSE(is_linearisable({add, operation(Request::CHECK, 0, 3, 4)}));
}

// Its values are large, so that many transactions are on their way when the connection is lost.
TEST(StoreFaults, ALongPipelineAppliesEachChangeOnceAndInOrder) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Simulation simulation(seed);
    simulation.server.write_loss = 0.1;
    std::vector<Request> requests;
    std::string expected;
    for (int i = 0; i < 20; ++i) {
      requests.push_back(request(Request::SET, "ballast", std::string(50000, 'x')));
      requests.push_back(request(Request::APPEND, "log", std::to_string(i) + ","));
      requests.push_back(request(Request::ADD, "count"));
      expected += std::to_string(i) + ",";
    }
    EXPECT_EQ(simulation.call(0, requests).back().number(), 20) << "seed " << seed;
    // Whatever was lost has had its time to land.
    while (simulation.world.step()) continue;
    EXPECT_EQ(simulation.call(1, {request(Request::GET, "log")})[0].values(0), expected);
  }
}

TEST(StoreFaults, TheGaugeCountsEachChangeOfSizeOnce) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Simulation simulation(seed);
    simulation.server.write_loss = 0.1;
    for (int i = 0; i < 200; ++i) {
      sim::World& world = simulation.world;
      const std::string key = std::to_string(world.below(8));
      const std::string value(1 + world.below(65000), 'x');
      simulation.call(world.below(3), {world.chance(0.2) ? request(Request::DELETE, key)
                                                         : request(Request::SET, key, value)});
    }
    const auto node = [&](const std::string& name) {
      return *simulation.server.find(kRoot + ("/" + name));
    };
    double held = 0;
    for (const std::string& child : simulation.server.children(kRoot + std::string("/store")))
      held += coord::store::footprint(1, node("store/" + child).data.size());
    // Each of the three writers may be up to a notch off.
    EXPECT_NEAR(node("store-grown").version - node("store-shrunk").version, held / 65536, 3);
  }
}

TEST(StoreFaults, ACallEndsWhileZooKeeperIsOutOfReachAndLaterOnesSucceed) {
  Simulation simulation(1);
  simulation.world.cut(0, sim::ZooKeeperModel::kHost, 100s);
  EXPECT_THAT(simulation.call(0, {request(Request::ADD, "k")})[0].error(),
              HasSubstr("has not answered for 30 s; the change may yet be made"));
  EXPECT_THAT(simulation.call(0, {request(Request::GET, "k")})[0].error(),
              HasSubstr("not answered"));
  while (simulation.world.now() < 101s && simulation.world.step()) continue;
  EXPECT_EQ(simulation.call(0, {request(Request::ADD, "j")})[0].number(), 1);
}

TEST(StoreFaults, TheEndOfTheJobWakesWaitersAndStopsWriters) {
  Simulation simulation(1);
  std::vector<Request> requests;
  requests.reserve(300);
  for (int i = 0; i < 300; ++i) requests.push_back(request(Request::ADD, std::to_string(i)));
  simulation.call(1, requests);
  coord::Znodes run(*simulation.loop, *simulation.zk_clients[2], kRoot);
  std::optional<coord::Fiber> ending;
  simulation.world.after(1s,
                         [&] { ending.emplace(coord::remove_store(run), std::rethrow_exception); });

  Request wait = request(Request::WAIT, "never");
  wait.set_timeout_us(Duration(1h).count());
  EXPECT_THAT(simulation.call(0, {wait})[0].error(), HasSubstr("has ended"));
  EXPECT_LT(simulation.world.now(), 10s);
  for (const size_t client : {0, 1})
    EXPECT_THAT(simulation.call(client, {requests[0]})[0].error(), HasSubstr("has ended"));
  while (simulation.world.step()) continue;
  EXPECT_TRUE(simulation.server.children(kRoot).empty());
}

}  // namespace
}  // namespace bsp::test
