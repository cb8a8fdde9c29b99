#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/leader/worker_timings.h"
#include "coordinator/protocol/worker/activity_timer.h"
#include "deploy/job/backlog_sampler.h"
#include "deploy/watch/terminal/panel.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/telemetry/saved_metrics.h"
#include "runtime/watch/job_view.h"
#include "runtime/watch/text.h"

namespace bsp {
namespace {

using proto::Counters;
using namespace std::string_view_literals;

void add(watch::JobView& view, std::string_view line) {
  if (const auto event = coord::Event::parse(line)) view.add(*event);
}

// Two workers with four partitions each, a tenth of a second a step.
class Watched : public testing::Test {
 protected:
  void time_partitions(const std::array<int64_t, 8>& microseconds) {
    for (uint32_t partition = 0; partition < microseconds.size(); ++partition) {
      proto::Usage usage;
      usage.mutable_counters()->add_timed(partition);
      usage.mutable_counters()->add_timed_us(microseconds.at(partition));
      worker_timings.add(coord::WorkerId(1 + partition / 4), usage);
    }
  }

  void sample(double time, uint64_t step, int32_t epoch = 1) {
    proto::JobStatus status;
    status.set_epoch(epoch);
    status.set_phase(proto::JobStatus::STEPPING);
    status.set_step(step);
    status.set_step_limit(101);
    status.mutable_leader()->set_pid(100 + epoch);
    status.mutable_statistics()->set_steps_us(static_cast<int64_t>(step - 1) * 100'000);
    for (const int id : {1, 2}) {
      proto::JobStatus::Worker& worker = *status.add_workers();
      worker.set_session(id);
      worker.set_leased(4);
      worker.mutable_member()->set_pid(10 + id);
      worker.mutable_counters()->add_spent_us(static_cast<int64_t>(time * 1e6));
    }
    worker_timings.describe(status);
    view.add({event::Progress{coord::sample_of(status)}, time});
  }

  std::string diagnosis() {
    sample(1, 11);
    std::string kinds;
    for (const watch::Finding& finding : watch::findings_of(view, 1))
      kinds += finding.kind + " " + std::to_string(finding.process.pid);
    return kinds;
  }

  coord::WorkerTimings worker_timings{8};
  watch::JobView view;
};

TEST_F(Watched, AHeavyPartitionIsSkew) {
  for (int step = 0; step < 10; ++step) time_partitions({900, 900, 900, 900, 900, 90000, 900, 900});
  EXPECT_EQ(diagnosis(), "skew 12");
  EXPECT_EQ(watch::findings_of(view, 1).at(0).partition, 5);
}

TEST_F(Watched, AWorkerWhosePartitionsAreAllHeavyIsSlow) {
  for (int step = 0; step < 10; ++step)
    time_partitions({25000, 24000, 26000, 25000, 900, 900, 900, 900});
  EXPECT_EQ(diagnosis(), "slow_worker 11");
}

TEST_F(Watched, OneLongCallIsNoSkew) {
  for (int step = 0; step < 10; ++step)
    time_partitions({900, 900, step == 4 ? 3'000'000 : 900, 900, 900, 900, 900, 900});
  EXPECT_EQ(diagnosis(), "");
}

TEST_F(Watched, CallsThatRestoreACacheAfterAFailoverAreNoSkew) {
  for (int timing = 0; timing < 30; ++timing) {
    time_partitions({timing < 3 ? 4'000'000 : 900, 900, 900, 900, 900, 900, 900, 900});
    sample(100 + timing, 1000 + timing, /*epoch=*/2);
    ASSERT_TRUE(watch::findings_of(view, 100 + timing).empty()) << timing;
  }
}

TEST_F(Watched, ASilenceThatNoSampleHasSeenIsNotWork) {
  sample(10, 50);
  // As release 0.1.0 wrote it, without the field `silent`.
  add(view, R"({"time":13,"event":"dropped","pid":11,"cause":"was silent for 3 s"})");
  view.add({event::Joined{.process = {11}}, 22});
  sample(40, 60);
  EXPECT_DOUBLE_EQ(view.sample.workers.at(0).seconds.silent, 9);
  EXPECT_DOUBLE_EQ(view.workers_seconds().wait, 71);
}

TEST_F(Watched, TheLaunchesInALogOfTheFirstReleaseAddUp) {
  for (const char* line :
       {R"({"time":100,"event":"job","run":"r"})",
        R"({"time":101,"event":"leader","epoch":1,"step":0})",
        R"({"time":130,"event":"finished","outcome":"stopped"})",
        R"({"time":500,"event":"job","run":"r"})",
        R"({"time":501,"event":"leader","epoch":2,"step":9,"reason":"there was no leader"})"})
    add(view, line);
  EXPECT_EQ(view.elapsed(510), 40);
  EXPECT_EQ(view.resumed_step, 9);
  EXPECT_TRUE(view.incidents.empty());
  view.add({event::Leader{.epoch = 3, .step = 20}, 511});
  EXPECT_EQ(view.incidents.size(), 1);
}

TEST_F(Watched, AWorkerIsNotBlamedForTheOneBefore) {
  for (int step = 0; step < 10; ++step) time_partitions({900, 900, 900, 900, 900, 90000, 900, 900});
  proto::Usage usage;
  usage.mutable_counters()->add_timed(5);
  usage.mutable_counters()->add_timed_us(900);
  worker_timings.add(coord::WorkerId(1), usage);
  EXPECT_EQ(diagnosis(), "");
}

TEST_F(Watched, AMetricThatHasDivergedIsNotShownAsItWas) {
  add(view, R"({"event":"committed","step":1,"metrics":{"loss":0.5}})");
  add(view, R"({"event":"committed","step":2,"metrics":{"loss":null}})");
  EXPECT_TRUE(std::isnan(view.metrics.at("loss")));
}

TEST_F(Watched, RateAndTimeLeftFollowTheLastSeconds) {
  sample(1, 1);
  for (int second = 50; second <= 70; ++second) sample(second, 2 * second - 90);
  EXPECT_DOUBLE_EQ(view.steps_per_second().value_or(0), 2);
  EXPECT_NEAR(view.seconds_left().value_or(0), 26, 1e-6);
  sample(80, 50);
  EXPECT_NEAR(view.seconds_left().value_or(0), 16, 1e-6);
  sample(100, 50);
  EXPECT_FALSE(view.seconds_left());
}

TEST_F(Watched, AFailoverCountsNoTimeTwiceAndADeposedLeaderIsNotHeard) {
  sample(10, 50);
  sample(12, 45, /*epoch=*/2);
  sample(13, 51, /*epoch=*/1);
  EXPECT_EQ(view.leader.pid, 102);
  EXPECT_EQ(view.sample.step, 45);
  EXPECT_DOUBLE_EQ(view.workers_seconds().wait, 24);
}

TEST_F(Watched, DamagedLinesAreLeftOut) {
  sample(1, 7);
  for (const char* line : {"[]", "{}", R"({"event":3})", R"({"event":"committed","step":"x"})",
                           R"({"event":"sample","epoch":1,"step":9,"workers":[1]})"})
    add(view, line);
  EXPECT_EQ(watch::status_json(view, 1).at("step"), 7);
}

TEST_F(Watched, OfPodsWithOnePidTheRightOneIsBlamed) {
  for (const char* host : {"pod-1", "pod-10"}) {
    view.add(event::Lost{"worker", {1, host}, "was killed", host == "pod-1"sv ? SIGSEGV : SIGKILL});
  }
  const coord::Failure failure{.role = "worker", .process = {1, "pod-1"}, .lost = true};
  view.add(event::Finished{.message = "in any words", .failure = failure});
  EXPECT_TRUE(watch::findings_of(view, 0).at(0).advice.starts_with("The app's code has crashed"));
  EXPECT_EQ(watch::findings_of(view, 0).at(0).process.host, "pod-1");
}

class Swept : public testing::Test {
 protected:
  void tell(int number, const char* state, const event::Texts& options,
            std::optional<double> score = {}) {
    view.add(event::Trial{"trial-00" + std::to_string(number), 7, step, state, options, 1, score});
  }
  void rank_by(const char* best) { view.add(event::Ranking{"loss", best}); }
  void commit(const event::Numbers& metrics) {
    view.add(event::Committed{.step = step++, .metrics = metrics});
  }
  // "2:1" is trial-002 with rank 1.
  std::string order() const {
    std::string text;
    for (const watch::RankedTrial& each : view.trials.ranked())
      text += each.trial->name.substr(8) + ":" + std::to_string(each.rank) + " ";
    return text;
  }
  std::string table(size_t rows, size_t columns) const {
    return deploy::render(deploy::trial_table(view.trials, rows, columns), /*fd=*/-1);
  }

  watch::JobView view;
  uint64_t step = 1;
};

TEST_F(Swept, OnlyTrialsThatAreDoneHaveARank) {
  tell(0, "failed", {{"k", "0"}});
  tell(1, "pruned", {{"k", "1"}}, 0.1);
  tell(2, "done", {{"k", "2"}}, 0.5);
  tell(3, "done", {{"k", "3"}}, 0.4);
  tell(4, "running", {{"k", "4"}});
  tell(5, "done", {{"k", "5"}});
  EXPECT_EQ(order(), "0:0 1:0 2:0 3:0 4:0 5:0 ");
  EXPECT_EQ(deploy::trials_text(view.trials),
            "7 trials: 3 done, 1 running, 1 pruned, 1 failed, 1 waiting");
  rank_by("max");
  EXPECT_EQ(order(), "2:1 3:2 5:0 4:0 1:0 0:0 ");
  rank_by("min");
  EXPECT_EQ(view.trials.best_text(), "trial-003 (k=3) with loss 0.4");
}

TEST_F(Swept, ALuckyFoldDoesNotWin) {
  rank_by("min");
  for (int number = 0; const double score : {0.1, 0.9, 0.5, 0.25, 0.05}) {
    tell(number, "done", {{"k", std::to_string(number / 2)}, {"fold", std::to_string(number % 2)}},
         score);
    ++number;
  }
  tell(5, "failed", {{"k", "2"}, {"fold", "1"}});
  EXPECT_EQ(order(), "2:1 3:1 0:2 1:2 4:0 5:0 ");
  EXPECT_EQ(view.trials.best_text(), "k=1 with a mean loss 0.375 over 2 folds");
}

TEST_F(Swept, ARunningTrialHasItsOwnStepsAndMetricsUntilTheJobEnds) {
  rank_by("min");
  step = 40;
  tell(0, "running", {{"k", "8"}});
  commit({{"trial-000", 2}, {"trial-000/loss", 0.5}, {"progress", 0.1}});
  commit({{"trial-000", 3}, {"trial-000/loss", 0.25}, {"trial-000/epoch", 2}, {"a/b", 1}});
  commit({});
  EXPECT_EQ(view.metrics, (std::map<std::string, double>{{"a/b", 1}, {"progress", 0.1}}));
  EXPECT_EQ(table(9, 80),
            "rank  trial      state    steps  loss  k  epoch\n"
            "      trial-000  running      3  0.25  8      2\n");
  EXPECT_EQ(table(9, 46).find("epoch"), std::string::npos);
  view.add(event::Finished{"interrupted"});
  EXPECT_EQ(watch::status_json(view, 0)["trials"][0]["state"], "stopped");
}

TEST_F(Swept, AShortTableHasTheBestAndThoseThatRun) {
  rank_by("min");
  for (int number = 0; number < 5; ++number) tell(number, "done", {{"k", "x"}}, 9 - number);
  for (const int number : {5, 6}) tell(number, "running", {{"k", "\x1b"}});
  EXPECT_EQ(table(3, 80),
            "rank  trial      state    steps  loss  k\n"
            "   1  trial-004  done         1     5  x\n"
            "      trial-005  running      1         \n"
            "      trial-006  running      1         \n");
}

// Each round has its number in one step, and its loss in the next.
std::optional<runtime::SavedMetrics> saved_after(const std::vector<double>& losses, double saved) {
  runtime::MetricHistory history;
  uint64_t step = 0;
  const auto add = [&](const char* name, double value) {
    proto::StepNote note;
    note.add_metrics()->set_name(name);
    note.mutable_metrics(0)->set_value(value);
    history.add(++step, note);
  };
  for (double round = 1; const double loss : losses) {
    add("epoch", round++);
    add("validation_rmse", loss);
  }
  return history.of_saved_model({{"rows", 9}, {"validation_rows", 3}, {"validation_rmse", saved}});
}

TEST(MetricHistory, HasTheRoundOfTheSavedModelOrElseOnlyItsFigures) {
  using Values = event::Numbers;
  const runtime::SavedMetrics none;
  EXPECT_FALSE(saved_after({3, 1, 2}, 2));
  EXPECT_FALSE(saved_after({3, 2, 1}, 1));
  const runtime::SavedMetrics best = saved_after({3, 1, 2, 1.5}, 1).value_or(none);
  EXPECT_EQ(best.step, 4);
  EXPECT_EQ(best.values, (Values{{"epoch", 2}, {"validation_rmse", 1}}));
  // These leaders took over after the best round.
  for (const std::vector<double>& seen : {std::vector{2.0, 1.5}, {}}) {
    const runtime::SavedMetrics earlier = saved_after(seen, 1).value_or(none);
    EXPECT_EQ(earlier.step, 0);
    EXPECT_EQ(earlier.values, (Values{{"validation_rmse", 1}}));
  }
}

TEST(BacklogSampler, TakesABoundedShareOfTheRoutineAndAllThatIsRare) {
  const std::string padding(1000, ' ');
  const std::string routine = R"({"time":1.5,"event":"speculated"})" + padding;
  const std::string rare = R"({"time":1.5,"event":"lost"})" + padding;
  for (const uint64_t lines : {20'000, 200'000}) {
    deploy::BacklogSampler sampler(lines * routine.size() + rare.size());
    uint64_t taken = 0;
    for (uint64_t line = 0; line < lines; ++line) {
      const bool takes = sampler.takes(routine);
      taken += takes ? 1 : 0;
      ASSERT_TRUE(takes || (line > 1000 && line < lines - 1000));
      ASSERT_TRUE(line != lines / 2 || sampler.takes(rare));
    }
    if (lines == 20'000) {
      EXPECT_TRUE(taken == lines && sampler.summary().counts.empty());
    } else {
      EXPECT_LT(taken, 5000);
      EXPECT_EQ(sampler.summary().counts, (event::Counts{{"speculated", lines - taken}}));
    }
  }
}

TEST(ActivityTimer, CountsTheForemostOfWhatThreadsDo) {
  coord::ActivityTimer activity_timer(0us);
  std::array<coord::ActivityTimer::Track, 2> tracks;
  activity_timer.set(tracks[0], Counters::LOAD, 10us);
  activity_timer.set(tracks[1], Counters::COMPUTE, 30us);
  activity_timer.set(tracks[0], Counters::WAIT, 60us);
  tracks[1].partition = 7;
  Counters counters;
  activity_timer.read(100us, counters);
  EXPECT_EQ(std::vector(counters.spent_us().begin(), counters.spent_us().end()),
            (std::vector<int64_t>{10, 0, 20, 70}));
  EXPECT_EQ(std::vector(counters.running().begin(), counters.running().end()), std::vector{7U});
}

TEST(ActivityTimer, CountsWhatIsComputedAlone) {
  coord::ActivityTimer activity_timer(1000us);
  coord::ActivityTimer::Track track;
  track.partition = 7;
  const auto reading_at = [&](Time now) {
    Counters counters;
    activity_timer.read(now, counters);
    std::vector<int64_t> numbers(counters.spent_us().begin(), counters.spent_us().end());
    numbers.insert(numbers.end(), counters.running().begin(), counters.running().end());
    return numbers;
  };
  activity_timer.begin_exclusive(track, 1010us);
  EXPECT_EQ(reading_at(1015us), (std::vector<int64_t>{10, 0, 0, 5, 7}));
  activity_timer.end_exclusive(1031us);
  activity_timer.set(track, Counters::LOAD, 1040us);
  activity_timer.set(track, Counters::WAIT, 1070us);
  EXPECT_EQ(reading_at(1100us), (std::vector<int64_t>{49, 0, 30, 21}));
}

TEST(CommitThinner, KeepsEveryEarlyStepAndFewOfAMillion) {
  runtime::CommitThinner thinner;
  int kept = 0;
  for (uint64_t step = 1; step <= 1'000'000; ++step) {
    kept += thinner.keeps(event::Committed{.step = step, .bytes = 1}) ? 1 : 0;
    ASSERT_TRUE(step != 10'000 || kept == 10'000);
  }
  EXPECT_LT(kept, 20'000);
  EXPECT_GT(kept, 15'000);
}

TEST(Event, IsStoredWithItsDeclaredFieldsAndReadBack) {
  const std::string line = coord::Event(event::Moved{{7, "a"}, 3, "0-2", {8}, "why"}).to_line(1.5);
  EXPECT_EQ(line, R"({"time":1.5,"event":"moved","pid":7,"host":"a","step":3,"partitions":"0-2",)"
                  R"("from_pid":8,"reason":"why"})"
                  "\n");
  const coord::Event read = coord::Event::parse(line).value_or(event::Unknown{});
  EXPECT_EQ(read.to_line(read.time()), line);
  EXPECT_EQ(read.step(), 3);
  EXPECT_EQ(read.as<event::Lost>(), nullptr);
  EXPECT_EQ(coord::Event(event::Committed{.step = 2}).to_line(1),
            R"({"time":1.0,"event":"committed","step":2,"epoch":0,"metrics":{}})"
            "\n");
  const auto later = coord::Event::parse(R"({"event":"of a later release"})");
  EXPECT_TRUE(later && later->is<event::Unknown>());
}

TEST(Failure, IsWordedFromItsFieldsAlsoAfterItWasStored) {
  const coord::Failure sent{.cause = "died",
                            .role = "worker",
                            .process = {12, "a"},
                            .lost = true,
                            .partition = 0,
                            .description = "partition 0",
                            .phase = "stepping",
                            .step = 4,
                            .trial = "trial-001"};
  coord::Failure failure = coord::parse_failure(to_json(sent)).value_or(coord::Failure());
  failure.add_exit({.cause = "died"});
  EXPECT_EQ(failure.message(), sent.message());
  const event::Lost lost{"worker", {12}, "was killed by SIGSEGV", SIGSEGV};
  failure.add_exit(lost);
  EXPECT_EQ(failure.message(),
            "trial-001: partition 0 keeps failing in step 4; the first cause: worker 12 on a died: "
            "it was killed by SIGSEGV");
  EXPECT_EQ(coord::Failure::of_crash_loop(Status::kFailed, lost).message(),
            "a worker keeps dying with no progress in between; the first cause: worker 12 was "
            "killed by SIGSEGV");
}

TEST(Words, ReadWellAtTheirEdges) {
  EXPECT_EQ(watch::time_text(0.0000104), "0.01 ms");
  EXPECT_EQ(watch::time_text(0.9999), "1 s");
  EXPECT_EQ(watch::time_text(119.7), "2 min 0 s");
  EXPECT_EQ(watch::size_text(1536), "1.5 KiB");
  EXPECT_EQ(watch::printable("a\x1b[2J\xc2\x9b\xc2\xb5\n"), "a [2J \xc2\xb5 ");
  EXPECT_EQ(watch::printable("a\xe2\x80\xaez\xe2\x80\xac\xff\xe2\x80"), "a z \xff\xe2\x80");
  EXPECT_EQ(watch::left_to_right("\u05d0 \u05d1  \u05d2 7"), "\u05d0 \u05d1\u200e  \u05d2\u200e 7");
}

}  // namespace
}  // namespace bsp
