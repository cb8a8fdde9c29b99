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
  // The weights above 0 then have a mean of 1, which is what small ones are scaled to.
  for (Row& row : weighted) row.back() /= 1.5;
  const Json mean_one = train(weighted, {{"depth", "3"}, {"weight", "x5"}});
  for (Row& row : weighted) row.back() *= 1e-9;
  const Json tiny = train(weighted, {{"depth", "3"}, {"weight", "x5"}});
  for (const Row& row : repeated) {
    ASSERT_NEAR(margin(model, row), margin(expected, row), 1e-4);
    ASSERT_NEAR(margin(tiny, row), margin(mean_one, row), 1e-4);
  }
}

// More values than bins, with zeros and gaps; and more categories than escape the handicap.
TEST_F(Gbdt, WholeWeightsGrowTheVeryTreesOfRepeatedRows) {
  for (const int classes : {0, 2, 3}) {
    std::string weighted = "a,b,town,x4,w\n";
    std::string repeated = "a,b,town,x4\n";
    for (uint64_t r = 0; r < 900; ++r) {
      Random random(17, 0, r);
      const double a = random.normal();
      const double b = random.below(3) == 0 ? 0 : random.normal();
      const uint64_t town = random.below(60);
      const double score = a - b + static_cast<double>(town % 2) + random.normal();
      const double label = classes == 0 ? score : (score > 0) + (classes == 3 && score > 1);
      const std::string line =
          fmt::format("{},{},t{},{}", a, r % 7 == 0 ? "" : fmt::to_string(b), town, label);
      const uint64_t weight = 1 + random.below(a > 0 || b == 0 ? 9 : 2);
      weighted += fmt::format("{},{}\n", line, weight);
      for (uint64_t copy = 0; copy < weight; ++copy) repeated += line + "\n";
    }
    for (Flags flags : {Flags{}, {{"forest", "true"}, {"subsample", "1"}, {"trees", "3"}}}) {
      const Json expected = run(job(file(repeated), flags)).result;
      flags["weight"] = "w";
      EXPECT_TRUE(run(job(file(weighted), flags)).result["trees"] == expected["trees"]) << classes;
    }
  }
}

TEST_F(Gbdt, ASampleForTheBinsFollowsTheWeights) {
  Rows rows;
  for (int r = 0; r < 20'000; ++r) {
    // Four rows have nine tenths of the weight.
    const bool is_heavy = r >= 100 && r < 104;
    rows.push_back({r + 1.0, 0, 0, 0, is_heavy ? r % 2 + 0.25 : 0.75, is_heavy ? 45'000.0 : 1});
  }
  const Json model = train(rows, {{"weight", "x5"}, {"bins", "32"}, {"learning-rate", "1"}});
  EXPECT_LT(model["training"]["rmse"], 0.1);  // With the four in one bin, 0.47.
}

TEST_F(Gbdt, AHeavyRowIsSampledAsItsRepeatsWouldBe) {
  for (const double weight : {5.0, 2000.0}) {
    const Rows rows{{0, 0, 0, 0, 0, 9 * weight},
                    {0, 0, 0, 0, 1, weight},
                    {1, 0, 0, 0, 0, weight},
                    {1, 0, 0, 0, 1, 9 * weight}};
    const Json model = train(rows, {{"weight", "x5"}, {"forest", "true"}, {"trees", "200"}});
    EXPECT_NEAR(probabilities(model, rows[0])[1], 0.1, 0.01);
    const double expected = 0.632 * 20 * weight;
    double mean = 0;
    double variance = 0;
    for (const Json& tree : model["trees"]) {
      mean += tree["cover"][0].get<double>() / 200;
      variance += std::pow(tree["cover"][0].get<double>() - expected, 2) / 200;
    }
    EXPECT_NEAR(mean / expected, 1, 0.02);
    EXPECT_NEAR(variance / (expected * (1 - 0.632)), 1, 0.3);  // That of a binomial.
  }
}

TEST_F(Gbdt, FeaturesMayBeOfAnyScale) {
  const Flags flags{{"task", "regression"}, {"learning-rate", "1"}, {"l2", "0"}};
  for (const double scale : {1e-49, 1e-300, 1e-42, 1e60, 1e300}) {
    // The label follows the first column, of which most is so small or large; some is 0 or 1.
    Rows rows;
    for (int r = 0; r < 400; ++r) {
      const int step = r % 3 == 0 ? r / 3 % 9 - 4 : 0;
      rows.push_back(
          {r % 50 == 1 ? 1 : step * scale, 0, 0, 0, r % 50 == 1 ? 7.5 : step * step + step});
    }
    Rows mostly_zero = rows;
    mostly_zero.resize(2000, Row(5));
    for (const std::string& path : {csv(rows), libsvm(rows), libsvm(mostly_zero)}) {
      const Outcome outcome = run(job(path, flags));
      EXPECT_LT(outcome.result["training"]["rmse"], 1e-4) << scale << path;
      EXPECT_LT(predict(outcome.result, path)["rmse"], 1e-4) << scale << path;
      EXPECT_EQ(outcome.files.contains("xgboost.json"), scale == 1e-42) << scale << path;
    }
  }
}

TEST_F(Gbdt, NumbersThatDifferByRoundingAloneAreOne) {
  for (const double size : {1.0, 1200.3, 1e25}) {
    Rows rows;
    for (int r = 0; r < 200; ++r) {
      const auto blurred = [r](double number) {
        return r % 2 ? std::nextafter(number, 0) : number;
      };
      rows.push_back({blurred(size), blurred(r % 4 < 2 ? 1500.1 : 2500.1), 0, 0, r % 2 + 0.5});
    }
    for (const std::string& path : {csv(rows), libsvm(rows)}) {
      EXPECT_TRUE(run(job(path, {{"task", "regression"}})).result["importance"].empty()) << size;
    }
  }
}

TEST_F(Gbdt, LabelsBeyondFloatsHaveAUnit) {
  const Rows rows = make_rows(400, 18);
  const Json plain = train(rows, {{"holdout", "0.2"}, {"min-gain", "30"}});
  for (const int exponent : {-400, -70, 70, 400}) {
    const double scale = std::ldexp(1.0, exponent);
    Rows scaled = rows;
    for (Row& row : scaled) row.back() *= scale;
    Flags flags{
        {"holdout", "0.2"}, {"trees", "4"}, {"min-gain", fmt::to_string(30 * scale * scale)}};
    flags["model"] = keep(train(scaled, flags));
    flags["trees"] = "6";
    const Outcome outcome = run(job(csv(scaled), flags));
    for (const char* rows_of : {"training", "validation"}) {
      EXPECT_NEAR(outcome.result[rows_of]["rmse"].get<double>() / scale, plain[rows_of]["rmse"],
                  1e-4);
    }
    EXPECT_NEAR(predict(outcome.result, csv(scaled))["rmse"].get<double>() / scale,
                predict(plain, csv(rows))["rmse"], 1e-4);
    EXPECT_EQ(outcome.result["format"], 2);
    EXPECT_EQ(outcome.files.contains("xgboost.json"), std::abs(exponent) == 70);
    EXPECT_THAT(refusal(job(csv(rows), flags)), HasSubstr("another scale"));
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
    EXPECT_EQ(model.contains("no_xgboost"), offset != 0);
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
      EXPECT_THAT(outcome.summary, HasSubstr("There is no xgboost.json"));
      EXPECT_FALSE(outcome.files.contains("xgboost.json"));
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
  EXPECT_TRUE(outcome.files.contains("xgboost.json"));
  EXPECT_EQ(outcome.result["format"], 1);
}

}  // namespace
}  // namespace bsp::test
