// How trees grow, stop and start again.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tests/apps/gbdt_fixture.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;

// Boosting by the book: doubles, no bins, and every split tried.
struct Textbook {
  using Members = std::vector<size_t>;
  const Rows& rows;
  bool logistic;
  Row margins, gradients, hessians;

  std::pair<double, double> sums(const Members& members) const {
    std::pair<double, double> total;
    for (const size_t r : members) total = {total.first + gradients[r], total.second + hessians[r]};
    return total;
  }
  double score(const Members& members) const {
    const auto [gradient, hessian] = sums(members);
    return hessian < 1 ? -INFINITY : gradient * gradient / (hessian + 1);
  }
  void grow(const Members& members, int depth) {
    double best = score(members);
    std::array<Members, 2> chosen;
    for (size_t j = 0; j < 4 && depth > 0; ++j) {
      for (int cut = -4; cut < 40; ++cut) {
        for (const bool missing_right : {false, true}) {
          std::array<Members, 2> sides;
          for (const size_t r : members) {
            sides[std::isnan(rows[r][j]) ? missing_right : rows[r][j] >= cut].push_back(r);
          }
          if (const double both = score(sides[0]) + score(sides[1]); both > best) {
            best = both;
            chosen = sides;
          }
        }
      }
    }
    if (chosen[0].empty()) {
      const auto [gradient, hessian] = sums(members);
      for (const size_t r : members) margins[r] -= 0.5 * gradient / (hessian + 1);
      return;
    }
    for (const Members& side : chosen) grow(side, depth - 1);
  }
  void boost(int trees, int depth) {
    Members all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    double mean = 0;
    for (const Row& row : rows) mean += row.back() / rows.size();
    gradients = hessians = margins =
        Row(rows.size(), logistic ? std::log(mean / (1 - mean)) : mean);
    for (int tree = 0; tree < trees; ++tree) {
      for (const size_t r : all) {
        const double predicted = logistic ? 1 / (1 + std::exp(-margins[r])) : margins[r];
        gradients[r] = predicted - rows[r].back();
        hessians[r] = logistic ? predicted * (1 - predicted) : 1;
      }
      grow(all, depth);
    }
  }
};

TEST_F(Gbdt, GrowsTheTreesOfTheTextbook) {
  for (const bool logistic : {false, true}) {
    const Rows rows = logistic ? with_classes(make_rows(700, 1), 2) : make_rows(700, 1);
    const Json model = train(rows, {{"trees", "4"}, {"depth", "3"}, {"learning-rate", "0.5"}});
    Textbook textbook{rows, logistic};
    textbook.boost(4, 3);
    for (size_t r = 0; r < rows.size(); ++r) {
      ASSERT_NEAR(margin(model, rows[r]), textbook.margins[r], 1e-4) << r;
    }
  }
}

TEST_F(Gbdt, TheOrderOfRowsAndThePartitionsDoNotMatter) {
  for (const int classes : {2, 3}) {
    Rows rows = with_classes(make_rows(300, 2), classes);
    const Json shuffled = train(rows);
    std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.back(); });
    DriverJob sorted = job(csv(rows), {});
    sorted.partitions = classes == 2 ? 16 : 400;  // Then some have no rows.
    EXPECT_EQ(run(sorted).result["trees"], shuffled["trees"]);
  }
}

TEST_F(Gbdt, ADeepAndWideTreeTakesSeveralStepsALevelAndFitsEveryRow) {
  Rows rows;
  for (size_t r = 0; r < 400; ++r) {
    Random random(6, 0, r);
    std::generate_n(std::back_inserter(rows.emplace_back()), 301, [&] { return random.normal(); });
  }
  const Outcome outcome =
      run(job(csv(rows), {{"trees", "1"}, {"depth", "30"}, {"learning-rate", "1"}, {"l2", "0"}}));
  EXPECT_GT(outcome.steps, 40);
  EXPECT_LT(outcome.result["training"]["rmse"], 1e-3);
  EXPECT_LT(predict(outcome.result, csv(rows))["rmse"], 1e-3);
}

TEST_F(Gbdt, ValidationGivesWhatPredictDoesForEveryKindOfModel) {
  for (const int classes : {0, 2, 3}) {
    const auto rows = [&](uint64_t seed) {
      return csv(classes == 0 ? make_rows(1500, seed)
                              : with_classes(make_rows(1500, seed), classes));
    };
    for (const char* forest : {"false", "true"}) {
      DriverJob training = job(rows(7), {{"forest", forest}, {"trees", "40"}});
      training.validation = {rows(8)};
      const Json model = run(training).result;
      const Json scored = predict(model, training.validation[0]);
      for (const auto& [name, value] : model["validation"].items()) {
        EXPECT_NEAR(scored[name], value, 1e-5) << name << classes << forest;
      }
      // To know nothing gives an RMSE of 3, and log-losses of 0.69 and 1.08.
      EXPECT_LT(scored[classes == 0 ? "rmse" : "logloss"], Row({1.6, 0, 0.4, 0.65})[classes]);
    }
  }
}

TEST_F(Gbdt, EarlyStoppingKeepsTheBestRound) {
  const Rows rows = with_classes(make_rows(600, 9), 3);
  Flags flags{{"holdout", "0.3"}, {"learning-rate", "0.5"}, {"trees", "200"}};
  const Outcome long_run = run(job(csv(rows), flags));
  const Json& overfitted = long_run.result;
  flags["early-stopping"] = "5";
  const Json early = train(rows, flags);
  EXPECT_EQ(early["stopped"], "early");
  EXPECT_THAT(long_run.summary, HasSubstr("after round " + early["rounds"].dump() + ":"));
  EXPECT_LT(early["validation"]["logloss"], overfitted["validation"]["logloss"]);
  flags.erase("early-stopping");
  flags["trees"] = early["rounds"].dump();
  const Json shorter = train(rows, flags);
  for (const char* name : {"trees", "validation", "training"})
    EXPECT_EQ(early[name], shorter[name]);
}

TEST_F(Gbdt, AWarmStartGoesOnAsOneLongJobWould) {
  const Rows rows = with_classes(make_rows(900, 10), 3);
  for (Flags flags : {Flags{{"subsample", "0.7"}, {"colsample", "0.8"}}, {{"forest", "true"}}}) {
    const Json whole = train(rows, flags);
    flags["trees"] = "4";
    flags["model"] = keep(train(rows, flags));
    flags["trees"] = "6";
    EXPECT_EQ(train(rows, flags)["trees"], whole["trees"]);
  }
}

TEST_F(Gbdt, StepsEndsItWithWholeRoundsAndTheirValidation) {
  DriverJob cut = job(csv(with_classes(make_rows(500, 11), 3)), {{"holdout", "0.2"}});
  cut.steps = 50;
  const Json model = run(cut).result;
  EXPECT_EQ(model["stopped"], "limit");
  EXPECT_EQ(model["trees"].size(), 2 * 3);
  EXPECT_GT(model["validation"]["accuracy"], 0.5);
  cut.steps = 3 + 3 * 6 + 1;  // Just one round.
  EXPECT_LT(run(cut).result["validation"]["logloss"], 1.05);
}

TEST_F(Gbdt, TheSummarySaysThatMoreIsToBeHadOnlyIfItIs) {
  DriverJob ordinary = job(csv(make_rows(500, 11)), {});
  const std::string summary = run(ordinary).summary;
  for (const char* word : {"onverge", "--trees", "--steps"}) {
    EXPECT_THAT(summary, testing::Not(HasSubstr(word)));
  }
  ordinary.flags["holdout"] = "0.2";
  EXPECT_THAT(run(ordinary).summary, HasSubstr("try more --trees"));
  ordinary.steps = 20;
  EXPECT_THAT(run(ordinary).summary, HasSubstr("--steps has ended the job after round 2 of 10"));
}

TEST_F(Gbdt, SamplesRowsAndColumnsAfreshForEachTree) {
  const Json model = train(make_rows(4000, 12), {{"subsample", "0.25"}, {"colsample", "0.5"}});
  std::set<double> covers;
  std::set<std::set<int>> choices;
  for (const Json& tree : model["trees"]) {
    EXPECT_NEAR(tree["cover"][0], 1000, 130);
    covers.insert(tree["cover"][0].get<double>());
    std::set<int> used;
    for (size_t node = 0; node < tree["left"].size(); ++node) {
      if (tree["left"][node] != 0) used.insert(tree["feature"][node].get<int>());
    }
    EXPECT_LE(used.size(), 2);
    choices.insert(used);
  }
  EXPECT_GT(covers.size(), 5);
  EXPECT_GT(choices.size(), 2);
}

TEST_F(Gbdt, ImportanceRanksTheFeaturesThatMatter) {
  Rows rows = make_rows(2000, 13);
  for (Row& row : rows) row.back() = 5 * row[0] + 0.1 * row[1] + 0.5;
  const Json importance = train(rows, {{"task", "regression"}})["importance"];
  EXPECT_EQ(importance[0]["feature"], "x0");
  EXPECT_GT(importance[0]["gain"], 0.9);
  EXPECT_EQ(importance[1]["feature"], "x1");
}

// In one partition most of these nodes are listed by rows, and in many they are summed.
TEST_F(Gbdt, ListedRowsGrowTheTreesThatHistogramsDo) {
  const Rows rows = make_rows(3000, 15, /*with_gaps=*/false);
  for (const std::string& path : {csv(rows), libsvm(rows)}) {
    DriverJob deep = job(path, {{"depth", "14"}, {"trees", "1"}, {"subsample", "0.8"}});
    deep.partitions = 1;
    const Json listed = run(deep).result["trees"];
    EXPECT_GT(listed[0]["left"].size(), 200);
    deep.partitions = 64;
    EXPECT_EQ(listed, run(deep).result["trees"]);
  }
}

TEST_F(Gbdt, AWideForestTakesAStepALevelAndIsTheSameInAnyPartitions) {
  Rows rows;
  for (size_t r = 0; r < 1500; ++r) {
    Random random(16, 0, r);
    Row& row = rows.emplace_back();
    for (size_t j = 0; j < 400; ++j) row.push_back(random.below(j % 2 == 0 ? 100 : 5));
    row[4] = row[0] + row[2] + 20 * row[1] > 140;
    if (r % 7 == 0) row[0] = NAN;
  }
  DriverJob forest = job(csv(rows), {{"forest", "true"}, {"trees", "3"}});
  forest.partitions = 1;
  const Outcome outcome = run(forest);
  EXPECT_GT(outcome.result["trees"][0]["left"].size(), 100);
  EXPECT_LE(outcome.steps, 3 + 3 * (12 + 1));
  EXPECT_NEAR(predict(outcome.result, forest.inputs[0])["logloss"],
              outcome.result["training"]["logloss"], 1e-5);
  forest.partitions = 64;
  EXPECT_EQ(run(forest).result["trees"], outcome.result["trees"]);
}

// Only its own flag parts a row from the others, so ever fewer features can split.
TEST_F(Gbdt, ANodeTriesEveryFeatureBeforeItGivesUp) {
  Rows rows(24, Row(23));
  for (size_t r = 0; r < rows.size(); ++r) {
    if (r < 23) rows[r][r] = 1;
    rows[r].push_back(r * r + 0.5);
  }
  const Flags flags{{"label", "x23"}, {"forest", "true"},        {"trees", "1"},
                    {"depth", "30"},  {"colsample-node", "0.2"}, {"subsample", "1"}};
  const Json model = train(rows, flags);
  for (const Row& row : rows) EXPECT_NEAR(margin(model, row), row.back(), 1e-3);
}

TEST_F(Gbdt, RefusesWhatCannotWork) {
  const std::string path = csv(make_rows(200, 14));
  EXPECT_THAT(refusal(job(path, {{"forest", "true"}, {"learning-rate", "0.5"}})),
              HasSubstr("--learning-rate"));
  const std::string one_class = file("a,w,x4\n1,1,0\n2,0,1\n3,1,0\n");
  EXPECT_THAT(refusal(job(one_class, {{"weight", "w"}})), HasSubstr("one class"));
  DriverJob weightless =
      job(file("a,w,x4\n1,1,0\n2,1,1\n"), {{"weight", "w"}, {"early-stopping", "5"}});
  weightless.validation = {file("a,w,x4\n1,0,0\n2,0,1\n")};
  EXPECT_THAT(refusal(weightless), HasSubstr("weigh"));
  const Json model = run(job(path, {})).result;
  EXPECT_THAT(refusal(job(path, {{"forest", "true"}, {"model", keep(model)}})),
              HasSubstr("leave out --forest"));
  for (const auto& [place, value] : std::map<std::string, Json>{{"/trees/0/left/1", 1},
                                                                {"/trees/0/left/0", 1000},
                                                                {"/trees/1/left/0", 2},
                                                                {"/trees/0/feature/0", 4},
                                                                {"/trees/0/value", Row{1}},
                                                                {"/trees/0/categories/0", Row{1}},
                                                                {"/trees/0/exact/0", 1e9},
                                                                {"/base", Row{}}}) {
    Json damaged = model;
    damaged[Json::json_pointer(place)] = value;
    EXPECT_THAT(
        refusal({.plugin = "predict", .inputs = {path}, .flags = {{"model", keep(damaged)}}}),
        HasSubstr("damaged"))
        << place;
  }
}

using GbdtOnSharedData = SharedDataTest;

TEST_F(GbdtOnSharedData, MatchesTheAucOfXgboost) {
  const std::string adult = "shifu/adult/train/part-00000";
  const Flags header{{"header", paths("shifu/adult/train/.pig_header")[0]}, {"label", "Target"}};
  for (const auto& [key, flags] :
       std::map<std::string, Flags>{{adult, header}, {"libsvm/agaricus.txt.train", {}}}) {
    const Json& expected = expected_["gbdt"][key];
    const Json found = run({.plugin = "gbdt",
                            .inputs = paths(key),
                            .flags = flags,
                            .validation = paths(expected["test_file"])})
                           .result["validation"];
    EXPECT_EQ(found["rows"], expected["test_rows"]);
    EXPECT_NEAR(found["auc"], expected["test_auc"], 0.003) << key;
    EXPECT_NEAR(found["logloss"], expected["test_logloss"], 0.003) << key;
  }
}

}  // namespace
}  // namespace bsp::test
