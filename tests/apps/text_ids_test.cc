// Graphs whose ids are text, wherever the partitions cut them.
#include <fmt/format.h>

#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using Flags = std::map<std::string, std::string>;

// The part files as one, without their headers.
std::string lines_of(const Outcome& outcome) {
  std::string lines;
  for (const auto& [name, text] : outcome.files) {
    if (name.starts_with("part-")) lines += text.substr(text.find('\n') + 1);
  }
  return lines;
}

class TextIds : public AppTest {
 protected:
  void expect_components(const std::string& text, const std::string& lines,
                         const Flags& flags = {}) {
    SCOPED_TRACE(text);
    for (const uint32_t partitions : {1, 3, 64})
      EXPECT_EQ(lines_of(run({"components", {file(text)}, flags, partitions})), lines);
  }
  void expect_refused(const std::string& text, const std::string& cause) {
    SCOPED_TRACE(text);
    for (const uint32_t partitions : {1, 3, 64})
      EXPECT_THAT(refusal({"components", {file(text)}, {}, partitions}), HasSubstr(cause));
  }
};

const char* const kOneComponent = "eve,eve\nian,eve\nzoe,eve\n";

TEST_F(TextIds, AreReadUnderAHeaderOrWithout) {
  for (const char* text :
       {"Source,Target\nzoe,ian\nian,eve\n", "zoe ian\nian eve\n", "zoe ian {}\nian eve {}\n",
        "Friends\n\n# May\nfrom;to\n\"zoe\";\"ian\"\r\nian;eve",
        "a\tb\tweight\nzoe\tian\t1\nian\teve\t2\n"})
    expect_components(text, kOneComponent);
  expect_components(",a,b\n0,zoe,ian\n1,ian,eve\n", kOneComponent, {{"columns", "2,3"}});
  const Outcome outcome = run({"components", {file("from,to\nzoe,ian\n"), file("name\nal\n")}});
  EXPECT_EQ(lines_of(outcome), "al,al\nian,ian\nzoe,ian\n");
  EXPECT_EQ(outcome.result["components"], 2);
  EXPECT_EQ(outcome.result["edges"], 1);
  EXPECT_EQ(outcome.result["stopped"], "converged");
}

TEST_F(TextIds, ParentAndChildAreAHeaderEvenIfAVertexIsNamedSo) {
  expect_components("parent,child\nzoe,ian\nian,eve\n", kOneComponent);
  expect_components("child_id,parent_id\nzoe,ian\nian,eve\n", kOneComponent);
  const std::string text = "parent,child\nperson,child\n";
  expect_components(text, "child,child\nperson,child\n");
  expect_components(text, "child,child\nparent,child\nperson,child\n", {{"header", "no"}});
}

TEST_F(TextIds, ComeBackAsTheyWereWritten) {
  expect_components("3M Company,New York\nNew York,\"O\"\"Neil, Al\"\n",
                    "3M Company,3M Company\nNew York,3M Company\n\"O\"\"Neil, Al\",3M Company\n");
  expect_components("10.0.0.1 10.0.0.2\n10.0.0.2 10.0.0.1\n",
                    "10.0.0.1,10.0.0.1\n10.0.0.2,10.0.0.1\n");
  expect_components("# note\n#tag,007\n7,-1\n", "#tag,#tag\n-1,-1\n007,#tag\n7,-1\n",
                    {{"ids", "text"}, {"header", "no"}});
  const Outcome outcome = run({"pagerank", {file("=x,-y\n-y,=x\n")}});
  EXPECT_EQ(lines_of(outcome), "-y,0.5\n\"'=x\",0.5\n");
  EXPECT_EQ(outcome.counters.at("formulas made text by a leading apostrophe"), 1);
}

TEST_F(TextIds, WhatCouldBeReadInTwoWaysIsAskedAbout) {
  const std::string unclear = "zoe,ian\nal,eve\n";
  expect_refused(unclear, "say --header no or --header yes");
  expect_components(unclear, "al,al\neve,al\n", {{"header", "yes"}});
  expect_components(unclear, "al,al\neve,al\nian,ian\nzoe,ian\n", {{"header", "no"}});

  const std::string top = "from,to\nzoe,ian\n";
  expect_refused(top + "1984,zoe\n", "unless --ids text");
  expect_refused(top + "#tag,zoe\n", "line 3: \"#tag,zoe\" could be a comment or an edge");
  expect_refused(top + "from,to\n", "line 3: this header stands below rows");
  expect_refused(top + "zoe;ian\n", "line 3: the cells of this line are parted by ';'");
  expect_refused(top + ",ian\n", "line 3: a vertex has no name");
  expect_refused("zoe knows ian\nzoe knows eve\n", "as in --columns 1,3");
  expect_refused("to,from\nzoe,ian\n", "by the header");
  EXPECT_THAT(refusal({"sssp", {file(top)}, {{"source", "al"}}}), HasSubstr("no such vertex"));
}

TEST_F(TextIds, GiveWhatTheSameGraphGivesWithNumbers) {
  Random random(1, 0, 0);
  std::string numbered = "from to weight\n";
  std::string named = numbered;
  for (int edge = 0; edge < 400; ++edge) {
    const auto source = edge == 0 ? 100 : 100 + random.below(300);
    const auto target = 100 + random.below(300);
    const auto weight = random.below(9);
    numbered += fmt::format("{} {} {}\n", source, target, weight);
    named += fmt::format("v{} v{} {}\n", source, target, weight);
  }
  // The last has partitions that own no vertices.
  for (const auto& [app, partitions] : std::vector<std::pair<std::string, uint32_t>>{
           {"sssp", 1}, {"sssp", 7}, {"components", 7}, {"components", 270}}) {
    const auto lines = [&](const std::string& text, const std::string& source) {
      Flags flags = {{"undirected", "true"}};
      if (app == "sssp") flags["source"] = source;
      std::string all = lines_of(run({app, {file(text)}, flags, partitions}));
      std::erase(all, 'v');
      return all;
    };
    EXPECT_EQ(lines(named, "v100"), lines(numbered, "100")) << app << " in " << partitions;
  }
}

TEST_F(TextIds, ValuesAreNamesAlsoWhereStepsEndTheJob) {
  const Outcome outcome = run({"components", {file("zoe ian\nian eve\n")}, {}, 3, 9});
  EXPECT_EQ(outcome.result["stopped"], "limit");
  EXPECT_EQ(lines_of(outcome), "eve,eve\nian,ian\nzoe,zoe\n");
}

}  // namespace
}  // namespace bsp::test
