// Random forests of classes.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tests/apps/gbdt_fixture.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;

const Flags kOneWholeTree{{"forest", "true"},
                          {"trees", "1"},
                          {"subsample", "1"},
                          {"colsample-node", "1"},
                          {"task", "multiclass"}};

// The sum over classes of count^2 / rows, which rises as the Gini impurity falls.
double purity(const Rows& rows) {
  std::map<double, double> counts;
  for (const Row& row : rows) ++counts[row.back()];
  double sum = 0;
  for (const auto& [label, count] : counts) sum += count * count / rows.size();
  return sum;
}

double best_gain(const Rows& rows) {
  double best = 0;
  for (size_t j = 0; j < 4; ++j) {
    for (int cut = -4; cut < 40; ++cut) {
      for (const bool missing_right : {false, true}) {
        std::array<Rows, 2> sides;
        for (const Row& row : rows) {
          sides[std::isnan(row[j]) ? missing_right : row[j] >= cut].push_back(row);
        }
        best = std::max(best, purity(sides[0]) + purity(sides[1]) - purity(rows));
      }
    }
  }
  return best;
}

Rows with_many_classes(Rows rows) {
  for (Row& row : rows) row.back() = std::clamp(std::round(row.back()), -3.0, 3.0) + 3;
  return rows;
}

TEST_F(Gbdt, AForestsMeanProbabilityIsTheShareOfARareClass) {
  for (const int classes : {2, 3}) {
    const auto noise = [&](uint64_t seed) {
      Rows rows;
      for (size_t r = 0; r < 3000; ++r) {
        Random random(seed, 0, r);
        const double label = r % 10 == 0 ? 1 : classes == 3 && r % 2 == 0 ? 2 : 0;
        rows.push_back({random.uniform(), random.uniform(), 0, 0, label});
      }
      return rows;
    };
    const Json model = train(noise(1), {{"forest", "true"}, {"trees", "20"}});
    EXPECT_EQ(model["trees"].size(), 20);
    EXPECT_EQ(model["format"], 2);
    double mean = 0;
    for (const Row& row : noise(2)) mean += probabilities(model, row)[1] / 3000;
    EXPECT_NEAR(mean, 0.1, 0.01) << classes;
  }
}

TEST_F(Gbdt, PredictGivesTheMeanOfTheLeavesProbabilities) {
  for (const int classes : {2, 3}) {
    const Json model = train(with_classes(make_rows(500, 20), classes), {{"forest", "true"}});
    const Rows rows = with_classes(make_rows(300, 21), classes);
    double loss = 0;
    for (const Row& row : rows) {
      const Row found = probabilities(model, row);
      ASSERT_NEAR(std::accumulate(found.begin(), found.end(), 0.0), 1, 1e-6);
      ASSERT_GT(std::ranges::min(found), 1e-4);
      loss -= std::log(found[row.back()]) / rows.size();
    }
    EXPECT_NEAR(predict(model, csv(rows))["logloss"], loss, 1e-4);
  }
}

// The root is summed, and the nodes of few rows are listed.
TEST_F(Gbdt, EveryNodeOfATreeOfClassesHasTheBestSplitByGini) {
  const Rows rows = with_many_classes(make_rows(500, 22));
  Flags flags = kOneWholeTree;
  flags["depth"] = "6";
  const Json tree = train(rows, flags)["trees"][0];
  ASSERT_GT(tree["left"].size(), 60);
  std::vector<Rows> members(tree["left"].size());
  members[0] = rows;
  for (size_t node = 0; node < members.size(); ++node) {
    const Rows& own = members[node];
    EXPECT_EQ(tree["cover"][node], own.size());
    if (const size_t left = tree["left"][node]) {
      for (const Row& row : own) members[child(tree, node, row)].push_back(row);
      const double gain = purity(members[left]) + purity(members[left + 1]) - purity(own);
      EXPECT_NEAR(gain, best_gain(own), 1e-9) << node;
      EXPECT_NEAR(tree["gain"][node], gain, 1e-4) << node;
      continue;
    }
    const Json& shares = tree["shares"][std::to_string(node)];
    for (size_t i = 0; i < shares[0].size(); ++i) {
      const auto is_of_class = [&](const Row& row) { return row.back() == shares[0][i]; };
      EXPECT_NEAR(shares[1][i], 0.999 * std::ranges::count_if(own, is_of_class) / own.size(), 1e-6);
    }
  }
}

TEST_F(Gbdt, ATreeOfClassesIsTheSameInAnyPartitionsAndItsLossIsThatOfPredict) {
  const Rows rows = with_many_classes(make_rows(2000, 23, /*with_gaps=*/false));
  for (const std::string& path : {csv(rows), libsvm(rows)}) {
    DriverJob forest = job(path, {{"forest", "true"}, {"trees", "3"}, {"task", "multiclass"}});
    const Json model = run(forest).result;
    EXPECT_NEAR(predict(model, path)["logloss"], model["training"]["logloss"], 1e-5);
    forest.partitions = 64;
    EXPECT_EQ(run(forest).result["trees"], model["trees"]);
  }
}

// Only a rare feature of its own tells each class, among many that most nodes lack.
TEST_F(Gbdt, ATreeOfClassesFindsTheFewSparseFeaturesThatCanSplitANode) {
  std::string text;
  for (int r = 0; r < 600; ++r)
    text += fmt::format("{} {}:{}\n", r % 30 % 5, 1 + r % 30, r % 2 * 2 - 1);
  Flags flags = kOneWholeTree;
  flags["colsample-node"] = "0.04";
  flags["depth"] = "40";
  const std::string path = file(text, ".libsvm");
  EXPECT_LT(predict(run(job(path, flags)).result, path)["logloss"], 1e-3);
}

TEST_F(Gbdt, TwoSplitsPartThreeClassesByFewOrManyCategories) {
  for (const int categories : {9, 600}) {
    std::string text = "town,x4\n";
    for (int r = 0; r < 20 * categories; ++r) {
      const int town = r % categories;
      text += fmt::format("{},{}\n", town == 1 ? "" : fmt::format("t{}", town), "abc"[town % 3]);
    }
    const std::string path = file(text);
    const Json model = run(job(path, kOneWholeTree)).result;
    EXPECT_EQ(model["trees"][0]["left"].size(), 5) << categories;
    EXPECT_LT(predict(model, path)["logloss"], 1e-3) << categories;
  }
}

TEST_F(Gbdt, ManyCategoriesWithoutMeaningDoNotSpoilAForestOfClasses) {
  std::string text = "town,size,x4\n";
  for (uint64_t r = 0; r < 4000; ++r) {
    Random random(24, 0, r);
    const double size = random.normal();
    const double score = size + 0.5 * random.normal();
    text += fmt::format("t{},{},{}\n", random.below(500), size, (score > -0.5) + (score > 0.5));
  }
  const Json model = run(job(file(text), {{"forest", "true"}, {"depth", "4"}})).result;
  EXPECT_EQ(model["importance"][0]["feature"], "size");
  EXPECT_GT(model["importance"][0]["gain"], 0.95);
}

TEST_F(Gbdt, RefusesToAddToAForestOfLogOddsAndToScoreDamagedShares) {
  const std::string path = csv(with_classes(make_rows(200, 25), 3));
  Json log_odds = run(job(path, {})).result;
  log_odds["forest"] = true;
  EXPECT_THAT(refusal(job(path, {{"forest", "true"}, {"model", keep(log_odds)}})),
              HasSubstr("averages log-odds"));

  const Json model = run(job(path, {{"forest", "true"}})).result;
  const std::string leaf = "/trees/0/shares/" + model["trees"][0]["shares"].begin().key();
  const auto shares = [](const char* text) { return Json::parse(text); };
  for (const auto& [place, value] :
       std::vector<std::pair<std::string, Json>>{{leaf, shares("[[3],[1]]")},
                                                 {leaf, shares("[[1,0],[0.5,0.5]]")},
                                                 {leaf, shares("[[0,1],[1]]")},
                                                 {"/trees/0/shares/0", shares("[[0],[1]]")},
                                                 {"/prior", Row{0.5, 0.5}}}) {
    Json damaged = model;
    damaged[Json::json_pointer(place)] = value;
    EXPECT_THAT(
        refusal({.plugin = "predict", .inputs = {path}, .flags = {{"model", keep(damaged)}}}),
        HasSubstr("damaged"))
        << place << value;
  }
}

}  // namespace
}  // namespace bsp::test
