#include <algorithm>
#include <cmath>
#include <sstream>

#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using Kmeans = AppTest;
using SharedKmeans = SharedDataTest;

// Row i is of cluster i % clusters, with unit noise on each feature that the cluster has.
Rows make_rows(size_t count, size_t features, size_t clusters, double spread, double density = 1) {
  Random noise(3, 0, 0);
  Rows rows(count, Row(features));
  for (size_t i = 0; i < count; ++i) {
    Random center(4, 0, i % clusters);
    for (double& cell : rows[i]) {
      if (center.uniform() < density) cell = spread * center.normal() + noise.normal();
    }
  }
  return rows;
}

Rows with_label(Rows rows) {
  for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(1000.0 * (i % 2));
  return rows;
}

Row squared_distances(const Row& row, const Rows& centers) {
  Row distances;
  for (const Row& center : centers) {
    double& distance = distances.emplace_back(0);
    for (size_t j = 0; j < center.size(); ++j) distance += std::pow(row.at(j) - center[j], 2);
  }
  return distances;
}

Rows centers_of(const Json& result) {
  if (result["centers"][0].is_array()) return result["centers"];
  Rows centers;
  for (const Json& center : result["centers"]) {
    Row& full = centers.emplace_back(result["features"].size());
    for (size_t i = 0; const size_t place : center["places"])
      full.at(place) = center["values"][i++];
  }
  return centers;
}

// Assigns the rows to the published centers by brute force.
void expect_consistent(const Json& result, const Rows& rows, double tolerance = 1e-11) {
  const Rows centers = centers_of(result);
  ASSERT_EQ(centers.at(0).size(), rows[0].size());
  std::vector<uint64_t> sizes(centers.size());
  double inertia = 0;
  for (const Row& row : rows) {
    const Row distances = squared_distances(row, centers);
    const auto nearest = std::ranges::min_element(distances);
    inertia += *nearest;
    ++sizes[nearest - distances.begin()];
  }
  EXPECT_NEAR(result["inertia"], inertia, tolerance * inertia);
  EXPECT_EQ(result["sizes"], Json(sizes));
}

TEST_F(Kmeans, FindsEveryClusterHoweverFarApart) {
  for (const double spread : {30.0, 1e9, 1e20}) {
    SCOPED_TRACE(spread);
    const Rows rows = make_rows(2000, 7, 40, spread);
    const Json result = run({"kmeans", {csv(rows)}, {{"k", "40"}}, 3}).result;
    expect_consistent(result, rows);
    EXPECT_THAT(result["sizes"].get<Row>(), testing::Each(50));
  }
}

TEST_F(Kmeans, FindsATinyFarClusterBesideALargeOffset) {
  Rows rows = make_rows(5000, 2, 2, 20);
  rows[1234][0] = 1e6;
  for (Row& row : rows) row[1] += 1e9;
  const Json result = run({"kmeans", {csv(rows)}, {{"k", "3"}}, 4}).result;
  expect_consistent(result, rows);
  EXPECT_THAT(result["sizes"].get<Row>(), testing::UnorderedElementsAre(1, 2499, 2500));
}

TEST_F(Kmeans, InertiaIsThatOfTheCentersWhereverItStops) {
  const Rows rows = make_rows(3000, 5, 1, 0);
  DriverJob job{"kmeans", {csv(with_label(rows))}, {{"k", "20"}, {"label", "x5"}}, 3};
  const Json converged = run(job).result;
  expect_consistent(converged, rows);
  EXPECT_EQ(converged["stopped"], "converged");

  job.flags["iterations"] = "2";
  const Outcome cut = run(job);
  expect_consistent(cut.result, rows);
  EXPECT_EQ(cut.result["iterations"], 2);
  EXPECT_GT(cut.result["inertia"], converged["inertia"]);
  EXPECT_THAT(cut.summary, HasSubstr("Did not converge"));

  job.steps = cut.steps - 1;
  expect_consistent(run(job).result, rows);
  job.steps = 2;
  EXPECT_ANY_THROW(run(job));
}

TEST_F(Kmeans, ClustersSparseRows) {
  for (const size_t features : {30, 300}) {
    const Rows rows = make_rows(600, features, 6, 20, 0.3);
    const Json result = run({"kmeans", {libsvm(with_label(rows))}, {{"k", "6"}}, 3}).result;
    Rows seen = rows;  // The file does not show features past the last that occurs.
    for (Row& row : seen) row.resize(result["features"].size());
    expect_consistent(result, seen);
    EXPECT_THAT(result["sizes"].get<Row>(), testing::Each(100));
  }
}

// Most rows share features with some centers only, and they change clusters from round to round.
TEST_F(Kmeans, CentersOfSparseAndOfMixedRowsAreTheMeansOfTheNearest) {
  Random random(5, 0, 0);
  Rows sparse(800, Row(200));
  Rows mixed(800, Row(2 + 200));
  std::string text = "x,y,a,b\n";
  for (size_t r = 0; r < sparse.size(); ++r) {
    for (int i = 0; i < 6; ++i) sparse[r][std::pow(200, random.uniform())] = random.normal();
    const size_t other = r < 100 ? r : random.below(3);
    mixed[r][2 + r % 100] = mixed[r][102 + other] = 1;
    for (const size_t j : {0, 1})
      text += std::to_string(mixed[r][j] = random.below(64) / 32.0) + ",";
    text += "a" + std::to_string(100 + r % 100) + ",b" + std::to_string(100 + other) + "\n";
  }
  sparse[0].back() = 1;
  for (const auto& [input, rows] :
       {std::pair{libsvm(with_label(sparse)), sparse}, {file(text), mixed}}) {
    const Outcome outcome = run({"kmeans", {input}, {{"k", "20"}, {"tolerance", "1e-14"}}, 5});
    expect_consistent(outcome.result, rows);
    EXPECT_GE(outcome.result["iterations"], 3);
    const Rows centers = centers_of(outcome.result);
    Rows pulls(centers.size(), Row(rows[0].size()));
    for (const Row& row : rows) {
      const Row distances = squared_distances(row, centers);
      const size_t c = std::ranges::min_element(distances) - distances.begin();
      for (size_t j = 0; j < row.size(); ++j) pulls[c][j] += row[j] - centers[c][j];
    }
    EXPECT_THAT(pulls, testing::Each(testing::Each(testing::DoubleNear(0, 1e-9))));
    const Json again = run({"kmeans", {input}, {{"model", saved(outcome)}}, 5}).result;
    EXPECT_EQ(again["centers"], outcome.result["centers"]);
  }
}

// Any two rows are nearly as far apart as any others, and each is far from its topic's mean.
TEST_F(Kmeans, FindsTheTopicsOfDocumentsAndLeavesNoRowOnItsOwn) {
  constexpr size_t kTopics = 5;
  constexpr size_t kEach = 800;
  Random random(6, 0, 0);
  std::string text;
  for (size_t r = 0; r < kTopics * kEach; ++r) {
    text += "0";
    for (size_t word = 0; word < 40; ++word) {
      const size_t choice = word < 10 ? r % kTopics * 10 + random.below(10) : random.below(500);
      text += " " + std::to_string(1 + 500 * word + choice) + ":1";
    }
    text += "\n";
  }
  const std::string path = file(text, ".libsvm");
  for (const uint32_t partitions : {1, 100}) {
    const Json result = run({"kmeans", {path}, {{"k", "5"}}, partitions}).result;
    EXPECT_THAT(result["sizes"].get<Row>(), testing::Each(testing::DoubleNear(kEach, 8)));
  }
}

TEST_F(Kmeans, SparseCentersAreNoLargerThanTheirRows) {
  std::string text = "0\n";
  for (int i = 1; i < 300; ++i) text += "0 " + std::to_string(1000 * i) + ":2\n";
  Outcome outcome = run({"kmeans", {file(text, ".libsvm")}, {{"k", "300"}}, 3});
  EXPECT_EQ(outcome.result["inertia"], 0);
  EXPECT_THAT(outcome.result["centers"],
              testing::Contains(Json::parse(R"({"places": [6999], "values": [2]})")));
  for (const char* center :
       {R"({"places": [299000], "values": [1]})", R"({"places": [1], "values": []})",
        R"({"places": [2, 1], "values": [1, 1]})"}) {
    outcome.result["centers"][0] = Json::parse(center);
    outcome.files["result.json"] = outcome.result.dump();
    EXPECT_THAT(refusal({"kmeans", {file(text, ".libsvm")}, {{"model", saved(outcome)}}}),
                HasSubstr("do not fit"));
  }
}

TEST_F(Kmeans, GivesEachDistinctRowACenterWhenKIsGreater) {
  Rows rows;
  for (int i = 0; i < 900; ++i) rows.push_back({i == 7 ? 0.7 : 0.1 * (i % 2), 1});
  const Outcome outcome = run({"kmeans", {csv(rows)}, {{"k", "5"}}, 4});
  EXPECT_THAT(outcome.result["centers"].get<Rows>(),
              testing::UnorderedElementsAre(Row{0, 1}, Row{0.1, 1}, Row{0.7, 1}));
  EXPECT_EQ(outcome.result["inertia"], 0);
  EXPECT_THAT(outcome.summary, HasSubstr("no more distinct rows"));
}

TEST_F(Kmeans, EncodesTextAndGapsWithEmptyPartitions) {
  const Json result = run({"kmeans", {file("x,t\n1,a\n,b\n3,a\n")}, {{"k", "1"}}, 9}).result;
  EXPECT_EQ(result["features"], Json({"x", "x:missing", "t=a", "t=b"}));
  expect_consistent(result, {{1, 0, 1, 0}, {2, 1, 0, 1}, {3, 0, 1, 0}});
}

TEST_F(Kmeans, RestartsKeepTheBestRun) {
  const Rows rows = make_rows(1500, 6, 1, 0);
  DriverJob job{"kmeans", {csv(rows)}, {{"k", "12"}}, 3};
  std::vector<double> inertias;
  for (const char* restarts : {"1", "2", "4", "8"}) {
    job.flags["restarts"] = restarts;
    const Json result = run(job).result;
    expect_consistent(result, rows);
    inertias.push_back(result["inertia"]);
  }
  EXPECT_TRUE(std::ranges::is_sorted(inertias, std::greater()));
  EXPECT_LT(inertias.back(), inertias.front());

  // --steps may end the job while the second run is being seeded.
  job.flags["restarts"] = "1";
  job.steps = run(job).steps + 2;
  job.flags["restarts"] = "2";
  EXPECT_EQ(run(job).result["inertia"], inertias.front());
}

TEST_F(Kmeans, LargeInputIsRoundedOnlyWhereThatIsHarmless) {
  for (const double spread : {3.0, 1e9}) {
    const Rows rows = make_rows(20'000, 50, 4, spread);
    const Json result = run({"kmeans", {csv(rows)}, {{"k", "4"}}, 3}).result;
    expect_consistent(result, rows, spread < 10 ? 1e-8 : 1e-11);
  }
}

TEST_F(Kmeans, PredictGivesEachRowItsClusterAndDistance) {
  for (const size_t features : {5, 300}) {
    const Rows rows = make_rows(300, features, 3, 20, 0.5);
    const std::string input = libsvm(with_label(rows));
    const Outcome trained = run({"kmeans", {input}, {{"k", "3"}}, 3});
    const Rows centers = centers_of(trained.result);
    std::istringstream lines(
        run({"predict", {input}, {{"model", saved(trained)}}, 1}).files.at("part-00000.csv"));
    std::string header;
    lines >> header;
    EXPECT_EQ(header, "prediction,distance");
    for (const Row& row : rows) {
      size_t cluster = 0;
      char comma = 0;
      double distance = 0;
      ASSERT_TRUE(lines >> cluster >> comma >> distance);
      const Row distances = squared_distances(row, centers);
      ASSERT_EQ(distances.at(cluster), std::ranges::min(distances));
      ASSERT_NEAR(distance * distance, distances[cluster], 1e-8);
    }
  }
}

TEST_F(Kmeans, ValidatesAndStopsEarlyOnOtherRows) {
  Rows rows = make_rows(3000, 4, 1, 0);
  const Rows held(rows.begin() + 2700, rows.end());
  rows.resize(2700);
  DriverJob job{"kmeans", {csv(rows)}, {{"k", "30"}, {"early-stopping", "1"}}, 3, 0,
                1,        {csv(held)}};
  const Json result = run(job).result;
  EXPECT_EQ(result["stopped"], "early");
  expect_consistent(result, rows);
  double inertia = 0;
  for (const Row& row : held)
    inertia += std::ranges::min(squared_distances(row, result["centers"]));
  EXPECT_NEAR(result["validation"]["inertia"], inertia, 1e-9);
  for (double least = inertia + 1e-9; const char* restarts : {"2", "4", "8"}) {
    job.flags["restarts"] = restarts;
    const double found = run(job).result["validation"]["inertia"];
    EXPECT_LE(found, least);
    least = found;
  }
  job.flags = {{"k", "30"}, {"iterations", std::to_string(result["iterations"].get<int>() + 1)}};
  EXPECT_GE(run(job).result["validation"]["inertia"], result["validation"]["inertia"]);

  const Json split = run({"kmeans", job.inputs, {{"k", "1"}, {"holdout", "0.25"}}, 3}).result;
  EXPECT_NEAR(split["validation"]["rows"], 675, 70);
  EXPECT_EQ(split["sizes"][0], 2700 - split["validation"]["rows"].get<int>());
}

TEST_F(Kmeans, AWarmStartKeepsTheNumberingAndRefillsEmptyClusters) {
  Rows rows = make_rows(900, 3, 3, 30);
  const Outcome first = run({"kmeans", {csv(rows)}, {{"k", "3"}}, 3});
  DriverJob job{"kmeans", {csv(rows)}, {{"model", saved(first)}}, 2};
  const Outcome again = run(job);
  EXPECT_EQ(again.steps, 1);
  EXPECT_EQ(again.result["centers"], first.result["centers"]);

  for (size_t i = 0; i < rows.size(); i += 3) rows[i] = rows[i + 1];
  job.inputs = {csv(rows)};
  const Json moved = run(job).result;
  expect_consistent(moved, rows);
  EXPECT_THAT(moved["sizes"].get<Row>(), testing::Each(testing::Gt(0)));

  job.flags["k"] = "4";
  EXPECT_THAT(refusal(job), HasSubstr("3 centers of --model"));
}

TEST_F(Kmeans, ARowCountsAsOftenAsItsWeightSays) {
  DriverJob job{
      "kmeans", {file("x,w\n0,3\n4,1\n100,0.5\n1e6,0\n")}, {{"k", "2"}, {"weight", "w"}}, 3};
  const Json result = run(job).result;
  EXPECT_THAT(result["centers"].get<Rows>(), testing::UnorderedElementsAre(Row{1}, Row{100}));
  EXPECT_THAT(result["sizes"].get<Row>(), testing::UnorderedElementsAre(4, 0.5));
  EXPECT_EQ(result["inertia"], 3 * 1 + 1 * 9);
  job.validation = {file("x,w\n1,0\n")};
  EXPECT_THAT(refusal(job), HasSubstr("every weight is 0"));
  job.validation = {};
  for (const std::string weight : {"-1", "", "heavy"}) {
    job.inputs = {file("x,w\n0,3\n4," + weight + "\n")};
    EXPECT_THAT(refusal(job), HasSubstr("weight")) << weight;
  }
}

TEST_F(Kmeans, RefusesMoreCentersThanItCanHold) {
  EXPECT_THAT(refusal({"kmeans", {csv(make_rows(2, 51, 1, 1))}, {{"k", "1000000"}}}),
              HasSubstr("lower --k"));
  EXPECT_THAT(refusal({"kmeans", {file("0 1:1\n0 50000001:1\n", ".libsvm")}}),
              HasSubstr("over the limit"));
}

TEST_F(Kmeans, RefusesDatesAndTimesUnlessTheyAreIgnoredOrCategories) {
  for (const char* text : {"x,when\n1,2024-01-05\n2,2024-03-09\n3,2024-01-05\n4,2024-03-09\n",
                           "x,when\n1,08:15:00\n2,17:40:00\n3,08:15:00\n4,17:40:00\n"}) {
    const std::string rows = file(text);
    EXPECT_THAT(refusal({"kmeans", {rows}, {{"k", "2"}}}),
                HasSubstr("'when' holds dates or times"));
    EXPECT_EQ(run({"kmeans", {rows}, {{"k", "2"}, {"ignore", "when"}}}).result["features"],
              Json{"x"});
    EXPECT_EQ(
        run({"kmeans", {rows}, {{"k", "2"}, {"categorical", "when"}}}).result["features"].size(),
        3);
  }
}

TEST_F(SharedKmeans, MatchesTheReferenceOverTwentySeeds) {
  const std::map<std::string, std::string> labels = {{"csv/winequality-red.csv", "quality"},
                                                     {"csv/iris.csv", "species"},
                                                     {"csv/digits.csv.gz", "65"}};
  for (const auto& [key, reference] : expected_["kmeans"].items()) {
    DriverJob job{"kmeans", paths(key), {{"k", reference["k"].dump()}}, 3};
    if (labels.contains(key)) job.flags["label"] = labels.at(key);
    Row inertias;
    for (job.seed = 0; job.seed < 20; ++job.seed) inertias.push_back(run(job).result["inertia"]);
    std::ranges::sort(inertias);
    const double median = (inertias[9] + inertias[10]) / 2;
    RecordProperty(key, std::to_string(median / reference["median_inertia"].get<double>()));
    EXPECT_LE(median, 1.01 * reference["median_inertia"].get<double>()) << key;
    EXPECT_LE(inertias.back(), reference["worst_inertia"].get<double>() * (1 + 1e-12)) << key;
  }
}

}  // namespace
}  // namespace bsp::test
