// The in-process driver: its threads, its cancelling, and its bytes against a real job's.
#include <fmt/format.h>

#include <future>
#include <latch>
#include <thread>

#include "bsp/bsp.h"
#include "io/base/error.h"
#include "io/base/temporary_folder.h"
#include "io/storage/storage.h"
#include "proto/input.pb.h"
#include "runtime/driver/in_process.h"
#include "runtime/plan/planning.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::ThrowsMessage;

// What compute() does in the running test.
std::function<void(Context&)> on_compute;

struct Probe {
  static constexpr Input kInput = Input::kNone;
  struct State {
    int64_t calls = 0;
  };
  struct Partial {
    Sum<int64_t> calls;
  };

  Partial compute(const Table&, const State&, Context& context) const {
    on_compute(context);
    Partial partial;
    partial.calls += 1;
    return partial;
  }
  Next update(State& state, const Partial& total, Context&) const {
    state.calls += total.calls;
    return Next::kContinue;
  }
  void finish(const State& state, Output& output) const { output.result["calls"] = state.calls; }
};

// A source that is no shared library.
struct ProbeSource final : runtime::AppSource {
  explicit ProbeSource(uint64_t version) : version(version) {}
  std::unique_ptr<detail::App> make_app() const override {
    return std::make_unique<detail::Adapter<Probe>>("probe", "");
  }
  std::string path() const override { return "probe"; }
  uint64_t checksum() const override { return version; }

  uint64_t version;
};

runtime::InProcessJob probe(uint32_t threads, uint64_t steps, uint64_t version = 1) {
  runtime::Plugin plugin(std::make_shared<ProbeSource>(version));
  proto::JobParameters parameters;
  parameters.set_partitions(3);
  parameters.set_step_limit(steps);
  coord::JobSpec job_spec = runtime::plan_job(io::local_storage(), plugin, parameters, {});
  return {.plugin = std::move(plugin),
          .job_spec = std::move(job_spec),
          .store = runtime::make_memory_store(),
          .threads = threads};
}

int64_t calls_of(runtime::InProcessJob job) {
  const auto result = runtime::run_to_end(std::move(job), /*calls_completed=*/false);
  return Json::parse(result.files.at("result.json"))["calls"];
}

TEST(AppSource, ItsChecksumIsPartOfTheFingerprint) {
  const auto fingerprint = [](uint64_t version) {
    return probe(1, 1, version).job_spec.spec.fingerprint();
  };
  EXPECT_EQ(fingerprint(1), fingerprint(1));
  EXPECT_NE(fingerprint(1), fingerprint(2));
}

TEST(DriverThreads, WithOneTheAppRunsOnTheCallingThread) {
  on_compute = [caller = std::this_thread::get_id()](Context&) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  };
  EXPECT_EQ(calls_of(probe(1, 4)), 12);
}

TEST(DriverThreads, PartitionsAreComputedAtTheSameTime) {
  std::latch all_have_begun(3);
  on_compute = [&](Context&) { all_have_begun.arrive_and_wait(); };
  EXPECT_EQ(calls_of(probe(3, 1)), 3);
}

TEST(DriverThreads, TheLowestPartitionsErrorIsReportedThoughItComesLast) {
  std::atomic<bool> has_thrown = false;
  on_compute = [&](Context& context) {
    if (context.partition == 0) has_thrown.wait(false);
    has_thrown = true;
    has_thrown.notify_one();
    throw InputError(fmt::format("bad row {}", context.partition));
  };
  EXPECT_THAT([] { calls_of(probe(3, 1)); }, ThrowsMessage<Error>(testing::HasSubstr("bad row 0")));
}

TEST(DriverThreads, AnExceptionOnAnotherThreadFailsTheJob) {
  on_compute = [](Context& context) {
    if (context.partition == 1) throw std::out_of_range("no such weight");
  };
  EXPECT_THAT([] { calls_of(probe(3, 2)); },
              ThrowsMessage<Error>(testing::HasSubstr("no such weight")));
}

// Runs an endless job, and cancels it from this thread once compute() has set `is_due`.
void expect_cancel(uint32_t threads, std::atomic<bool>& is_due) {
  std::stop_source source;
  runtime::InProcessJob job = probe(threads, 0);
  job.stop = source.get_token();
  auto run = std::async(std::launch::async, calls_of, std::move(job));
  is_due.wait(false);
  source.request_stop();
  try {
    ADD_FAILURE() << "the job has ended by itself, after " << run.get() << " calls";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::kCancelled) << error.what();
  }
}

TEST(DriverCancel, StopsAnEndlessJob) {
  for (const uint32_t threads : {1, 3}) {
    std::atomic<bool> is_due = false;
    on_compute = [&](Context& context) {
      if (context.step == 20 && !is_due.exchange(true)) is_due.notify_one();
    };
    expect_cancel(threads, is_due);
  }
}

TEST(DriverCancel, ReachesRunningCallsAndWaitsForThem) {
  std::atomic<bool> is_due = false;
  std::atomic<int> running = 0;
  on_compute = [&](Context& context) {
    if (++running == 3 && !is_due.exchange(true)) is_due.notify_one();
    while (!context.cancelled()) std::this_thread::yield();
    --running;
  };
  expect_cancel(3, is_due);
  EXPECT_EQ(running, 0);
}

class Driver : public AppTest {
 protected:
  // Their sums depend on the order of adding.
  static Rows numbers() {
    Rows rows;
    Random random(1, 2, 3);
    const auto next = [&] { return static_cast<double>(1001 + 10 * random.below(899)) / 1000; };
    for (int row = 0; row < 6000; ++row) rows.push_back({next(), next(), next()});
    return rows;
  }

  DriverJob witness() {
    return {.plugin = BSP_BUILD_DIR "/tests/libwitness.so",
            .inputs = {csv(numbers())},
            .partitions = 12,
            .steps = 5};
  }
};

TEST_F(Driver, AStoppedTokenCancelsTheJob) {
  std::stop_source source;
  source.request_stop();
  DriverJob job = witness();
  job.stop = source.get_token();
  EXPECT_THAT([&] { runtime::run_in_process(job); },
              ThrowsMessage<std::runtime_error>("the job was cancelled"));
}

TEST_F(Driver, ThreadsChangeNoByte) {
  std::string edges = "from,to\n";
  for (int edge = 0; edge < 5000; ++edge)
    edges += fmt::format("{},{}\n", edge % 701, edge * 7 % 997);
  DriverJob kmeans{plugin_path("kmeans"), {csv(numbers())}, {{"k", "5"}}, 12};
  DriverJob stateful{plugin_path("pagerank"), {file(edges)}, {}, 6};
  for (DriverJob job : {witness(), kmeans, stateful}) {
    job.threads = 1;
    const auto on_one = runtime::run_in_process(job);
    job.threads = 4;
    const auto on_four = runtime::run_in_process(job);
    EXPECT_EQ(on_four.files, on_one.files) << job.plugin;
    EXPECT_EQ(on_four.messages, on_one.messages) << job.plugin;
    EXPECT_EQ(on_four.counters, on_one.counters) << job.plugin;
  }
}

TEST_F(Driver, ThreadsChangeNoReplay) {
  DriverJob job = witness();
  job.threads = 1;
  const std::string on_one = runtime::replay(job, 4, 7).bytes;
  job.threads = 4;
  EXPECT_EQ(runtime::replay(job, 4, 7).bytes, on_one);
}

TEST_F(Driver, ATableInMemoryGivesTheBytesOfItsFile) {
  const Rows rows = numbers();
  MemoryTable table;
  for (size_t column = 0; column < rows[0].size(); ++column) {
    std::vector<double> cells;
    for (const Row& row : rows) cells.push_back(row[column]);
    table.push_back({fmt::format("x{}", column), std::move(cells)});
  }
  // A file is cut by bytes and a table by rows, so only one partition is the same for both.
  DriverJob job{plugin_path("kmeans"), {csv(rows)}, {{"k", "5"}}, /*partitions=*/1};
  const auto from_file = runtime::run_in_process(job);
  job.inputs = {"points"};
  job.tables = {{"points", table}};
  EXPECT_EQ(runtime::run_in_process(job).files, from_file.files);

  job.partitions = 7;
  job.threads = 1;
  const auto on_one = runtime::run_in_process(job);
  job.threads = 4;
  EXPECT_EQ(runtime::run_in_process(job).files, on_one.files);
}

TEST_F(Driver, GivesTheBytesOfARealJob) {
  DriverJob job = witness();
  job.threads = 4;
  const io::TemporaryFolder folder;
  const std::string command = fmt::format(
      "XDG_STATE_HOME='{0}/state' '{1}/bin/bsp-run' '{2}' --input '{3}' --partitions 12 --steps 5 "
      "--workers 3 --output '{0}/out'",
      folder.path(), BSP_BUILD_DIR, job.plugin, job.inputs[0]);
  // NOLINTNEXTLINE(bugprone-command-processor): the words are the test's own.
  ASSERT_EQ(std::system(command.c_str()), 0);
  const auto files = runtime::run_in_process(job).files;
  EXPECT_EQ(files.size(), 13);
  for (const auto& [name, bytes] : files)
    EXPECT_EQ(io::local_storage().read_all(folder.path() + "/out/" + name), bytes) << name;
}

}  // namespace
}  // namespace bsp::test
