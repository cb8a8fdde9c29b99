// What the coordinator assumes of ZooKeeper, held against the real server and against the model.
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "coordinator/zookeeper/native_client.h"
#include "deploy/backends/local/embedded_zookeeper.h"
#include "io/base/error.h"
#include "io/base/temporary_folder.h"
#include "io/base/thread_pool.h"
#include "io/storage/storage.h"
#include "tests/sim/zookeeper_model.h"

namespace bsp::coord {
namespace {

using Code = Reply::Code;

class Real {
 public:
  Real() { start(); }

  std::shared_ptr<ZooKeeperClient> connect(const std::string& password) {
    return std::make_shared<NativeZooKeeperClient>(
        loop_, pool_, NativeZooKeeperClient::Options{server_.address(), "bsp:" + password, 900ms});
  }
  void turn() { uv_run(loop_.uv(), UV_RUN_ONCE); }
  void break_connection(ZooKeeperClient&) { start(); }
  // Stops this process past the session's timeout. The C client then learns of it, but not the
  // loop.
  void outsleep_session() {
    const deploy::Child alarm(
        loop_, {"/bin/sh", {"sh", "-c", "kill -STOP $PPID; sleep 12; kill -CONT $PPID"}},
        {.exited = [](int) {}});
    std::this_thread::sleep_for(13s);
  }

 private:
  void start() {
    process_.emplace(loop_, server_.command(),
                     deploy::Child::Handlers{.exited = [](int) { FAIL(); }});
  }

  io::TemporaryFolder folder_;
  io::UvLoop loop_;
  io::ThreadPool pool_{loop_, 1};
  deploy::EmbeddedZooKeeper server_{folder_.path()};
  std::optional<deploy::Child> process_;
};

class Model {
 public:
  std::shared_ptr<ZooKeeperClient> connect(const std::string& password) {
    return server_.connect(loop_, password);
  }
  void turn() { BSP_CHECK(world_.step()); }
  void break_connection(ZooKeeperClient& zk) {
    static_cast<sim::ZooKeeperModel::Client&>(zk).disconnect();
  }

 private:
  sim::World world_{1, false};
  sim::ZooKeeperModel server_{world_};
  std::shared_ptr<sim::SimLoop> loop_ =
      std::make_shared<sim::SimLoop>(world_, std::make_shared<sim::Life>());
};

TEST(EmbeddedZooKeeper, IsAwaitedUntilItHasWrittenItsDatabase) {
  const io::TemporaryFolder folder;
  io::UvLoop loop;
  const deploy::EmbeddedZooKeeper server(folder.path());
  bool is_over = false;
  const auto await = [&]() -> Task<> {
    co_await server.await_database(loop, /*limit=*/1h);
    is_over = true;
  };
  const Fiber fiber(await(), [](const std::exception_ptr&) { FAIL(); });
  for (int turn = 0; turn < 10; ++turn) uv_run(loop.uv(), UV_RUN_NOWAIT);
  EXPECT_FALSE(is_over);

  const deploy::Child process(loop, server.command(), {.exited = [](int) { FAIL(); }});
  while (!is_over && !HasFailure()) uv_run(loop.uv(), UV_RUN_ONCE);
  const auto files = io::local_storage().list(folder.path() + "/data/version-2");
  ASSERT_FALSE(files.empty());
  EXPECT_TRUE(files.back().name.starts_with("snapshot."));
}

template <class BackendKind>
class ZooKeeperContract : public testing::Test {
 protected:
  static void SetUpTestSuite() { backend_ = std::make_unique<BackendKind>(); }
  static void TearDownTestSuite() { backend_.reset(); }

  void SetUp() override { ASSERT_TRUE(write({Op::create(root_)}).ok()); }

  template <class Begin>
  Reply await(Begin begin) {
    std::optional<Reply> reply;
    begin([&reply](Reply answer) { reply = std::move(answer); });
    while (!reply) backend_->turn();
    return *reply;
  }
  Reply write(const std::vector<Op>& ops) {
    return await([&](auto done) { zk_->write(ops, done); });
  }
  Reply get(const std::string& path, const io::Callback& changed = nullptr) {
    return await([&](auto done) { zk_->get(path, changed, done); });
  }
  Reply list(const std::string& path) {
    return await([&](auto done) { zk_->list(path, done); });
  }

  static inline std::unique_ptr<BackendKind> backend_;
  std::shared_ptr<ZooKeeperClient> zk_ = backend_->connect("ours");
  const std::string root_ =
      std::string("/") + testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string a_ = root_ + "/a";
  const std::string b_ = root_ + "/b";
};

using Backends = testing::Types<Real, Model>;
TYPED_TEST_SUITE(ZooKeeperContract, Backends);

TYPED_TEST(ZooKeeperContract, OnlyASetRaisesTheVersion) {
  const std::string bytes("\0\xff", 2);
  ASSERT_TRUE(this->write({Op::create(this->a_), Op::check(this->a_, 0)}).ok());
  EXPECT_EQ(this->get(this->a_).version, 0);
  ASSERT_TRUE(this->write({Op::set(this->a_, bytes, 0)}).ok());
  EXPECT_EQ(this->get(this->a_).version, 1);
  EXPECT_EQ(this->get(this->a_).data, bytes);
  EXPECT_EQ(this->write({Op::set(this->a_, "", 0)}).code, Code::kBadVersion);
  ASSERT_TRUE(this->write({Op::remove(this->a_), Op::create(this->a_)}).ok());
  EXPECT_EQ(this->get(this->a_).version, 0);
}

TYPED_TEST(ZooKeeperContract, AFailedWriteChangesNothingAndNamesItsCulprit) {
  const Reply reply =
      this->write({Op::create(this->a_), Op::check(this->root_, 7), Op::create(this->b_)});
  EXPECT_EQ(reply.code, Code::kBadVersion);
  EXPECT_EQ(reply.failed_op, 1);
  EXPECT_TRUE(this->list(this->root_).children.empty());
}

TYPED_TEST(ZooKeeperContract, RefusalsHaveTheirOwnCodes) {
  ASSERT_TRUE(this->write({Op::create(this->a_), Op::create(this->a_ + "/x")}).ok());
  EXPECT_EQ(this->write({Op::create(this->a_)}).code, Code::kNodeExists);
  EXPECT_EQ(this->write({Op::create(this->b_ + "/x")}).code, Code::kNoNode);
  EXPECT_EQ(this->write({Op::remove(this->a_)}).code, Code::kNotEmpty);
  EXPECT_EQ(this->write({Op::check(this->b_, 0)}).code, Code::kNoNode);
  EXPECT_EQ(this->get(this->b_).code, Code::kNoNode);
  EXPECT_EQ(this->list(this->b_).code, Code::kNoNode);
  EXPECT_EQ(this->list(this->root_).children, std::vector<std::string>{"a"});
}

TYPED_TEST(ZooKeeperContract, AWatchFiresOnceForEachKindOfChange) {
  int fired = 0;
  for (const Op& change : {Op::create(this->a_), Op::set(this->a_, "x"), Op::remove(this->a_)}) {
    const int before = fired;
    this->get(this->a_, [&fired] { ++fired; });
    ASSERT_TRUE(this->write({change}).ok());
    EXPECT_EQ(fired, before + 1);
  }
  ASSERT_TRUE(this->write({Op::create(this->a_)}).ok());
  EXPECT_EQ(fired, 3);
}

TYPED_TEST(ZooKeeperContract, AnotherSecretCanDoNothing) {
  ASSERT_TRUE(this->write({Op::create(this->a_)}).ok());
  this->zk_ = this->backend_->connect("theirs");
  EXPECT_EQ(this->get(this->a_).code, Code::kNoAuth);
  EXPECT_EQ(this->list(this->root_).code, Code::kNoAuth);
  for (const Op& op : {Op::set(this->a_, ""), Op::remove(this->a_), Op::create(this->b_)}) {
    EXPECT_EQ(this->write({op}).code, Code::kNoAuth);
  }
}

TYPED_TEST(ZooKeeperContract, AnEphemeralNodeGoesWithItsSession) {
  ASSERT_TRUE(this->write({Op::create(this->a_, "", Op::Kind::kCreateEphemeral)}).ok());
  auto owner = std::exchange(this->zk_, this->backend_->connect("ours"));
  bool changed = false;
  ASSERT_TRUE(this->get(this->a_, [&changed] { changed = true; }).ok());
  owner.reset();
  while (!changed) this->backend_->turn();
  EXPECT_EQ(this->get(this->a_).code, Code::kNoNode);
}

TYPED_TEST(ZooKeeperContract, ALostConnectionFiresWatchesAndLaterCallsWait) {
  bool changed = false;
  this->get(this->a_, [&changed] { changed = true; });
  this->backend_->break_connection(*this->zk_);
  while (!changed) this->backend_->turn();
  EXPECT_TRUE(this->get(this->root_).ok());
}

using RealZooKeeper = ZooKeeperContract<Real>;

TEST_F(RealZooKeeper, AWriteMayComeBeforeTheNewsThatItsSessionHasExpired) {
  backend_->outsleep_session();
  write({Op::check(root_, 0), Op::create(a_), Op::set(a_, "x")});
  // The requests of the old session end in order, and the next waits for the new one.
  get(root_);
  EXPECT_TRUE(write({Op::create(b_)}).ok());
}

}  // namespace
}  // namespace bsp::coord
