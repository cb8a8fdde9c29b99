// The graph apps against plain algorithms and published results.
#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <random>
#include <set>

#include "bsp/key_index.h"
#include "tests/apps/graph_values.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using Values = std::map<uint64_t, double>;

struct Edge {
  uint64_t source;
  uint64_t target;
  double weight;
};
using Edges = std::vector<Edge>;

std::string text_of(const Edges& edges) {
  std::string text;
  for (const Edge& edge : edges)
    text += fmt::format("{} {} {}\n", edge.source, edge.target, edge.weight);
  return text;
}

// With hubs, loops, duplicates and weights of 0. Seeds take turns at ids that are dense, dense at
// the top of the range, of every length, and spread over all 64 bits.
Edges random_graph(uint32_t seed) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> ids(2 + random() % 1500);
  for (uint64_t i = 0; i < ids.size(); ++i) {
    const uint64_t drawn = random();
    ids[i] = std::array{i, UINT64_MAX - i, drawn >> drawn % 64, drawn}[seed % 4];
  }
  Edges edges(1 + random() % (3 * ids.size()));
  const auto any = [&] { return ids[random() % (1 + random() % ids.size())]; };
  for (Edge& edge : edges) edge = {any(), any(), static_cast<double>(random() % 30) / 7};
  return edges;
}

Edges both_ways(const Edges& edges) {
  Edges all = edges;
  for (const Edge& edge : edges) {
    if (edge.source != edge.target) all.push_back({edge.target, edge.source, edge.weight});
  }
  return all;
}

Values all_at(const Edges& edges, double value) {
  Values values;
  for (const Edge& edge : edges) values[edge.source] = values[edge.target] = value;
  return values;
}

template <class T, class Offer>
void relax(const Edges& edges, std::map<uint64_t, T>& values, Offer offer) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Edge& edge : edges) {
      const T offered = offer(values[edge.source], edge.weight);
      if (offered < values[edge.target]) {
        values[edge.target] = offered;
        changed = true;
      }
    }
  }
}

Values plain_ranks(const Edges& edges, int rounds, double damping, bool weighted = false) {
  const auto weight_of = [&](const Edge& edge) { return weighted ? edge.weight : 1; };
  Values degrees = all_at(edges, 0);
  for (const Edge& edge : edges) degrees[edge.source] += weight_of(edge);
  const auto count = static_cast<double>(degrees.size());
  Values ranks = all_at(edges, 1 / count);
  for (int round = 0; round < rounds; ++round) {
    double dangling = 0;
    for (const auto& [id, degree] : degrees) dangling += degree == 0 ? ranks[id] : 0;
    Values next = all_at(edges, (1 - damping + damping * dangling) / count);
    for (const Edge& edge : edges) {
      if (weight_of(edge) > 0)
        next[edge.target] += damping * ranks[edge.source] * weight_of(edge) / degrees[edge.source];
    }
    ranks = next;
  }
  return ranks;
}

void expect_values(const Outcome& outcome, const Values& expected, double relative) {
  const Cells cells = cells_of(outcome);
  ASSERT_EQ(cells.size(), expected.size());
  for (const auto& [id, value] : expected) {
    if (std::isinf(value)) {
      ASSERT_EQ(cells.at(id), "Infinity") << id;
    } else {
      ASSERT_NEAR(std::stod(cells.at(id)), value, relative * value) << id;
    }
  }
}

class RandomGraph : public AppTest, public testing::WithParamInterface<uint32_t> {
 protected:
  Outcome run_app(const std::string& app, std::map<std::string, std::string> flags = {}) {
    if (undirected_) flags["undirected"] = "true";
    const uint32_t partitions = std::array{1, 2, 5, 16, 40}[GetParam() % 5];
    Outcome outcome = run({app, {file(text_of(lines_), ".txt")}, flags, partitions});
    EXPECT_EQ(outcome.result["edges"], lines_.size());
    return outcome;
  }

  const bool undirected_ = GetParam() % 3 == 0;
  const Edges lines_ = random_graph(GetParam());
  const Edges edges_ = undirected_ ? both_ways(lines_) : lines_;
};
INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraph, testing::Range(0U, 20U));

TEST_P(RandomGraph, PageRankRunsExactlyTheRoundsGiven) {
  const int rounds = static_cast<int>(GetParam() % 7);
  const Outcome outcome =
      run_app("pagerank", {{"iterations", std::to_string(rounds)}, {"damping", "0.7"}});
  expect_values(outcome, plain_ranks(edges_, rounds, 0.7), 1e-12);
  EXPECT_EQ(outcome.result["last_round"], rounds);
  EXPECT_EQ(outcome.result["stopped"], "limit");
}

TEST_P(RandomGraph, PageRankUsesAWeightThatIsNamed) {
  expect_values(run_app("pagerank", {{"iterations", "5"}, {"columns", "1,2,3"}}),
                plain_ranks(edges_, 5, 0.85, true), 1e-12);
}

TEST_P(RandomGraph, ComponentsAreNamedByTheirLeastId) {
  std::map<uint64_t, uint64_t> labels;
  for (const auto& [id, unused] : all_at(edges_, 0)) labels[id] = id;
  relax(both_ways(lines_), labels, [](uint64_t label, double) { return label; });
  Cells expected;
  size_t components = 0;
  for (const auto& [id, label] : labels) {
    expected[id] = std::to_string(label);
    components += id == label ? 1 : 0;
  }
  const Outcome outcome = run_app("components");
  EXPECT_EQ(cells_of(outcome), expected);
  EXPECT_EQ(outcome.result["components"], components);
  EXPECT_EQ(outcome.result["stopped"], "converged");
}

TEST_P(RandomGraph, DistancesAreExact) {
  Values distances = all_at(edges_, INFINITY);
  distances[edges_[0].source] = 0;
  relax(edges_, distances, std::plus<>());
  const Outcome outcome = run_app("sssp", {{"source", std::to_string(edges_[0].source)}});
  expect_values(outcome, distances, 0);
  EXPECT_EQ(outcome.result["reached"],
            std::ranges::count_if(distances, [](auto pair) { return pair.second < INFINITY; }));
}

TEST_P(RandomGraph, OnlyVerticesThatAreAwakeOrHaveMailAreCalled) {
  std::map<uint64_t, std::multiset<uint64_t>> neighbours;
  for (const Edge& edge : edges_) neighbours[edge.source].insert(edge.target);
  const Values all = all_at(edges_, 0);
  Cells expected;
  for (const auto& [id, unused] : all) {
    const int calls = id == all.rbegin()->first ? 6 : neighbours[id].empty() ? 2 : 3;
    expected[id] = fmt::format("{} calls:", calls);
    for (const uint64_t neighbour : neighbours[id]) expected[id] += fmt::format(" {}", neighbour);
  }
  EXPECT_EQ(cells_of(run_app("vertex_probe")), expected);
}

using Graphs = AppTest;

TEST_F(Graphs, AMessageToNoVertexFailsTheJobAndLeavesNothingBehind) {
  const std::string edges = file("1 2\n2 3\n");
  EXPECT_THAT([&] { run({"vertex_probe", {edges}, {{"misdirect", "100"}}}); },
              testing::ThrowsMessage<std::exception>(HasSubstr("101, which is no vertex")));
  EXPECT_EQ(cells_of(run({"vertex_probe", {edges}})),
            (Cells{{1, "3 calls: 2"}, {2, "3 calls: 3"}, {3, "6 calls:"}}));
}

TEST_F(Graphs, PageRankConvergesUnlessRoundsAreGiven) {
  const Edges edges = random_graph(1);
  const std::string path = file(text_of(edges));
  const Outcome outcome = run({"pagerank", {path}, {}, 3});
  EXPECT_EQ(outcome.result["stopped"], "converged");
  expect_values(outcome, plain_ranks(edges, 200, 0.85), 1e-5);
  EXPECT_EQ(run({"pagerank", {path}, {{"iterations", "500"}}}).result["last_round"], 500);
}

TEST_F(Graphs, WeightedRanksAreThoseOfNetworkX) {
  const std::map<std::string, std::string> flags = {{"columns", "1,2,3"}};
  expect_values(run({"pagerank", {file("1 2 3\n1 3 0.5\n2 3 2\n3 1 1\n3 4 6\n4 1 0\n")}, flags}),
                {{1, 0.14552697}, {2, 0.21417074}, {3, 0.30786020}, {4, 0.33244209}}, 1e-6);
  EXPECT_THAT(refusal({"pagerank", {file("1 2 -1\n")}, flags}), HasSubstr("is negative"));
}

TEST_F(Graphs, OnlySoManyPartitionsOwnVerticesAsTheGraphCanUse) {
  Edges ring;
  for (uint64_t id = 0; id < 600; ++id) ring.push_back({id, (id + 1) % 600, 1});
  const Outcome outcome = run({"components", {file(text_of(ring))}, {}, 400});
  expect_values(outcome, all_at(ring, 0), 0);
  const auto has_vertices = [](const auto& file) {
    return file.first.starts_with("part-") && file.second != "vertex,value\n";
  };
  EXPECT_THAT(std::ranges::count_if(outcome.files, has_vertices),
              testing::AllOf(testing::Gt(200), testing::Le(256)));
}

TEST_F(Graphs, ALongPathTakesRoundsForItsPartitionsAndNotItsEdges) {
  Edges path;
  for (uint64_t id = 0; id < 5000; ++id) path.push_back({id, id + 1, 2});
  const std::string input = file(text_of(path));
  const Outcome distances = run({"sssp", {input}, {{"source", "0"}}, 4});
  EXPECT_EQ(cells_of(distances).at(5000), "10000");
  EXPECT_EQ(distances.result["last_round"], 3);
  EXPECT_LE(run({"components", {input}, {}, 4}).result["last_round"], 4);
}

// It takes so many rounds that messages are held back.
TEST_F(Graphs, AGridWithIdsInNoOrder) {
  constexpr uint64_t kSide = 70;
  Edges grid;
  for (uint64_t at = 0; at < kSide * kSide; ++at) {
    for (const uint64_t next : {at % kSide + 1 < kSide ? at + 1 : at, at + kSide})
      grid.push_back({scramble(at), scramble(next), static_cast<double>(scramble(at + next) % 99)});
  }
  Values distances = all_at(grid, INFINITY);
  distances[0] = 0;
  relax(both_ways(grid), distances, std::plus<>());
  const std::string input = file(text_of(grid));
  expect_values(run({"sssp", {input}, {{"source", "0"}, {"undirected", "true"}}, 3}), distances, 0);
  expect_values(run({"components", {input}, {}, 3}), all_at(grid, 0), 0);
}

TEST_F(Graphs, ALimitOfStepsIsNotPassedOffAsTheResult) {
  const DriverJob job{"components", {file(text_of(random_graph(3)))}, {}, 8, 5};
  EXPECT_EQ(run(job).result["stopped"], "limit");
  EXPECT_THAT(run(job).summary, HasSubstr("not by converging"));
}

TEST_F(Graphs, TheManualsProgramIsAsBuiltAndWorks) {
  const auto read = [](const std::string& name) {
    return (std::ostringstream() << std::ifstream(BSP_SOURCE "/docs/" + name).rdbuf()).str();
  };
  EXPECT_THAT(read("vertex-programs.md"), HasSubstr("\n" + read("example/influence.cc") + "```"));
  EXPECT_EQ(cells_of(run({"influence", {file("0 1\n1 5\n5 2\n2 3\n")}, {}, 2})),
            (Cells{{0, "0"}, {1, "1"}, {2, "5"}, {3, "5"}, {5, "5"}}));
}

TEST(VertexPrograms, TakeAtMostThirtyLines) {
  for (const char* app : {"pagerank", "components", "sssp"}) {
    std::ifstream source(fmt::format("{}/apps/graphs/{}.cc", BSP_SOURCE, app));
    int lines = 0;
    for (std::string line; std::getline(source, line);) ++lines;
    EXPECT_THAT(lines, testing::AllOf(testing::Gt(10), testing::Le(30))) << app;
  }
}

using PublishedGraphs = SharedDataTest;

TEST_F(PublishedGraphs, MatchLdbcGraphalytics) {
  ASSERT_EQ(expected_["ldbc"].size(), 10);
  for (const auto& [output, facts] : expected_["ldbc"].items()) {
    SCOPED_TRACE(output);
    const std::string algorithm = facts["algorithm"];
    DriverJob job{algorithm == "wcc"   ? "components"
                  : algorithm == "bfs" ? "sssp"
                                       : algorithm,
                  paths(facts.value("edge_list", facts["input"].get<std::string>())),
                  {{"undirected", facts["directed"] ? "false" : "true"}},
                  3};
    if (!facts.contains("edge_list"))
      job.inputs.push_back(std::filesystem::path(job.inputs[0]).replace_extension(".v"));
    for (const char* flag : {"iterations", "damping", "source"}) {
      if (facts.contains(flag)) job.flags[flag] = facts[flag].dump();
    }
    if (algorithm == "bfs") job.flags["columns"] = "1,2";
    Values published;
    std::ifstream lines(paths(output)[0]);
    for (std::string id, value; lines >> id >> value;)
      published[std::stoull(id)] = value == std::to_string(INT64_MAX) ? INFINITY : std::stod(value);
    const Outcome outcome = run(job);
    expect_values(outcome, published,
                  facts["recomputed_max_relative_difference"].get<double>() + 1e-12);
    EXPECT_EQ(outcome.result["edges"], facts["edges"]);
  }
}

TEST_F(PublishedGraphs, MatchTheFiguresOfASnapGraph) {
  const Json& facts = expected_["graphs"]["graphs/as20graph.txt"];
  const std::vector<std::string> input = paths("graphs/as20graph.txt");
  const Outcome ranks = run({"pagerank", input, {}, 7});
  EXPECT_EQ(ranks.result["vertices"], facts["vertices"]);
  EXPECT_EQ(ranks.result["edges"], facts["edge_lines"]);
  for (const Json& top : facts["pagerank_top5"])
    EXPECT_NEAR(std::stod(cells_of(ranks).at(top["vertex"])), top["score"], 1e-9);
  EXPECT_EQ(run({"components", input, {}, 7}).result["components"], facts["weak_components"]);
  int hops = 0;
  for (const auto& [id, cell] : cells_of(run({"sssp", input, {{"source", "1"}}, 7})))
    hops += std::stoi(cell);
  EXPECT_EQ(hops, facts["hops"]["sum"]);
}

}  // namespace
}  // namespace bsp::test
