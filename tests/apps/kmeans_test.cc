#include <algorithm>
#include <cmath>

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

// Assigns the rows to the published centers by brute force.
void expect_consistent(const Json& result, const Rows& rows) {
  const Rows centers = result["centers"];
  std::vector<uint64_t> sizes(centers.size());
  double inertia = 0;
  for (const Row& row : rows) {
    Row distances;
    for (const Row& center : centers) {
      ASSERT_EQ(center.size(), row.size());
      double& distance = distances.emplace_back(0);
      for (size_t j = 0; j < row.size(); ++j) distance += std::pow(row[j] - center[j], 2);
    }
    const auto nearest = std::ranges::min_element(distances);
    inertia += *nearest;
    ++sizes[nearest - distances.begin()];
  }
  EXPECT_NEAR(result["inertia"], inertia, 1e-11 * inertia);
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

TEST_F(SharedKmeans, IsNoWorseThanTheReferencesWorstStart) {
  const std::map<std::string, std::string> labels = {{"csv/winequality-red.csv", "quality"},
                                                     {"csv/iris.csv", "species"},
                                                     {"csv/digits.csv.gz", "65"}};
  for (const auto& [key, reference] : expected_["kmeans"].items()) {
    DriverJob job{"kmeans", paths(key), {{"k", reference["k"].dump()}}, 3};
    if (labels.contains(key)) job.flags["label"] = labels.at(key);
    for (job.seed = 0; job.seed < 10; ++job.seed) {
      const double inertia = run(job).result["inertia"];
      EXPECT_LE(inertia, reference["worst_inertia"].get<double>() * (1 + 1e-12))
          << key << ", seed " << job.seed;
    }
  }
}

}  // namespace
}  // namespace bsp::test
