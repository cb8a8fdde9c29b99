#include "deploy/job/supervisor.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

namespace bsp::deploy {
namespace {

using Calls = std::vector<std::string>;

constexpr Duration kPeerTimeout = 1s;

// A loop whose time moves only when the test says so.
class ManualLoop final : public io::Loop {
 public:
  Time now() override { return now_; }
  void post(io::Callback callback) override {
    due_.emplace(now_, Due{nullptr, std::move(callback)});
  }
  std::unique_ptr<io::Timer> timer(io::Callback callback) override {
    return std::make_unique<ManualTimer>(*this, std::move(callback));
  }

  void advance(Duration span) {
    const Time end = now_ + span;
    while (!due_.empty() && due_.begin()->first <= end) {
      const auto next = due_.extract(due_.begin());
      now_ = next.key();
      next.mapped().callback();
    }
    now_ = end;
  }

 private:
  struct Due {
    const io::Timer* timer;
    io::Callback callback;
  };

  struct ManualTimer final : io::Timer {
    ManualTimer(ManualLoop& owner, io::Callback given) : loop(owner), callback(std::move(given)) {}
    ~ManualTimer() override { cancel(); }
    void start(Duration delay) override {
      cancel();
      loop.due_.emplace(loop.now_ + delay, Due{this, callback});
    }
    void cancel() {
      std::erase_if(loop.due_, [this](const auto& each) { return each.second.timer == this; });
    }

    ManualLoop& loop;
    io::Callback callback;
  };

  Time now_{};
  std::multimap<Time, Due> due_;
};

// Replicas are numbered from 1, and the first process has the pid 101.
class SupervisorTest : public testing::Test, public ProcessControl {
 protected:
  void start(InstanceId id, Role, uint32_t, bool is_replacement) override {
    calls_.push_back(fmt::format("{} {}", is_replacement ? "replace" : "start", id));
    if (starts_at_once_) supervisor_.on_started(id, ++last_pid_, host_);
  }
  void stop(InstanceId id) override { calls_.push_back(fmt::format("stop {}", id)); }
  void kill(InstanceId id) override { calls_.push_back(fmt::format("kill {}", id)); }
  bool avoid_machine(const Outcome&) override { return has_other_machines_; }

  // What the back end has been asked to do, once that much time has passed.
  Calls calls(Duration after = {}) {
    loop_.advance(after);
    return std::exchange(calls_, {});
  }

  void exit_with(InstanceId id, Status status, const std::string& cause) {
    supervisor_.on_event(id, event::Exiting{cause, status});
    supervisor_.on_exit(id, W_EXITCODE(1, 0));
    loop_.advance(1s);
  }

  void crash(InstanceId id, int times = 1) {
    for (int i = 0; i < times; ++i) {
      supervisor_.on_exit(id, SIGSEGV);
      loop_.advance(1s);
    }
  }

  void elect(InstanceId id) { supervisor_.on_event(id, event::Leader()); }
  InstanceId adopt(Role role) { return supervisor_.adopt(role, ++last_pid_, "node"); }

  void log(const coord::Event& event) {
    if (const auto* lost = event.as<event::Lost>()) losses_.push_back(lost->cause);
  }

  coord::Task<> await_end() { outcome_ = co_await supervisor_.await_end(); }

  bool starts_at_once_ = true;
  bool has_other_machines_ = false;
  bool can_commit_ = true;
  std::string host_;
  pid_t last_pid_ = 100;
  Calls calls_;
  std::vector<std::string> losses_;
  std::optional<Outcome> outcome_;
  ManualLoop loop_;
  Supervisor supervisor_{loop_,
                         *this,
                         kPeerTimeout,
                         {.log = [this](const coord::Event& event) { log(event); },
                          .can_commit = [this] { return can_commit_; },
                          .zookeeper_advice = [] { return "see its log"; }}};
  coord::Fiber ending_{await_end(), [](const std::exception_ptr&) { ADD_FAILURE(); }};
};

TEST_F(SupervisorTest, ReplacesAtOnceThenEverLaterAndFailsAtTheEighthCrash) {
  supervisor_.resize(Role::kWorker, 1);
  crash(1, 3);
  EXPECT_EQ(calls(), (Calls{"start 1", "replace 1", "replace 1", "replace 1"}));
  for (const Duration delay : {100ms, 200ms, 300ms, 400ms}) {
    supervisor_.on_exit(1, SIGSEGV);
    EXPECT_EQ(calls(delay - 1ms), Calls());
    EXPECT_EQ(calls(1ms), Calls{"replace 1"});
  }
  crash(1);
  EXPECT_EQ(calls(), Calls());
  EXPECT_EQ(outcome_.value().status, Status::kFailed);
  EXPECT_EQ(outcome_->message,
            "a worker keeps dying with no progress in between; the first cause: worker 101 was "
            "killed by SIGSEGV");
}

TEST_F(SupervisorTest, OnlyNewProgressCancelsLosses) {
  const event::Committed committed{.step = 5};
  supervisor_.resize(Role::kWorker, 1);
  crash(1, 7);
  EXPECT_TRUE(supervisor_.note_progress(committed));
  crash(1, 7);
  EXPECT_FALSE(supervisor_.note_progress(committed));
  EXPECT_FALSE(outcome_);
  crash(1);
  EXPECT_TRUE(outcome_);
}

TEST_F(SupervisorTest, ManyProcessesMayDieTogether) {
  supervisor_.resize(Role::kWorker, 20);
  supervisor_.resize(Role::kMaster, 20);
  for (InstanceId id = 1; id <= 40; ++id) crash(id);
  EXPECT_FALSE(outcome_);
  EXPECT_EQ(supervisor_.pids(Role::kWorker).size(), 20U);
}

TEST_F(SupervisorTest, CrashesOfLeadersAddUp) {
  supervisor_.resize(Role::kMaster, 2);
  for (int crashes = 0; crashes < 8; ++crashes) {
    ASSERT_FALSE(outcome_);
    elect(1 + crashes % 2);
    crash(1 + crashes % 2);
  }
  EXPECT_EQ(outcome_.value().status, Status::kFailed);
}

TEST_F(SupervisorTest, AProcessThatGivesUpTwiceMakesTheJobUnavailable) {
  supervisor_.resize(Role::kWorker, 1);
  exit_with(1, Status::kUnavailable, "the disk hangs");
  EXPECT_FALSE(outcome_);
  exit_with(1, Status::kUnavailable, "the disk hangs");
  EXPECT_EQ(outcome_.value().status, Status::kUnavailable);
  EXPECT_TRUE(outcome_->message.ends_with("worker 101 ended: the disk hangs"));
}

TEST_F(SupervisorTest, AdoptedProcessesThatGiveUpHaveTheSameStatus) {
  exit_with(adopt(Role::kWorker), Status::kUnavailable, "the disk hangs");
  EXPECT_FALSE(outcome_);
  exit_with(adopt(Role::kWorker), Status::kUnavailable, "the disk hangs");
  EXPECT_EQ(outcome_.value().status, Status::kUnavailable);
  EXPECT_TRUE(outcome_->message.ends_with("worker 101 on node ended: the disk hangs"));
}

TEST_F(SupervisorTest, AdoptedProcessesHaveTheSameEightCrashesAndAreNeverStarted) {
  for (int crashes = 0; crashes < 8; ++crashes) {
    ASSERT_FALSE(outcome_);
    crash(adopt(Role::kMaster));
  }
  EXPECT_EQ(outcome_.value().status, Status::kFailed);
  EXPECT_EQ(calls(), Calls());
}

TEST_F(SupervisorTest, AZooKeeperThatKeepsDyingMakesTheJobUnavailable) {
  supervisor_.resize(Role::kZooKeeper, 1);
  crash(1, 8);
  EXPECT_EQ(outcome_.value().status, Status::kUnavailable);
  EXPECT_TRUE(outcome_->message.ends_with("; see its log"));
}

TEST_F(SupervisorTest, BadInputEndsTheJobUnlessAnotherMachineCanBeTried) {
  host_ = "node";
  has_other_machines_ = true;
  supervisor_.resize(Role::kWorker, 1);
  exit_with(1, Status::kBadInput, "it does not see /out");
  EXPECT_EQ(calls(), (Calls{"start 1", "replace 1"}));
  has_other_machines_ = false;
  exit_with(1, Status::kBadInput, "it does not see /out");
  EXPECT_EQ(outcome_.value().status, Status::kBadInput);
}

TEST_F(SupervisorTest, ToBeAskedToLeaveIsNoFaultAndForASpareWorkerNoLoss) {
  supervisor_.expect_workers(1);
  const InstanceId needed = adopt(Role::kWorker);
  exit_with(adopt(Role::kWorker), Status::kUnavailable, "");
  EXPECT_TRUE(losses_.empty());
  exit_with(needed, Status::kUnavailable, "");
  EXPECT_EQ(losses_, Calls{"was asked to leave"});
  for (int i = 0; i < 10; ++i) exit_with(adopt(Role::kWorker), Status::kUnavailable, "");
  EXPECT_FALSE(outcome_);
}

TEST_F(SupervisorTest, ShrinkingDropsWorkersThatHaveNotStartedFirst) {
  starts_at_once_ = false;
  supervisor_.resize(Role::kWorker, 3);
  supervisor_.on_started(2, 102, "node");
  supervisor_.on_started(3, 103, "node");
  calls();
  supervisor_.resize(Role::kWorker, 1);
  supervisor_.on_exit(3, W_EXITCODE(1, 0));
  EXPECT_EQ(calls(), (Calls{"stop 3", "stop 1"}));
  EXPECT_TRUE(losses_.empty());
}

TEST_F(SupervisorTest, AnEvictedWorkerIsReplacedBeforeItExits) {
  supervisor_.resize(Role::kWorker, 1);
  supervisor_.on_evicted(1);
  EXPECT_EQ(calls(), (Calls{"start 1", "replace 2"}));
  crash(1);
  EXPECT_EQ(calls(), Calls());
  EXPECT_TRUE(losses_.empty());
}

TEST_F(SupervisorTest, AFrozenProcessHasTimeToRecoverUnlessItIsTheLast) {
  const Duration noticed = kPeerTimeout + runtime::kLauncherHeartbeatInterval + 10ms;
  supervisor_.resize(Role::kWorker, 2);
  calls();
  supervisor_.on_heartbeat(1);
  EXPECT_EQ(calls(noticed), Calls());
  supervisor_.on_heartbeat(2);
  EXPECT_EQ(calls(noticed), Calls{"kill 2"});
  supervisor_.on_exit(2, SIGKILL);
  EXPECT_EQ(losses_, Calls{"ended: was frozen"});
  EXPECT_EQ(calls(30s - noticed), (Calls{"replace 2", "kill 1"}));
}

TEST_F(SupervisorTest, TheDeadlineStopsTheLeaderLastAndWaitsWhileItSaves) {
  const InstanceId leader = adopt(Role::kMaster);
  const InstanceId standby = adopt(Role::kMaster);
  elect(leader);
  supervisor_.stop_after(5s);
  EXPECT_EQ(calls(5s), (Calls{"kill 2", "stop 1"}));
  crash(standby);
  loop_.advance(15s);
  supervisor_.on_event(leader, event::Saving());
  loop_.advance(15s);
  EXPECT_FALSE(outcome_);
  crash(leader);
  EXPECT_EQ(outcome_.value().status, Status::kUnavailable);
  EXPECT_TRUE(losses_.empty());
}

TEST_F(SupervisorTest, ASecondStopDoesNotWaitAndTheFirstOutcomeCounts) {
  elect(adopt(Role::kMaster));
  supervisor_.stop({Status::kInterrupted, "interrupted"});
  EXPECT_EQ(calls(), Calls{"stop 1"});
  EXPECT_FALSE(outcome_);
  supervisor_.stop({Status::kUnavailable, "stopped by SIGTERM"});
  loop_.advance({});
  EXPECT_EQ(outcome_.value().status, Status::kInterrupted);
}

TEST_F(SupervisorTest, AJobThatCannotCommitStopsAtOnce) {
  can_commit_ = false;
  elect(adopt(Role::kMaster));
  supervisor_.stop({Status::kInterrupted, "interrupted"});
  EXPECT_EQ(calls(), Calls());
  EXPECT_TRUE(outcome_);
}

}  // namespace
}  // namespace bsp::deploy
