// Edge lists as people save them, wherever the partitions cut them.
#include <fmt/format.h>

#include "tests/apps/graph_values.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using Flags = std::map<std::string, std::string>;

std::string repeated(const std::string& text) {
  std::string all;
  for (int i = 0; i < 20; ++i) all += text;
  return all;
}

class EdgeLists : public AppTest {
 protected:
  static DriverJob sssp(const std::vector<std::string>& inputs, Flags flags, uint32_t partitions) {
    flags.try_emplace("source", "1");
    return {"sssp", inputs, flags, partitions};
  }

  // In so many partitions that nearly every line is the first of one, and in one.
  void expect_read(const std::string& text, const Cells& expected, const Flags& flags = {}) {
    SCOPED_TRACE(text);
    for (const uint32_t partitions : {1, 3, 64})
      EXPECT_EQ(cells_of(run(sssp({file(text)}, flags, partitions))), expected);
  }
  void expect_refused(const std::string& text, const std::string& cause, const Flags& flags = {}) {
    SCOPED_TRACE(text);
    for (const uint32_t partitions : {1, 3, 64})
      EXPECT_THAT(refusal(sssp({file(text)}, flags, partitions)), HasSubstr(cause));
  }
};

const Cells kWeighted = {{1, "0"}, {2, "0.5"}, {30, "2.5"}};

TEST_F(EdgeLists, EveryFormOfARowGivesTheSameGraph) {
  for (const char* rows :
       {"1 2 0.5\n2 30 2\n", "1\t2\t.5\r\n2\t30\t2\r\n", "1,2,0.5\r2,30,2\r", "1;2;0,5\n2;30;2\n",
        "1|2|5e-1\n2|30|+2\n", "  1   2  0.5  \n\n 2 \t30 2\n", "1 , 2 , 0.5,,\n,,,,\n2, 30, 2,,\n",
        "\"1\",\"2\",\"0,5\"\n\"2\",\"30\",\"2\"\n", "1.0 2.0 0.5\n2.000e+00 3.000e+01 2\n",
        "1 2 0.5 # near\n% KONECT\n// note\n002 030 2\n",
        "1 2 0.5 1700000000\n2 30 2 1700000001\n"})
    expect_read(repeated(rows), kWeighted);
}

TEST_F(EdgeLists, WhatStandsAboveTheRowsIsPassedOver) {
  for (const char* top : {"# Nodes: 3\n# From\tTo\n", "\xef\xbb\xbf", "source,target,weight\n",
                          "sep=,\nRoads, as of May\n\n\"From Node\",\"To Node\",km\n"})
    expect_read(top + std::string("1,2,0.5\n2,30,2"), kWeighted);
  EXPECT_THAT(run(sssp({file("a,b\n1,2\n")}, {}, 1)).summary, HasSubstr("\"a,b\""));
}

TEST_F(EdgeLists, IdsKeepEveryDigit) {
  expect_read(repeated("1 9007199254740993\n9007199254740993 18446744073709551615\n"
                       "9007199254740992 12345678\n"),
              {{1, "Infinity"},
               {12345678, "Infinity"},
               {9007199254740992, "Infinity"},
               {9007199254740993, "0"},
               {UINT64_MAX, "1"}},
              {{"source", "9007199254740993"}});
}

TEST_F(EdgeLists, ColumnsCanBeChosen) {
  expect_read(",km,to,from\n0,0.5,2,1\n1,2,30,2\n", kWeighted, {{"columns", "4,3,2"}});
  expect_read("1 2 -7\n2 30 x\n", {{1, "0"}, {2, "1"}, {30, "2"}}, {{"columns", "1,2"}});
  expect_read("1\t2\t\tRoute 66\t0.5\n2\t30\t\tA1\t2\n", kWeighted, {{"columns", "1,2,5"}});
  expect_refused("1 2\n", "line 1: --columns names column 3", {{"columns", "1,2,3"}});
  for (const char* columns : {"1", "1,1", "0,1", "a,b", "1,2,3,4"})
    expect_refused("1 2\n", "is not two or three column numbers", {{"columns", columns}});
}

TEST_F(EdgeLists, AHeaderThatShowsOtherColumnsIsRefused) {
  for (const char* header : {",a,b", "id,source,target", "target,source,w", "weight,a,b",
                             "edge_id,u,v", "\ta\tb", "\"a\" \"b\""})
    expect_refused(header + std::string("\n1,2,3\n"), "line 1: by the header");
  expect_read("id1,id2,w\n1,2,0.5\n2,30,2\n", kWeighted);
}

TEST_F(EdgeLists, TheNumbersThatPandasGivesColumnsAreNeverTakenForAnEdgeInSilence) {
  const std::string rows = "1,2,0.5\n2,30,2\n";
  Cells with_zero = kWeighted;
  with_zero[0] = "Infinity";
  for (const char* text : {"0,1\n1,2\n", "0;1;2\n1;2;3\n", "\"0\",\"1\"\r\n1,2\r\n"})
    expect_refused(text, "say --header no or --header yes");
  expect_read("0,1,2\n" + rows, kWeighted, {{"header", "yes"}});
  expect_read("0,1,2\n" + rows, with_zero, {{"header", "no"}});
  expect_read("0,1,3\n" + rows, with_zero);
  expect_refused("a,b,c\n" + rows, "\"a\" is no vertex id", {{"header", "no"}});

  const std::string indexed = ",0,1,2\n0,1,2,0.5\n1,2,30,2\n";
  expect_refused(indexed, "line 1: by the header");
  expect_read(indexed, kWeighted, {{"columns", "2,3,4"}});
  EXPECT_THAT(run(sssp({file("0\t1\n1\t2\n")}, {}, 2)).summary, HasSubstr("say --header yes"));
}

TEST_F(EdgeLists, WithBlanksTheFirstLineIsAnEdgeOnlyIfTheNextGoesOnFromIt) {
  for (const char* text : {"0\t1\n7\t1000\n", "0 1\n0 1\n", "0 1 2\n5 3 1\n"})
    expect_refused(text, "line 1: this line could be an edge, or the header");
  expect_read("0 1\n1 2\n", {{0, "Infinity"}, {1, "0"}, {2, "1"}});
  expect_read("0\t1\n7\t1\n", {{1, "0"}, {7, "Infinity"}}, {{"header", "yes"}});
}

TEST_F(EdgeLists, AColumnOfRowNumbersIsNeverTakenForTheSources) {
  for (const char* text : {" a b\n5 1 2\n9 2 30\n", "a b\n1 1 2\n2 2 30\n"}) {
    expect_refused(text, "as in --columns 2,3");
    expect_read(text, {{1, "0"}, {2, "1"}, {30, "2"}}, {{"columns", "2,3"}});
  }
  for (const char* text : {"\t0\t1\n0\t1\t2\n", " 0 1\n0 1 2\n"}) {
    expect_refused(text, "say --header yes --columns 2,3");
    expect_read(text, {{1, "0"}, {2, "1"}}, {{"header", "yes"}, {"columns", "2,3"}});
  }
  std::string indexed;
  std::string path;
  for (int row = 0; row < 12; ++row) {
    indexed += fmt::format("{},{},{}\n", row, row * 5 % 7, row % 3);
    path += fmt::format("{},{},3\n", row, row + 1);
  }
  expect_refused(indexed, "column 1 numbers the rows");
  EXPECT_EQ(cells_of(run(sssp({file(path)}, {}, 3))).at(12), "33");
  expect_refused(",a,b\n0,ann,bob\n", "say --columns 2,3");
  expect_refused(indexed, "if each vertex has just one edge");
  expect_refused("source,target\nauth0|a1,shop\nauth0|b2,bar\n", "where the header has ','");
  expect_refused("source target\nNew York Boston\nNew Haven Boston\n", "more than two columns");
}

TEST_F(EdgeLists, EdgesBetweenNamesAreNotPassedOverAsTitles) {
  for (const char* top : {"ann,bob,x\nbob,cy,y\n", "source,target,w\nann,bob,y\n", "ann,bob,3\n"})
    expect_refused(top + std::string("1,2,3\n"), "unless --ids text");
  EXPECT_THAT(refusal(sssp({file("1,2\n"), file("ann,bob\n")}, {}, 2)), HasSubstr("--ids text"));
  EXPECT_EQ(run(sssp({file("a,b\n1,2\n"), file("a,b\n")}, {}, 2)).result["edges"], 1);
  expect_read("a,b,length\n,,km\n1,2,3\n", {{1, "0"}, {2, "3"}}, {{"columns", "1,2,3"}});
  expect_read("Road network\nfrom to\n1 2\n", {{1, "0"}, {2, "1"}});
}

TEST_F(EdgeLists, KonectsFirstLineSaysHowEdgesLead) {
  const std::string rows = "% 2 3 3\n" + repeated("2 1\n3 2\n");
  expect_read("% sym unweighted\n" + rows, {{1, "0"}, {2, "1"}, {3, "2"}});
  expect_read("% asym unweighted\n" + rows, {{1, "0"}, {2, "Infinity"}, {3, "Infinity"}});
  expect_refused("% bip unweighted\n" + rows, "bipartite");
  expect_refused("% asym dynamic\n1 2 +1 5\n1 2 -1 6\n", "come (+1) and go (-1)");
  expect_refused("% sym positive\n1 2 7\n", "counts how often an edge occurs");
  EXPECT_THAT(refusal(sssp({file("% sym\n" + rows), file("1 4\n")}, {}, 2)),
              HasSubstr("only one starts with % sym"));
}

TEST_F(EdgeLists, TimesAreNotTakenForLengths) {
  for (const char* time : {"1217567877", "1700000000000", "20240131"}) {
    const std::string text = fmt::format("1 2 {}\n", time);
    expect_refused(repeated(text), "column 3 looks like dates or Unix times");
    expect_read(text, {{1, "0"}, {2, "1"}}, {{"columns", "1,2"}});
    expect_read(text, {{1, "0"}, {2, time}}, {{"columns", "1,2,3"}});
    expect_read(repeated(text) + "1 2 5\n", {{1, "0"}, {2, "5"}});
  }
}

TEST_F(EdgeLists, ListsOfVerticesAddThoseWithoutEdges) {
  const std::vector<std::string> inputs = {file("1 2\n", ".v.e"), file("1 a\n2 b\n7 c\n", ".v"),
                                           file("id\n9\n7\n")};
  const Outcome outcome = run({"components", inputs, {}, 4});
  EXPECT_EQ(cells_of(outcome), (Cells{{1, "1"}, {2, "1"}, {7, "7"}, {9, "9"}}));
  EXPECT_EQ(outcome.result["edges"], 1);
  EXPECT_EQ(cells_of(run({"pagerank", inputs, {{"iterations", "0"}}})).at(9), "0.25");
  EXPECT_THAT(run({"components", {inputs[0]}}).summary, HasSubstr("the .v file"));
}

TEST_F(EdgeLists, ABadRowIsRefusedWithItsLineAndCause) {
  const std::string good = repeated("1 2 3\r\n");
  for (const auto& [row, cause] : Flags{{"1 2 -0.5", "the weight -0.5 is negative"},
                                        {"1 2 nan", "\"nan\" is no weight"},
                                        {"1 2 1e999", "\"1e999\" is no weight"},
                                        {"1;2;1,234", "\"1,234\" is no weight"},
                                        {"-1 2 3", "\"-1\" is no vertex id"},
                                        {"1 2.5 3", "\"2.5\" is no vertex id"},
                                        {"1,,3", "\"\" is no vertex id"},
                                        {"1.23E+11 2 3", "\"1.23E+11\" is no vertex id"},
                                        {"1 18446744073709551616 3", "\"18446744073709551616\" is"},
                                        {"ann bob 3", "\"ann\" is no vertex id"}})
    expect_refused(good + row + "\n" + good, ".csv line 21: " + cause);
  expect_refused("1 x\n1 2\n", "line 1: \"x\" is no vertex id");
  expect_refused("1x 2y\n1 2\n", "line 1: \"1x\" is no vertex id");
  expect_refused(repeated("ann bob\n"), "\"ann\" is no vertex id", {{"ids", "numbers"}});
  EXPECT_THAT(refusal({"influence", {file("ann bob\nbob cy\n")}}), HasSubstr("is no vertex id"));
}

TEST_F(EdgeLists, RowsOfOneFileMustBeAlike) {
  expect_refused(repeated("10 20\n") + "1", "line 21: this line has 1 column, but line");
  expect_refused(repeated("1 2 3\n") + "1 2\n", "line 21: this line has 2 columns, but line");
  expect_refused("1 2 3\n2 1 3 4\n", "line 2: this line has 4 columns, but line 1 has 3");
  EXPECT_THAT(refusal(sssp({file("1 2\n"), file("2 3 4\n")}, {}, 1)),
              HasSubstr("only one has weights"));
}

TEST_F(EdgeLists, WhatIsNoGraphIsRefused) {
  expect_refused("# nothing\nsource,target\n", "the input has no edges");
  expect_refused("1\n2\n", "the input has no edges");
  expect_refused("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1\n", "Matrix Market");
  expect_refused("c Roads\nc\np sp 2 20\n" + repeated("a 1 2 5\n"), "DIMACS");
  const std::string comments = repeated("c 12 nodes\nc see above\n");
  EXPECT_THAT(refusal(sssp({file(comments + "p edge 2 1\ne 1 2\n")}, {}, 1)), HasSubstr("DIMACS"));
  expect_refused("*Vertices 2\n*Edges\n1 2\n", "Pajek");
  expect_refused("1 3\n", "--source 2: the input has no such vertex", {{"source", "2"}});
  expect_refused("1 3\n", "--source: \"ann\" is no vertex id", {{"source", "ann"}});
}

class EdgeTables : public AppTest {
 protected:
  using Numbers = std::vector<double>;
  using Strings = std::vector<std::string>;

  static DriverJob sssp(MemoryTable table, Flags flags, uint32_t partitions = 2) {
    flags.try_emplace("source", "1");
    DriverJob job{"sssp", {"roads"}, flags, partitions};
    job.tables["roads"] = std::move(table);
    return job;
  }
};

TEST_F(EdgeTables, ColumnsOfNumbersAreIds) {
  const MemoryTable table = {
      {"from", Numbers{1, 2}}, {"to", Numbers{2, 30}}, {"km", Numbers{0.5, 2}}};
  for (const uint32_t partitions : {1, 2, 5})
    EXPECT_EQ(cells_of(run(sssp(table, {}, partitions))), kWeighted);
  EXPECT_EQ(cells_of(run(sssp({table[2], table[1], table[0]}, {{"columns", "3,2,1"}}))), kWeighted);
}

TEST_F(EdgeTables, ColumnsOfTextAreNamesUnlessTheyAreSaidToBeNumbers) {
  const MemoryTable people = {{"a", Strings{"al", "7"}}, {"b", Strings{"7", "x\"\"y"}}};
  EXPECT_EQ(run(sssp(people, {{"source", "al"}}, 1)).files.at("part-00000.csv"),
            "vertex,value\n7,1\nal,0\n\"x\"\"\"\"y\",2\n");
  const MemoryTable large = {{"a", Numbers{1}}, {"b", Strings{"18446744073709551615"}}};
  EXPECT_EQ(cells_of(run(sssp(large, {{"ids", "numbers"}}))), (Cells{{1, "0"}, {UINT64_MAX, "1"}}));
}

TEST_F(EdgeTables, ARefusalNamesTheRowAndTheCause) {
  const MemoryColumn from = {"from", Numbers{1, 2}};
  const MemoryColumn to = {"to", Numbers{2, 3}};
  EXPECT_THAT(refusal(sssp({from, {"to", Numbers{2, 2.5}}}, {})),
              HasSubstr("roads line 2: \"2.5\" is no vertex id"));
  EXPECT_THAT(refusal(sssp({from, to, {"km", Numbers{1, -1}}}, {})),
              HasSubstr("roads line 2: the weight -1 is negative"));
  EXPECT_THAT(refusal(sssp({{"from", Strings{"al", ""}}, to}, {})), HasSubstr("has no name"));
  EXPECT_THAT(refusal(sssp({{"id", Numbers{5, 9}}, from, to}, {})), HasSubstr("by the header"));
}

}  // namespace
}  // namespace bsp::test
