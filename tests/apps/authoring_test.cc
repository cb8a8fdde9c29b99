// What an app's author has beside the steps themselves, through the in-process driver.
#include <fstream>
#include <future>

#include "bsp/bsp.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;
using Message = runtime::DriverRemarks::Message;

class Authoring : public AppTest {
 protected:
  DriverJob witness(uint32_t partitions, uint64_t steps,
                    std::map<std::string, std::string> flags = {}) {
    return {BSP_BUILD_DIR "/tests/libwitness.so", {input_}, std::move(flags), partitions, steps};
  }

 private:
  static Rows numbers() {
    Rows rows;
    for (int i = 1; i <= 100; ++i) rows.push_back({1.0 * i, 0});
    return rows;
  }

  std::string input_ = csv(numbers());
};

struct Count {
  int value = 0;
  Count reduce(const Count& next) const { return {value + next.value}; }
};
struct Words {
  std::string text;
  void reduce(const Words& next) { text += next.text; }
};

// It combines as a user of Spark might, and repeats what the runtime has done.
struct ReturnsItsTotal {
  struct State {};
  struct Partial {
    int plain = 0;
    Sum<int> sum;
    Count count;
    Words words;
  };
  Partial compute(const Table&, const State&, Context&) const { return {}; }
  Partial combine(const Partial& a, const Partial& b) const {
    return {
        a.plain + b.plain, a.sum + b.sum, a.count.reduce(b.count), {a.words.text + b.words.text}};
  }
  Next update(State&, const Partial&, Context&) const { return Next::kConverged; }
  void finish(const State&, Output&) const {}
};

TEST(Combining, AReturnedTotalIsKeptAndEachFieldCountsOnce) {
  using Box = detail::Box<ReturnsItsTotal::Partial>;
  Box total({1, 2, {3}, {"a"}});
  const Box next({10, 20, {30}, {"b"}});
  detail::Adapter<ReturnsItsTotal>("", "").combine(total, next);
  EXPECT_EQ(total.value.plain, 11);
  EXPECT_EQ(total.value.sum, 22);
  EXPECT_EQ(total.value.count.value, 33);
  EXPECT_EQ(total.value.words.text, "ab");
  EXPECT_EQ(next.value.words.text, "b");
}

TEST_F(Authoring, CountersAreTotalsOfTheJobAndMetricsAreSumsOfAStep) {
  const auto run = runtime::run_in_process(witness(5, 3));
  for (const auto& [name, total] : std::map<std::string, int64_t>{{"inits", 1},
                                                                  {"rows loaded", 100},
                                                                  {"rows", 300},
                                                                  {"updates", 3},
                                                                  {"rows written", 100},
                                                                  {"outer before job", 1},
                                                                  {"inner before step", 3},
                                                                  {"outer after job", 1},
                                                                  {"worker before job", 5},
                                                                  {"worker after step", 15},
                                                                  {"worker after job", 5}}) {
    EXPECT_EQ(run.counters.at(name), total) << name;
  }
  EXPECT_FALSE(run.counters.contains("restores"));
  EXPECT_THAT(run.metrics, ElementsAre(Pair("sum", 15150), Pair("total", 151.5)));
  EXPECT_THAT(run.summary, HasSubstr("\n  rows: 300\n"));
}

TEST_F(Authoring, MessagesComeInOrderWithTheirStepAndPartition) {
  EXPECT_THAT(runtime::run_in_process(witness(5, 4)).messages,
              ElementsAre(Message{1, {}, "hello"}, Message{1, 1, "loaded"}, Message{2, 2, "even"},
                          Message{4, 2, "even"}, Message{4, {}, "inner has seen 100 rows"},
                          Message{4, {}, "outer has seen 100 rows"}, Message{4, 0, "written"}));
}

TEST_F(Authoring, AFloodOfMessagesIsCutAndSaysSo) {
  const auto messages = runtime::run_in_process(witness(30, 400, {{"say", "x"}})).messages;
  std::vector<Message> third;
  std::ranges::copy_if(messages, std::back_inserter(third), [](auto& m) { return m.step == 3; });
  ASSERT_EQ(third.size(), 21);
  EXPECT_EQ(third[19], (Message{3, 19, "x"}));
  EXPECT_EQ(third[20], (Message{3, {}, "and 10 more in this step"}));
  EXPECT_EQ(messages.size(), 1001);
  EXPECT_THAT(messages.back().text, HasSubstr("no more are shown"));
}

TEST_F(Authoring, AMessageIsOneShortLineOfText) {
  const auto said = [&](const std::string& text) {
    return runtime::replay(witness(5, 1, {{"say", text}}), 1, 0).messages.at(0).text;
  };
  EXPECT_EQ(said("a\n\x1b[2Jb\xc2\x9b"
                 "c\x7f <é>"),
            "a  [2Jb c  <é>");
  std::string accents;
  for (int i = 0; i < 248; ++i) accents += "é";
  EXPECT_EQ(said(accents + "éé"), accents + "éé");
  EXPECT_EQ(said(accents + "ééé"), accents + "...");
}

TEST_F(Authoring, NamesThatGrowWithTheDataFailTheJob) {
  EXPECT_EQ(runtime::run_in_process(witness(2, 1, {{"names", "200"}})).counters.at("199"), 1);
  for (const char* names : {"250", "100000"}) {
    EXPECT_THAT([&] { runtime::run_in_process(witness(2, 1, {{"names", names}})); },
                ThrowsMessage<std::runtime_error>(HasSubstr("256 counters")));
  }
}

TEST_F(Authoring, ANameIsOneLine) {
  const DriverJob job = witness(2, 1, {{"bug", "name"}});
  EXPECT_THAT([&] { runtime::run_in_process(job); },
              ThrowsMessage<std::runtime_error>(HasSubstr("'two lines' cannot name")));
}

TEST_F(Authoring, ObserversNestAroundTheJobAndItsSteps) {
  const std::string log = file("");
  runtime::run_in_process(witness(1, 1, {{"log", log}}));
  std::vector<std::string> master, worker;
  std::ifstream in(log);
  for (std::string line; std::getline(in, line);)
    (line.starts_with("partition") ? worker : master).push_back(line);
  EXPECT_THAT(master, ElementsAre("outer before job 0", "inner before job 0", "outer before step 1",
                                  "inner before step 1", "inner after step 1", "outer after step 1",
                                  "inner after job 1", "outer after job 1", "completed 50.5"));
  EXPECT_THAT(worker, ElementsAre("partition 0 before job 0", "partition 0 before step 1",
                                  "partition 0 after step 1", "partition 0 after job 2"));
}

TEST_F(Authoring, ReplayedPartitionsAddUpToTheirStep) {
  struct Partial {
    Sum<double> sum;
  };
  const DriverJob job = witness(3, 3);
  const auto whole = runtime::run_in_process(job);
  double sum = 0;
  for (uint32_t partition = 0; partition < 3; ++partition) {
    sum += runtime::replay(job, 3, partition).partial<Partial>().sum;
    EXPECT_EQ(runtime::replay(job, 4, partition).bytes,
              whole.files.at("part-0000" + std::to_string(partition) + ".csv"));
  }
  EXPECT_EQ(sum, whole.metrics.at("sum"));
}

TEST_F(Authoring, AReplayRunsOnlyItsOwnPartition) {
  const DriverJob job = witness(4, 9, {{"bug", "throw"}});
  EXPECT_GT(runtime::replay(job, 4, 3).counters.at("rows"), 0);
  const auto fails = [&](uint64_t step, uint32_t partition, const char* why) {
    EXPECT_THAT([&] { runtime::replay(job, step, partition); },
                ThrowsMessage<std::runtime_error>(HasSubstr(why)));
  };
  fails(4, 2, "no such weight");
  fails(1, 4, "no partition 4");
  fails(0, 0, "goes on with step 1");
  EXPECT_THAT([&] { runtime::replay(witness(4, 2), 4, 0); },
              ThrowsMessage<std::runtime_error>(HasSubstr("ends with step 2")));
}

TEST_F(Authoring, TheExampleStopsWhenAnotherThreadTellsItTo) {
  DriverJob job{BSP_BUILD_DIR "/tests/libpi.so"};
  job.store = runtime::make_memory_store();
  auto running = std::async(std::launch::async, runtime::run_in_process, job);
  job.store->set("stop", "now");
  const runtime::DriverResult run = running.get();
  const Json result = Json::parse(run.files.at("result.json"));
  EXPECT_EQ(result["stopped"], "early");
  EXPECT_NEAR(result["pi"].get<double>(), 3.1416, 0.01);
  EXPECT_EQ(run.counters.at("darts"), run.steps * 64 * 10000);
}

}  // namespace
}  // namespace bsp::test
