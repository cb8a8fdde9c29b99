#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/apps/linear_data.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;

class Logreg : public LinearTest {
 protected:
  DriverJob job(const Rows& rows, AppFlags flags = {}) {
    return job_of("logreg", rows, std::move(flags));
  }
};

// Random walks, in which neighbours are nearly the same.
Rows correlated(Rows rows) {
  for (Row& row : rows) {
    std::partial_sum(row.begin(), row.end() - 1, row.begin());
    for (size_t j = 0; j + 1 < row.size(); ++j) row[j] *= std::pow(10, j % 3);
  }
  return rows;
}

TEST_F(Logreg, ReachesTheOptimumOnBadlyScaledFeaturesInFewPasses) {
  Rows rows = make_rows(2000, 7);
  for (Row& row : rows) {
    row[0] *= 1e7;
    row[1] *= 1e-5;
    row[2] = row[3] + 1e-3 * row[2];
  }
  const Outcome outcome = run(job(rows));
  expect_optimal(outcome.result, rows);
  EXPECT_EQ(outcome.result["l2"], 1.0 / 2000);
  EXPECT_LE(outcome.steps, 10);
}

TEST_F(Logreg, ReachesTheOptimumOfWideAndMulticlassProblems) {
  for (const size_t classes : {2, 4, 5}) {
    SCOPED_TRACE(classes);
    const Rows narrow = make_rows(900, 6, classes);
    expect_optimal(run(job(narrow)).result, narrow);
    const Rows wide = make_rows(300, 1100, classes);
    expect_optimal(run(job(wide)).result, wide, 1e-5);
    const Rows sparse = make_rows(1500, 1200, classes, 0.02);
    expect_optimal(run({"logreg", {libsvm(sparse)}, {}, 4}).result, sparse, 1e-4);
  }
}

TEST_F(Logreg, ChangesOverToTheFullHessianOnCorrelatedFeatures) {
  const Rows rows = correlated(make_rows(400, 1010));
  const Outcome outcome = run(job(rows));
  expect_optimal(outcome.result, rows);
  EXPECT_LE(outcome.steps, 450);  // About 350 products, and then a few Hessians.
}

TEST_F(Logreg, ManyClassesShareOneBlockOfTheHessianOnCorrelatedFeatures) {
  const Rows rows = correlated(make_rows(3000, 120, 36));
  const Outcome outcome = run(job(rows, {{"l2", "0.01"}}));
  expect_optimal(outcome.result, rows, 1e-4);
  EXPECT_LE(outcome.steps, 200);
}

TEST_F(Logreg, ASampledHessianCopesWithAFeatureThatItMisses) {
  Rows rows = make_rows(30'000, 3);
  for (size_t i = 0; i < rows.size(); ++i) rows[i][2] = i / 10 == 30 ? 100 * rows[i][2] : 0;
  const Outcome outcome = run(job(rows));
  expect_optimal(outcome.result, rows);
  EXPECT_LE(outcome.steps, 20);
}

TEST_F(Logreg, ReachesTheOptimumOfLassoAndElasticNet) {
  for (const size_t classes : {2, 3}) {
    for (const char* l2 : {"0", "0.001"}) {
      SCOPED_TRACE(fmt::format("{} classes, l2 {}", classes, l2));
      const Rows narrow = correlated(make_rows(500, 30, classes));
      const Rows sparse = make_rows(1000, 2100, classes, 0.01);
      const Json few = run(job(narrow, {{"l1", "0.05"}, {"l2", l2}})).result;
      const Json many = run({"logreg", {libsvm(sparse)}, {{"l1", "0.001"}, {"l2", l2}}, 3}).result;
      expect_optimal(few, narrow);
      expect_optimal(many, sparse, 1e-3);
    }
  }
}

TEST_F(Logreg, AWeakLassoOnMoreFeaturesThanRowsTakesAFewHundredPasses) {
  const Rows rows = make_rows(600, 4000, 2, 0.01);
  for (const auto& [l1, passes] : {std::pair{"1e-3", 200}, {"1e-5", 500}}) {
    const Outcome outcome = run({"logreg", {libsvm(rows)}, {{"l1", l1}, {"l2", "0"}}, 2});
    expect_optimal(outcome.result, rows, 1e-4);
    EXPECT_LE(outcome.steps, passes) << l1;
  }
}

TEST_F(Logreg, InputSortedByLabelTrainsAsWell) {
  Rows rows = make_rows(20'000, 2, 3);
  const Outcome shuffled = run(job(rows));
  std::ranges::sort(rows, {}, [](const Row& row) { return row.back(); });
  const Outcome sorted = run(job(rows));
  EXPECT_NEAR(sorted.result["objective"], shuffled.result["objective"], 1e-12);
  EXPECT_LE(sorted.steps, shuffled.steps + 2);
}

TEST_F(Logreg, AnOffsetInWideSparseInputChangesOnlyTheIntercept) {
  Rows rows = make_rows(600, 4300, 2, 0.005);
  for (size_t i = 0; i < rows.size(); ++i) rows[i][7] = std::sin(i) + rows[i].back() / 2;
  const Json plain = run({"logreg", {libsvm(rows)}, {}, 5}).result;
  for (Row& row : rows) row[7] += 1e9;
  const Json moved = run({"logreg", {libsvm(rows)}, {}, 5}).result;
  EXPECT_NEAR(moved["objective"], plain["objective"], 1e-7);
  EXPECT_NEAR(moved["weights"][7], plain["weights"][7], 1e-3);
}

TEST_F(Logreg, AnOffsetChangesOnlyTheIntercept) {
  Rows rows = make_rows(1000, 3);
  const Json plain = run(job(rows)).result;
  for (Row& row : rows) row[1] += 1e9;
  for (const Json& moved : {run(job(rows)).result, run({"logreg", {libsvm(rows)}}).result}) {
    EXPECT_EQ(moved["stopped"], "converged");
    EXPECT_NEAR(moved["objective"], plain["objective"], 1e-7);
    for (size_t j = 0; j < 3; ++j) EXPECT_NEAR(moved["weights"][j], plain["weights"][j], 1e-4);
    EXPECT_NEAR(moved["intercept"].get<double>() + 1e9 * moved["weights"][1].get<double>(),
                plain["intercept"], 1e-4);
  }
}

TEST_F(Logreg, OneWildValueDoesNotHideItsColumn) {
  Rows rows = make_rows(1000, 3);
  rows[0] = {0, 0, 0, 1};
  const Json tame = run(job(rows)).result;
  rows[0][1] = 1e10;
  const Json wild = run(job(rows)).result;
  EXPECT_NEAR(wild["weights"][1], tame["weights"][1], 0.01);
}

TEST_F(Logreg, ConstantAndRepeatedColumnsNeedNoPenalty) {
  Rows rows = make_rows(500, 4);
  for (Row& row : rows) {
    row[0] = 0.1;
    row[1] = row[2];
  }
  expect_optimal(run(job(rows, {{"l2", "0"}})).result, rows);
  expect_optimal(run({"logreg", {libsvm(rows)}, {{"l2", "0"}}}).result, rows);
}

TEST_F(Logreg, AWeightCountsLikeCopiesOfTheRow) {
  Rows weighted = make_rows(300, 3);
  Rows copies;
  for (size_t i = 0; i < weighted.size(); ++i) {
    copies.insert(copies.end(), i % 4, weighted[i]);
    weighted[i].insert(weighted[i].begin(), i % 4);
  }
  expect_optimal(run(job(weighted, {{"weight", "x0"}, {"l2", "0.01"}})).result, copies);
}

TEST_F(Logreg, EncodesTextAndGaps) {
  const std::string input = file("age,town,y\n1,b,no\n,a,yes\n5,,no\n3,a,no\n3,b,yes\n");
  const Outcome outcome = run({"logreg", {input}, {{"label", "y"}}, 8});
  EXPECT_EQ(outcome.result["features"],
            Json({"age", "age:missing", "town=a", "town=b", "town:missing"}));
  EXPECT_EQ(outcome.result["classes"], Json::array({"no", "yes"}));
  EXPECT_EQ(outcome.result["encoding"]["columns"][0]["mean"], 3);
  expect_optimal(outcome.result, {{1, 0, 0, 1, 0, 0},
                                  {3, 1, 1, 0, 0, 1},
                                  {5, 0, 0, 0, 1, 0},
                                  {3, 0, 1, 0, 0, 0},
                                  {3, 0, 0, 1, 0, 1}});
  EXPECT_THAT(outcome.summary, testing::AllOf(HasSubstr("town (2)"), HasSubstr("indicator: age")));
}

TEST_F(Logreg, PositiveSetsOneValueAgainstTheRest) {
  Rows rows = make_rows(400, 3, 3);
  const Json result = run(job(rows, {{"positive", "0"}})).result;
  EXPECT_EQ(result["classes"], Json::array({"not 0", 0}));
  for (Row& row : rows) row.back() = row.back() == 0;
  expect_optimal(result, rows);
}

TEST_F(Logreg, SaysWhenItHasNotConverged) {
  const Outcome cut = run(job(make_rows(400, 3), {{"iterations", "1"}}));
  EXPECT_EQ(cut.result["stopped"], "limit");
  EXPECT_THAT(cut.summary, HasSubstr("Did not converge"));

  const Outcome separable = run(job({{1, 0}, {2, 0}, {3, 1}, {9, 1}}, {{"l2", "0"}}));
  EXPECT_EQ(separable.result["stopped"], "early");
  EXPECT_THAT(separable.summary, HasSubstr("the classes are separable"));

  const Outcome partly = run(job({{0, 0}, {0, 1}, {1, 1}, {1, 1}}, {{"l2", "0"}}));
  EXPECT_THAT(partly.summary, HasSubstr("partly separable"));
}

TEST_F(Logreg, RefusesLabelsThatAreNoClasses) {
  EXPECT_THAT(refusal(job({{1, 4}, {2, 4}})), HasSubstr("only one class (4)"));
  EXPECT_THAT(refusal(job({{1, 0.5}, {2, 1.5}, {3, 2}})), HasSubstr("looks continuous"));
  EXPECT_THAT(refusal(job({{1, 0}, {2, 1}}, {{"positive", "2"}})), HasSubstr("which has 0, 1"));
  EXPECT_THAT(refusal(job(make_rows(50, 2, 3), {{"task", "binary"}})), HasSubstr("--positive"));
}

TEST_F(Logreg, ListsAllUnusableTextAtOnce) {
  std::string text = "full name,x,id,y\n";
  for (int i = 0; i < 60; ++i) text += fmt::format("n{0},{0},id{0},{1}\n", i, i % 2);
  EXPECT_THAT(refusal({"logreg", {file(text)}, {{"label", "y"}}}),
              HasSubstr("--ignore 'full name,id'"));
}

using SharedLogreg = SharedDataTest;

TEST_F(SharedLogreg, ReachesTheReferenceOptimum) {
  const std::map<std::string, std::string> labels = {{"tsv/binary.train", "1"},
                                                     {"guagua/lr/a.txt + b.txt", "3"},
                                                     {"shifu/cancer-judgement/train/part-00", "1"}};
  for (const auto& [key, reference] : expected_["logistic_regression"].items()) {
    SCOPED_TRACE(key);
    DriverJob job{"logreg", paths(key), {{"l2", "0.001"}}, 3};
    if (labels.contains(key)) job.flags.insert({{"label", labels.at(key)}, {"header", "no"}});
    const Json result = run(job).result;
    EXPECT_NEAR(result["objective"], reference["objective"], 1e-8);
    EXPECT_EQ(result["classes"][1], reference["positive_label"]);
    EXPECT_NEAR(result["intercept"], reference["intercept"], 1e-4);
    EXPECT_THAT(
        result["weights"].get<Row>(),
        testing::Pointwise(testing::DoubleNear(1e-4), reference["coefficients"].get<Row>()));
  }
}

}  // namespace
}  // namespace bsp::test
