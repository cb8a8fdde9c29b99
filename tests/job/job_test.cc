// Runs real jobs through the Job library, as a client other than the command line does.
#include "deploy/job/job.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <csignal>
#include <mutex>

#include "deploy/backends/local/backend.h"
#include "io/base/temporary_folder.h"
#include "io/storage/storage.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint64_t kEndless = 1'000'000;

// Records what one job tells its client.
class Client {
 public:
  Client() {
    plugin.set_flag("bytes", "64");
    plugin.set_flag("compute-ms", "5");
  }

  JobCallbacks callbacks() {
    return {.event = [this](const coord::Event& event, std::string_view) { add(event); },
            .notice = [this](const std::string& text) { notices.push_back(text); }};
  }

  [[nodiscard]] bool await_commit() {
    return await([this] { return commits_ > 0; });
  }

  [[nodiscard]] bool await_workers(int count) {
    return await([&] { return workers_ >= count; });
  }

  runtime::Plugin plugin = runtime::Plugin::load(BSP_BUILD_DIR "/lib/bsp/liballreduce.so");
  std::vector<std::string> notices;  // To be read once the job has ended.

 private:
  void add(const coord::Event& event) {
    const std::lock_guard lock(mutex_);
    commits_ += event.is<event::Committed>() ? 1 : 0;
    workers_ += event.is<event::Joined>() ? 1 : 0;
    changed_.notify_all();
  }

  bool await(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, 120s, condition);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int commits_ = 0;
  int workers_ = 0;
};

bool has_handler(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

class JobTest : public testing::Test {
 protected:
  JobTest() {
    std::signal(SIGPIPE, SIG_IGN);
    setenv("XDG_STATE_HOME", path("state").c_str(), /*replace=*/1);
  }

  std::string path(const std::string& name) const { return folder_.path() + "/" + name; }

  Job submit(Client& client, const std::string& name, uint64_t steps) const {
    JobRequest request{.program = {BSP_BUILD_DIR "/bin/bsp-run"},
                       .app = "allreduce",
                       .output = path(name),
                       .workers = 1,
                       .masters = 1,
                       .process = {.job = name, .threads = 1}};
    request.parameters.set_partitions(2);
    request.parameters.set_step_limit(steps);
    request.settings.set_commit_each(true);
    return Job::submit(local_, std::move(request), client.plugin, client.callbacks());
  }

  Job find(const std::string& name) const {
    return Job::find(local_, {}, name, [](const std::string& text) { ADD_FAILURE() << text; });
  }

  bool exists(const std::string& name) const {
    return io::local_storage().stat(path(name)).has_value();
  }

 private:
  const io::TemporaryFolder folder_{testing::TempDir()};
  const LocalBackend local_;
};

TEST_F(JobTest, TwoRunAtOnceWithNoSignalHandlerAndNoOutput) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  Client first;
  Client second;
  const Job endless = submit(first, "endless", kEndless);
  const Job brief = submit(second, "brief", 3);
  const Outcome outcome = brief.wait();
  const bool has_committed = first.await_commit();
  const std::string state = endless.status().view.state;
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  EXPECT_EQ(outcome.status, Status::kDone) << outcome.message;
  EXPECT_TRUE(exists("brief/_SUCCESS"));
  EXPECT_EQ(brief.status().view.committed_step, 3);
  EXPECT_EQ(brief.cancel(), "done");
  EXPECT_TRUE(has_committed);
  EXPECT_EQ(state, "running");
  EXPECT_FALSE(has_handler(SIGINT));
  EXPECT_FALSE(has_handler(SIGTERM));
}

TEST_F(JobTest, IsScaledSavedAndCancelled) {
  Client client;
  const Job job = submit(client, "job", kEndless);
  job.scale(2);
  ASSERT_TRUE(client.await_workers(2));
  ASSERT_TRUE(client.await_commit());
  EXPECT_GT(job.checkpoint(path("saved")), 0);
  EXPECT_FALSE(io::local_storage().list(path("saved")).empty());

  EXPECT_EQ(find("job").cancel(), std::nullopt);
  EXPECT_EQ(job.wait().status, Status::kCancelled);
  EXPECT_EQ(job.status().view.state, "cancelled");
  EXPECT_FALSE(exists("job/_SUCCESS"));
}

TEST_F(JobTest, ResumesAfterAStop) {
  constexpr uint64_t kSteps = 200;
  Client first;
  Job stopped = submit(first, "job", kSteps);
  ASSERT_TRUE(first.await_commit());
  stopped.stop({Status::kInterrupted, "enough"});
  EXPECT_EQ(stopped.wait().status, Status::kInterrupted);
  EXPECT_THAT(stopped.wait().message, HasSubstr("enough"));

  Client second;
  const Job resumed = submit(second, "job", kSteps);
  EXPECT_EQ(resumed.wait().status, Status::kDone);
  EXPECT_THAT(second.notices, Contains("resuming job job"));
  const watch::JobView view = resumed.status().view;
  EXPECT_GT(view.resumed_step.value_or(0), 0);
  EXPECT_EQ(view.committed_step, kSteps);
}

TEST_F(JobTest, AttachesToTheSameRequestAndRefusesAnother) {
  Client owner;
  const Job job = submit(owner, "job", kEndless);
  ASSERT_TRUE(owner.await_commit());

  Client observer;
  Job attached = submit(observer, "job", kEndless);
  ASSERT_TRUE(observer.await_commit());
  attached.stop({Status::kInterrupted, "enough"});
  EXPECT_EQ(attached.wait().message, "enough; the job goes on");

  Client rival;
  const Job refused = submit(rival, "job", 3);
  EXPECT_THAT([&] { refused.wait(); }, ThrowsMessage<Error>(HasSubstr("job job is running")));
  EXPECT_THROW(refused.cancel(), Error);
  EXPECT_EQ(job.status().view.state, "running");
}

TEST_F(JobTest, DestroyingAJobStopsItEvenBeforeItHasStarted) {
  Client client;
  submit(client, "job", kEndless);
  EXPECT_EQ(find("job").status().view.state, "interrupted");
  EXPECT_THAT([&] { find("other").status(); }, ThrowsMessage<Error>(HasSubstr("no job other")));
}

}  // namespace
}  // namespace bsp::deploy
