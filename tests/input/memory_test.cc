// Tables in memory, compared with the same rows in a file.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using Numbers = std::vector<double>;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto kLabelled = proto::InputOptions::LABELLED;

class Memory : public InputTest {
 protected:
  Request in_memory(Request request) {
    request.tables = &tables_;
    return request;
  }

  void expect_like_file(const std::string& text, const Request& request) {
    const Loaded from_file = load(file(text), request);
    const Loaded from_memory = load("t", in_memory(request));
    EXPECT_EQ(from_memory.rows(), from_file.rows());
    ASSERT_EQ(from_memory.names(), from_file.names());
    for (int at = 0; at < from_file.layout.columns_size(); ++at) {
      EXPECT_EQ(from_memory.layout.columns(at).SerializeAsString(),
                from_file.layout.columns(at).SerializeAsString())
          << from_file.names()[at];
    }
    for (size_t at = 0; at < from_file.parts.size(); ++at)
      EXPECT_EQ(from_memory.parts.at(at).rows, from_file.parts[at].rows) << at;
  }

  MemoryTables tables_;
};

TEST_F(Memory, GivesThePartitionsOfAFileWhoseLinesHaveOneLength) {
  Numbers xs;
  Numbers labels;
  Strings colours;
  std::string text = "x,colour,y\n";
  for (int row = 0; row < 5000; ++row) {
    xs.push_back(1000.5 + row * 37 % 4001);
    colours.push_back(fmt::format("c{}", row * row % 7));
    labels.push_back(row % 2);
    text += fmt::format("{},{},{}\n", xs.back(), colours.back(), labels.back());
  }
  tables_["t"] = {{"x", xs}, {"colour", colours}, {"y", labels}};
  for (const uint32_t partitions : {1, 2, 8})
    expect_like_file(text, {{{"label", "y"}}, partitions, kLabelled});
}

TEST_F(Memory, FlagsAndMissingCellsMeanWhatTheyDoInAFile) {
  tables_["t"] = {{"x", Numbers{1.5, NAN, -9, 4}},
                  {"zip", Numbers{100000, 7, 7, NAN}},
                  {"c", Strings{"a", "", "NA", " b"}},
                  {"w", Numbers{0.5, 0.25, 1, 0}},
                  {"y", Strings{"no", "yes", "no", "no"}}};
  const std::string text =
      "x,zip,c,w,y\n1.5,100000,a,0.5,no\n,7,,0.25,yes\n-9,7,NA,1,no\n4,, b,0,no\n";
  expect_like_file(text, {});
  expect_like_file(text, {{{"ignore", "c"}, {"categorical", "zip"}, {"missing", "-9"}}});
  expect_like_file(text, {{{"label", "y"}, {"weight", "w"}, {"ids", "zip"}}, 1, kLabelled});
}

TEST_F(Memory, EveryRowIsInOnePartition) {
  tables_["t"] = {{"x", Numbers{1, 2, 3}}, {"c", Strings{"a", "b", "c"}}};
  for (const uint32_t partitions : {2, 3, 7, 61})
    EXPECT_THAT(load("t", in_memory({.partitions = partitions})).rows(),
                ElementsAre("1|a", "2|b", "3|c"));
}

TEST_F(Memory, TextStaysText) {
  tables_["t"] = {{"code", Strings{"007", "7"}}, {"day", Strings{"2020-01-02", "\"x\",y"}}};
  EXPECT_THAT(load("t", in_memory({})).rows(), ElementsAre("007|2020-01-02", "7|\"x\",y"));
}

TEST_F(Memory, AModelOrTheTrainingInputDictatesTheColumns) {
  tables_["t"] = {{"c", Strings{"a", "b"}}, {"x", Numbers{1, 2}}, {"y", Numbers{0, 1}}};
  tables_["v"] = {{"y", Numbers{1, 0}}, {"x", Strings{"3", "4"}}, {"c", Strings{"b", "new"}}};
  const Loaded trained = load("t", in_memory({{{"label", "y"}}, 2, kLabelled, "v"}));
  EXPECT_THAT(trained.validation_rows(), ElementsAre("b|3|1", "<?>|4|0"));

  tables_["new"] = {{"id", Numbers{1e6}}, {"x", Numbers{5}}, {"c", Strings{"a"}}};
  EXPECT_THAT(
      load("new",
           in_memory({{{"carry", "id"}}, 1, proto::InputOptions::SCORED, "", trained.layout}))
          .rows(),
      ElementsAre("a|5|<>[1000000]"));
}

TEST_F(Memory, ABadRowIsRefusedWithItsNumberOrSkipped) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto expect_bad = [&](double x, const std::string& c, double y, const std::string& cause) {
    tables_["t"] = {{"x", Numbers{1, 2, x}}, {"c", Strings{"a", "a", c}}, {"y", Numbers{0, 1, y}}};
    for (const uint32_t partitions : {1, 3}) {
      Request request = in_memory({{{"label", "y"}}, partitions, kLabelled});
      EXPECT_THAT(refusal("t", request), HasSubstr("t line 3, " + cause));
      request.flags.emplace_back("bad-rows", "skip");
      EXPECT_THAT(load("t", request).rows(), ElementsAre("1|a|0", "2|a|1"));
    }
  };
  expect_bad(3, "a", NAN, "column \"y\": the label is missing");
  expect_bad(kInfinity, "a", 1, "column \"x\": \"inf\" is not a finite number");
  expect_bad(3, "\xff", 1, "column \"c\": \"\\xff\" is not UTF-8");
}

TEST_F(Memory, AMalformedTableIsRefused) {
  const auto refusal_for = [&](MemoryTable table, const Request& request = {}) {
    tables_["t"] = std::move(table);
    return refusal("t", in_memory(request));
  };
  EXPECT_THAT(refusal_for({}), HasSubstr("t has no columns"));
  EXPECT_THAT(refusal_for({{"x", Numbers()}}), HasSubstr("the input has no rows"));
  EXPECT_THAT(refusal_for({{"x", Numbers{1}}, {"y", Numbers{1, 2}}}), HasSubstr("has 2 rows"));
  EXPECT_THAT(refusal_for({{"x", Numbers{1}}, {"x", Numbers{1}}}), HasSubstr("occurs twice"));
  EXPECT_THAT(refusal_for({{"x", Numbers{1}}}, {.use = proto::InputOptions::LINES}),
              HasSubstr("reads the lines of files"));
}

}  // namespace
}  // namespace bsp::io
