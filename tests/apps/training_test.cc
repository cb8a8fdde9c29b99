// What all trainers share, seen directly or through logreg.
#include "apps/common/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/common/sparse.h"
#include "apps/linear/sparse_sum.h"
#include "tests/apps/linear_data.h"

namespace bsp::test {
namespace {

using apps::AucSketch;
using testing::HasSubstr;

double exact_auc(const std::vector<AucSketch::Bucket>& rows) {
  Row negatives;
  for (const auto& row : rows) {
    if (row.negative > 0) negatives.push_back(row.score);
  }
  std::ranges::sort(negatives);
  double pairs = 0;
  for (const auto& row : rows) {
    const auto [first, end] = std::ranges::equal_range(negatives, row.score);
    pairs += row.positive * ((first - negatives.begin()) + (end - first) / 2.0);
  }
  return pairs / negatives.size() / (rows.size() - negatives.size());
}

TEST(Auc, IsAccurateWhateverTheScoresAndThePartitions) {
  using Shape = double (*)(double);
  const std::vector<std::pair<Shape, double>> cases = {
      {[](double x) { return x; }, 0.5},
      {[](double x) { return x; }, 0.001},
      {[](double x) { return -3 + 1e-9 * x; }, 0.5},
      {[](double x) { return x < 0 ? std::round(x) : std::exp(40 * x); }, 0.2}};
  for (const auto& [shape, share] : cases) {
    constexpr size_t kParts = 8;
    constexpr size_t kEach = 40'000;
    Random random(3, 0, 0);
    std::vector<AucSketch::Bucket> rows;
    // Sorted by label, so that most partitions have one class.
    for (size_t row = 0; row < kParts * kEach; ++row) {
      const double positive = row < share * kParts * kEach;
      rows.push_back({shape(positive + random.normal()), positive, 1 - positive});
    }
    std::vector<AucSketch> parts(kParts);
    for (size_t part = 0; part < kParts; ++part) {
      parts[part].add({&rows[part * kEach], &rows[part * kEach] + kEach});
    }
    for (size_t gap = 1; gap < kParts; gap *= 2) {
      for (size_t part = 0; part < kParts; part += 2 * gap) parts[part].reduce(parts[part + gap]);
    }
    EXPECT_NEAR(parts[0].auc(), exact_auc(rows), 1e-5);
  }
}

TEST(Objective, SlopesAndCurvaturesAreTheLossesDerivatives) {
  for (const apps::Task task :
       {apps::Task::kBinary, apps::Task::kMulticlass, apps::Task::kRegression}) {
    const size_t outputs = task == apps::Task::kMulticlass ? 3 : 1;
    const Row labels{0, 1, 1, 0, 1};
    const Row weights{1, 2, 0, 0.5, 3};
    const apps::LabelView<double> view{task, outputs, 5, labels.data(), weights.data()};
    Row scores(outputs * 5);
    for (size_t i = 0; i < scores.size(); ++i) scores[i] = 3 * std::sin(i);
    Row slopes = scores;
    Row curvatures = scores;
    const double loss = activate(view, slopes.data());
    differentiate(view, slopes.data(), slopes.data(), curvatures.data());
    for (size_t i = 0; i < scores.size(); ++i) {
      constexpr double kStep = 1e-4;
      const auto loss_at = [&](double change) {
        Row moved = scores;
        moved[i] += change;
        return activate(view, moved.data());
      };
      EXPECT_NEAR(slopes[i], (loss_at(kStep) - loss_at(-kStep)) / 2 / kStep, 1e-7);
      EXPECT_NEAR(curvatures[i], (loss_at(kStep) + loss_at(-kStep) - 2 * loss) / kStep / kStep,
                  1e-5);
    }
  }
}

TEST(SparseSum, HasTheBitsOfASumArray) {
  constexpr size_t kSize = 4000;
  for (const uint64_t gap : {2, 100, 3000}) {
    Random random(1, gap, 0);
    std::vector<apps::SparseSum<float>> lists(16);
    std::vector<SumArray<float>> arrays(16, SumArray<float>(kSize));
    for (size_t part = 0; part < 16; ++part) {
      std::vector<uint32_t> used;
      for (size_t at = random.below(gap); at < kSize; at += 1 + random.below(gap))
        used.push_back(at);
      auto [places, values] = lists[part].assign(kSize, used.size());
      for (const uint32_t at : used) arrays[part][*places++ = at] = *values++ = random.normal();
    }
    for (size_t step = 1; step < 16; step *= 2) {
      for (size_t part = 0; part < 16; part += 2 * step) {
        lists[part].reduce(lists[part + step]);
        arrays[part].reduce(arrays[part + step]);
      }
    }
    EXPECT_TRUE(std::ranges::equal(lists[0].all(), arrays[0])) << gap;
  }
}

TEST(PerFeature, MergesTheFeaturesOfAllPartitions) {
  using Sums = apps::PerFeature<Sum<double>>;
  const auto sums_of = [](const SparseRows& rows) {
    return Sums::of(rows, [&](const auto& sum_of) {
      for (size_t entry = 0; entry < rows.values.size(); ++entry)
        sum_of(entry) += rows.values[entry];
    });
  };
  Sums total = sums_of({});
  total.reduce(sums_of({{0, 2, 4}, {7, 4'000'000'000, 2, 7}, {1, 2, 4, 8}}));
  total.reduce(sums_of({}));
  total.reduce(sums_of({{0, 3}, {0, 7, 9}, {16, 32, 64}}));
  EXPECT_THAT(total.features, testing::ElementsAre(0, 2, 7, 9, 4'000'000'000));
  EXPECT_EQ(Row(total.values.begin(), total.values.end()), (Row{16, 4, 41, 64, 2}));
}

TEST(Encoding, LaysOutNumbersAndThenIndicators) {
  const Schema schema{
      .rows = 2,
      .columns = {
          {.name = "y", .role = Column::Role::kLabel, .count = 2},
          {.name = "town", .type = Column::Type::kText, .count = 2, .categories = {"a", "b"}},
          {.name = "empty", .missing = 2},
          {.name = "x", .count = 1, .missing = 1, .mean = 5}}};
  Table table{
      .rows = 2, .numbers = {{0, 1}, {}, {NAN, NAN}, {5, NAN}}, .codes = {{}, {1, 0}, {}, {}}};
  const apps::Encoding encoding(schema);
  std::vector<std::string> names(encoding.width());
  for (size_t feature = 0; feature < names.size(); ++feature)
    names[feature] = encoding.name(feature);
  EXPECT_THAT(names, testing::ElementsAre("x", "town=a", "town=b", "x:missing"));
  EXPECT_THAT(encoding.text_features(), testing::ElementsAre(testing::FieldsAre("town", 1, 3)));
  EXPECT_EQ(encoding.dense_rows<double>(table, 2, [](size_t, double x) { return 2 * x; }),
            (Row{10, 0, 10, 0}));
  EXPECT_THAT(encoding.take_sparse(table).indices, testing::ElementsAre(1, 0, 2));
  EXPECT_EQ(encoding.summary(),
            "Left out, as they have no values: empty\n"
            "One feature for each category: town (2)\n"
            "Gaps filled with the mean, plus an indicator: x\n");
}

class Training : public LinearTest {
 protected:
  DriverJob job(const Rows& rows, AppFlags flags = {}) {
    return job_of("logreg", rows, std::move(flags));
  }
};

TEST_F(Training, TheAucIsThePublishedModelsWhereverStepsEndIt) {
  const std::string rows = file("a,b,y\n1,9,0\n2,1,1\n3,4,1\n0,3,0\n4,8,0\n1,2,0\n2,7,1\n");
  for (const uint64_t steps : {2, 3, 4, 0}) {
    const Outcome model = run({"logreg", {rows}, {{"label", "y"}}, 2, steps, 1, {rows}});
    const Json scored = run({"predict", {rows}, {{"model", saved(model)}}}).result;
    EXPECT_NEAR(model.result["validation"]["auc"], scored["auc"], 1e-9) << steps;
    EXPECT_NEAR(model.result["validation"]["logloss"], scored["logloss"], 1e-6) << steps;
  }
}

TEST_F(Training, ValidationRowsShapeNothing) {
  DriverJob job{"logreg", {file("x,town,y\n1,a,0\n2,b,1\n3,a,1\n0,b,0\n")}, {{"label", "y"}}, 2};
  const Json alone = run(job).result;
  job.validation = {file("x,town,y\n1000,new,1\n,,0\n")};
  Json result = run(job).result;
  EXPECT_EQ(result["validation"]["rows"], 2);
  EXPECT_EQ(result["validation"]["auc"], 1);
  EXPECT_EQ(result["unseen_cells"], Json({{"town", 1}}));
  result.erase("validation");
  result.erase("unseen_cells");
  EXPECT_EQ(result, alone);

  job.validation = {file("x,town,y\n1,a,2\n")};
  EXPECT_THAT(refusal(job), HasSubstr("has 2 in validation rows"));
}

TEST_F(Training, HoldoutIsKeyedByRowAndSeed) {
  const Rows rows = make_rows(1000, 3);
  DriverJob job = this->job(rows, {{"holdout", "0.25"}});
  const Json first = run(job).result;
  EXPECT_NEAR(first["validation"]["rows"], 250, 50);
  EXPECT_EQ(first["rows"].get<int>() + first["validation"]["rows"].get<int>(), 1000);
  job.partitions = 17;
  EXPECT_NEAR(run(job).result["validation"]["logloss"], first["validation"]["logloss"], 1e-7);
  job.seed = 2;
  EXPECT_NE(run(job).result["validation"]["auc"], first["validation"]["auc"]);

  // The model has seen none of those rows.
  Table training{.rows = 1000, .numbers = {Row(1000)}};
  std::iota(training.numbers[0].begin(), training.numbers[0].end(), 0);
  Table held;
  apps::TrainingOptions{.holdout = 0.25}.hold_out(training, held, 1);
  Rows kept;
  for (const double row : training.numbers[0]) kept.push_back(rows[row]);
  expect_optimal(first, kept);
}

TEST_F(Training, EarlyStoppingKeepsTheBestModel) {
  DriverJob job = this->job(make_rows(120, 60), {{"l2", "1e-8"}, {"early-stopping", "2"}});
  job.validation = {csv(make_rows(500, 60))};
  const Outcome outcome = run(job);
  EXPECT_EQ(outcome.result["stopped"], "early");
  EXPECT_THAT(outcome.summary, HasSubstr("Stopped early"));
  job.flags.erase("early-stopping");
  const int best = outcome.result["iterations"];
  job.flags["iterations"] = std::to_string(best);
  EXPECT_EQ(run(job).result["weights"], outcome.result["weights"]);
  job.flags["iterations"] = std::to_string(best + 1);
  EXPECT_GT(run(job).result["validation"]["logloss"], outcome.result["validation"]["logloss"]);
}

TEST_F(Training, AWarmStartMatchesFeaturesByName) {
  Rows rows = make_rows(900, 4, 3);
  for (Row& row : rows) row[2] += 1000;
  const Outcome cold = run(job(rows, {{"ignore", "x0"}}));
  const Outcome same = run(job(rows, {{"ignore", "x0"}, {"model", saved(cold)}}));
  EXPECT_LE(same.result["iterations"], 1);
  EXPECT_GE(cold.result["iterations"], 3);
  const Outcome wider = run(job(rows, {{"model", saved(cold)}}));
  EXPECT_THAT(wider.summary, HasSubstr("which has 3 of them"));
  expect_optimal(wider.result, rows);
}

TEST_F(Training, RefusesWeightsThatLeaveNothingToLearnOrToJudgeBy) {
  EXPECT_THAT(refusal(job({{0, 1, 0}, {1, 2, 1}}, {{"weight", "x0"}})),
              HasSubstr("only one class"));
  DriverJob blind = job({{1, 1, 0}, {1, 2, 1}}, {{"weight", "x0"}, {"early-stopping", "2"}});
  blind.validation = {csv({{0, 1, 0}, {0, 2, 1}})};
  EXPECT_THAT(refusal(blind), HasSubstr("every weight is 0"));
}

TEST_F(Training, RefusesOptionsThatContradictEachOther) {
  const Rows rows = make_rows(50, 2);
  EXPECT_THAT(refusal(job(rows, {{"early-stopping", "3"}})), HasSubstr("add --validation"));
  EXPECT_THAT(refusal(job(rows, {{"holdout", "1e-9"}})), HasSubstr("none to validate on"));
  EXPECT_THAT(refusal(job(rows, {{"model", saved(run(job_of("linreg", rows)))}})),
              HasSubstr("from a model of linreg"));
  EXPECT_THAT(refusal(job(rows, {{"model", saved(run(job(rows)))}, {"positive", "0"}})),
              HasSubstr("predicts 1 against 0"));
  DriverJob both = job(rows, {{"holdout", "0.5"}});
  both.validation = both.inputs;
  EXPECT_THAT(refusal(both), HasSubstr("--holdout cannot go with"));
}

}  // namespace
}  // namespace bsp::test
