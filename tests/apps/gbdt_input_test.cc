// What gbdt makes of each kind of column, label and weight.
#include <fmt/format.h>

#include <array>

#include "tests/apps/gbdt_fixture.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;

TEST_F(Gbdt, LibsvmGivesTheModelOfTheSameTable) {
  const Rows rows = make_rows(1500, 3, /*with_gaps=*/false);
  const Json table = train(rows);
  const std::string path = libsvm(rows);
  const Json sparse = run(job(path, {})).result;
  for (const Row& row : rows) ASSERT_NEAR(margin(sparse, row), margin(table, row), 1e-5);
  EXPECT_NEAR(predict(sparse, path)["rmse"], table["training"]["rmse"], 1e-5);
}

TEST_F(Gbdt, TakesLibsvmWithHugeIndices) {
  std::string text;
  for (int r = 0; r < 200; ++r) text += r % 10 == 0 ? "1 5:1 2000000000:-3\n" : "0 5:1\n";
  const Json model = run(job(file(text, ".libsvm"), {})).result;
  ASSERT_EQ(model["importance"].size(), 1);
  EXPECT_EQ(model["importance"][0]["feature"], "2000000000");
}

TEST_F(Gbdt, AWeightCountsAsSoManyRows) {
  Rows weighted = with_classes(make_rows(600, 4), 2);
  Rows repeated;
  for (size_t r = 0; r < weighted.size(); ++r) {
    repeated.insert(repeated.end(), r % 3, weighted[r]);
    weighted[r].push_back(r % 3);
  }
  const Json expected = train(repeated, {{"depth", "3"}});
  const Json model = train(weighted, {{"depth", "3"}, {"weight", "x5"}});
  for (Row& row : weighted) row.back() *= 1e-9;
  const Json tiny = train(weighted, {{"depth", "3"}, {"weight", "x5"}});
  for (const Row& row : repeated) {
    ASSERT_NEAR(margin(model, row), margin(expected, row), 1e-4);
    ASSERT_NEAR(margin(tiny, row), margin(expected, row), 1e-4);
  }
}

TEST_F(Gbdt, LabelsMayBeOfAnyOffsetAndScale) {
  const Rows rows = make_rows(800, 5);
  const double rmse = train(rows)["training"]["rmse"];
  for (const auto& [offset, scale] : {std::pair(1e9, 1.0), {0, 1e-12}, {0, 1e12}}) {
    Rows moved = rows;
    for (Row& row : moved) row.back() = offset + scale * row.back();
    const Json model = train(moved, {{"task", "regression"}});
    EXPECT_NEAR(model["training"]["rmse"].get<double>() / scale, rmse, 1e-3);
    EXPECT_NEAR(predict(model, csv(moved))["rmse"].get<double>() / scale, rmse, 1e-3);
  }
}

TEST_F(Gbdt, AConstantLabelConvergesAtOnce) {
  Rows rows = make_rows(100, 16);
  for (Row& row : rows) row.back() = 3.5;
  const Json model = train(rows, {{"task", "regression"}});
  EXPECT_EQ(model["stopped"], "converged");
  EXPECT_EQ(margin(model, rows[0]), 3.5);
}

TEST_F(Gbdt, OneSplitTakesAnySubsetOfFewOrManyCategories) {
  for (const int categories : {7, 255, 256, 900}) {
    std::string text = "town,x4\n";
    for (int r = 0; r < 4 * categories; ++r) {
      const int town = r % categories;
      text += fmt::format("t{},{}\n,0.5\n", town, town % 3 == 0 ? 0.5 : 7.5);
    }
    const std::string path = file(text);
    const Flags exact{{"trees", "1"},
                      {"depth", "1"},
                      {"learning-rate", "1"},
                      {"l2", "0"},
                      {"task", "regression"}};
    const Json model = run(job(path, exact)).result;
    EXPECT_LT(model["training"]["rmse"], 1e-4) << categories;
    EXPECT_LT(predict(model, path)["rmse"], 1e-4) << categories;
    EXPECT_LT(predict(model, file("town,x4\nunseen,0.5\n"))["rmse"], 1e-4) << categories;
  }
}

TEST_F(Gbdt, ManyCategoriesWithoutMeaningDoNotSpoilTheModel) {
  std::string text = "town,size,x4\n";
  for (uint64_t r = 0; r < 4000; ++r) {
    Random random(15, 0, r);
    const double size = random.normal();
    text += fmt::format("t{},{},{}\n", random.below(500), size, size + random.normal());
  }
  const Json model = run(job(file(text), {{"trees", "40"}, {"holdout", "0.3"}})).result;
  EXPECT_LT(model["validation"]["rmse"], 1.07);  // The noise alone is 1.
  EXPECT_EQ(model["importance"][0]["feature"], "size");
}

TEST_F(Gbdt, FindsARareFlagAndRareValuesAmongZeros) {
  Rows rows;
  for (int r = 0; r < 60'000; ++r) {
    const double value = r % 6000 == 1 ? r / 6000 + 1 : 0;
    rows.push_back({r == 77 ? 2.0 : 1.0, value, 0, 0, (r == 77) * 100.0 + (value > 5) * 50.5});
  }
  const Json model = train(rows, {{"trees", "1"},
                                  {"learning-rate", "1"},
                                  {"l2", "0"},
                                  {"bins", "16"},
                                  {"task", "regression"}});
  EXPECT_LT(model["training"]["rmse"], 1e-3);
}

// Rounded to the nearest, the light rows' Hessians would all be 0.
TEST_F(Gbdt, PastFourMillionRowsRoundingHasNoBias) {
  std::string text = "x,w,x4\n0,1e10,0\n";
  for (int r = 0; r < 4'000'000; ++r) text += "1,1,3\n";
  const Json model =
      run(job(file(text), {{"trees", "1"}, {"weight", "w"}, {"task", "regression"}})).result;
  EXPECT_NEAR(model["trees"][0]["cover"][2], 4e6, 4e4);
  EXPECT_NEAR(model["trees"][0]["value"][2], 0.3, 3e-3);
}

TEST_F(Gbdt, SaysWhatItCouldNotUse) {
  std::string text = "name,same,x4\n";
  for (int r = 0; r < 50; ++r) text += fmt::format("n{},7,{}\n", r, r % 2);
  EXPECT_THAT(refusal(job(file(text), {})), HasSubstr("--ignore name"));
  const Outcome outcome = run(job(file(text), {{"ignore", "name"}}));
  EXPECT_EQ(outcome.result["stopped"], "converged");
  EXPECT_THAT(outcome.summary, HasSubstr("No tree has a split"));
}

// The label follows the tick, of which some rows have none.
Rows timed_rows(double start, double tick, double without, uint64_t seed) {
  Rows rows;
  for (size_t r = 0; r < 2000; ++r) {
    Random random(seed, 0, r);
    const uint64_t ticks = random.below(40);
    const double time = ticks == 0 ? without : start + tick * static_cast<double>(ticks);
    rows.push_back({time, 0, 0, 0, ticks / 3 % 2 + 0.5});
  }
  return rows;
}

TEST_F(Gbdt, TellsApartNumbersThatShareAFloat) {
  const Flags flags{
      {"task", "regression"}, {"trees", "1"}, {"learning-rate", "1"}, {"l2", "0"}, {"depth", "20"}};
  for (const auto& [start, tick, without] : std::vector<std::array<double, 3>>{
           {1.7e9, 1, NAN}, {1.7e9, 1, 0}, {-1.7e18, 256, 0}, {1, 1e-12, 1}, {1e300, 1e290, 0}}) {
    for (const bool is_sparse : {false, true}) {
      if (is_sparse && std::isnan(without)) continue;
      SCOPED_TRACE(fmt::format("{} {} {} {}", start, tick, without, is_sparse));
      const auto path = [&, all = std::array{start, tick, without}](uint64_t seed) {
        const Rows rows = timed_rows(all[0], all[1], all[2], seed);
        return is_sparse ? libsvm(rows) : csv(rows);
      };
      DriverJob first = job(path(1), flags);
      first.validation = {path(2)};
      const Outcome outcome = run(first);
      EXPECT_LT(outcome.result["training"]["rmse"], 1e-4);
      EXPECT_LT(outcome.result["validation"]["rmse"], 1e-4);
      EXPECT_LT(predict(outcome.result, path(3))["rmse"], 1e-4);
      EXPECT_THAT(outcome.summary, HasSubstr("xgboost.json predicts differently"));
      const Flags more{{"model", keep(outcome.result)}, {"trees", "1"}, {"depth", "1"}};
      EXPECT_LT(run(job(path(4), more)).result["training"]["rmse"], 1e-4);
    }
  }
}

TEST_F(Gbdt, TimesOverAYearNeedNoThresholdThatXgboostLacks) {
  Rows rows;
  for (size_t r = 0; r < 20'000; ++r) {
    const double seconds = std::floor(3e7 * Random(16, 0, r).uniform());
    rows.push_back({1.7e9 + seconds, 0, 0, 0, std::sin(seconds / 1e6)});
  }
  const Outcome outcome = run(job(csv(rows), {{"depth", "10"}, {"learning-rate", "1"}}));
  EXPECT_LT(outcome.result["training"]["rmse"], 0.05);
  EXPECT_THAT(outcome.summary, testing::Not(HasSubstr("xgboost.json")));
}

}  // namespace
}  // namespace bsp::test
