// How rows may be written, and what is refused.
#include <cmath>

#include "io/table/columns/limits.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using testing::HasSubstr;
using Forms = InputTest;
constexpr auto kLabelled = proto::InputOptions::LABELLED;

TEST_F(Forms, OneTableInManyHands) {
  for (const char* text : {
           "x,c\n1.5,a\n-2,b\n",
           "x\tc\r\n1.5\ta\r\n-2\tb",
           "x|c\r1.5|a\r-2|b\r",
           "x;c\n1,5;a\n-2;b\n",
           "x::c\n1.5::a\n-2::b\n",
           "  x   c\n 1.5  a \n-2 \t \"b\"\n",
           "\xef\xbb\xbf\"x\",\"c\"\n\"1.5\", \"a\" \n -2e0 , b\n",
           "x,c,\n+1.5,a,\n-2,b,\n,,\n",
           "x,c\n1.5,a,\n-2,b,\n",
           "Sales report\n\nx,c\n1.5,a\n\n  \n-2,b\n",
           "Sales report,\nx,c\n1.5,a\n-2,b\n",
           "# by \"me\n# x,c\n1.5,a\n# so, far\n-2,b\n#end\n",
           "x,c\n1.5,a\nx,c\n-2,b\n",
           "\xef\xbb\xbf\"x\",c\n1.5,a\n\xef\xbb\xbf\"x\",c\n-2,b\n",
           "x,c,\n1.5,a\n-2,b\n",
           "sep=;\r\nx;c\r\n1,5;a\r\n-2;b\r\n",
           "x\001c\n1.5\001a\n-2\001b\n",
           "x,c\r\n1.5,a\n-2,b\r",
           "x , c\n1.5\xc2\xa0,\" a \"\n-2.0,b\xc2\xa0\n",
       }) {
    EXPECT_EQ(rows_of(text), (Strings{"1.5|a", "-2|b"})) << text;
    EXPECT_EQ(load(file(text)).names(), (Strings{"x", "c"})) << text;
  }
}

TEST_F(Forms, Quotes) {
  EXPECT_EQ(rows_of("n,t\n1,\"a,\"\"b\"\"\r\n2,c\"\n3,5\" disk\n"),
            (Strings{"1|a,\"b\"\r\n2,c", "3|5\" disk"}));
  EXPECT_THAT(load(file("n,t\n1,a\n2,\"b\nc\"\n4,a\n")).notes(),
              HasSubstr("1 row with line breaks inside quotes, the first at " + folder_));
  EXPECT_THAT(refusal_of("n,t\n1,a\n2,\"b\n3,c\n"), HasSubstr("line 3, column \"t\": its opening"));
  EXPECT_THAT(refusal_of("n,t\n1,\"a\nb\"\n2,\"b\"c\n3,d\n"),
              HasSubstr("line 4, column \"t\": text"));
}

TEST_F(Forms, WhatCouldBeARowIsNoTitleOrComment) {
  EXPECT_EQ(rows_of("#f00,1\n#0f0,2\nred,3\n"), (Strings{"#f00|1", "#0f0|2", "red|3"}));
  EXPECT_EQ(rows_of("a,,\nb,1,2\nc,3,4\n"), (Strings{"a|<>|<>", "b|1|2", "c|3|4"}));
  EXPECT_THAT(refusal_of("1,2\n3,4,5\n6,7,8\n"), HasSubstr("line 1"));
  EXPECT_THAT(refusal_of("x\n1,5\n2,5\n"), HasSubstr("--skip-lines"));
}

TEST_F(Forms, AmbiguityNamesTheFlagThatSettlesIt) {
  for (const char* text :
       {"land,2019,2020\na,5,7\nb,6,9\n", "ann,rome\nbob,oslo\ncy,bern\n", ",0,1\n0,5,7\n1,6,9\n",
        "0,1,2\n5,7,9\n6,8,3\n", "id,400,410,420\na,0.5,0.6,0.7\nb,0.1,0.2,0.4\n",
        "red,unknown\nblue,1\nred,3\n"}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("--header yes"));
    EXPECT_EQ(rows_of(text, {{{"header", "yes"}}}).size(), 2);
    EXPECT_EQ(rows_of(text, {{{"header", "no"}}}).size(), 3);
  }
  EXPECT_THAT(refusal_of("a;b\n1,234;5\n"), HasSubstr("--decimal comma"));
  EXPECT_EQ(rows_of("a;b\n1,234;5\n", {{{"decimal", "comma"}}}), Strings{"1.234|5"});
}

TEST_F(Forms, MissingCellsAndCategories) {
  EXPECT_EQ(rows_of("a,b\n1,x\nNA,?\n-9.0,none\nnull,y\n,z\n", {{{"missing", "-9,none"}}}),
            (Strings{"1|x", "<>|<>", "<>|<>", "<>|y", "<>|z"}));
  const Loaded zips =
      load(file("zip,n\n08123,1\n007,2\n"), {{{"categorical", "zip"}, {"ignore", "n"}}});
  EXPECT_EQ(zips.rows(), (Strings{"08123", "007"}));
  EXPECT_THAT(zips.layout.columns(0).categories(), testing::ElementsAre("007", "08123"));
  EXPECT_THAT(load(file("n,c\n1,Red\n2,blue\n3,red.\n")).notes(),
              HasSubstr("\"Red\" and \"red.\""));
}

TEST_F(Forms, CategoriesThatLookAlikeAreOne) {
  const Loaded loaded =
      load(file("c,n\ncaf\u00e9,1\ncafe\u0301,2\n\" caf\u00e9\u00a0\",3\nCAF\u00c9,4\n"));
  EXPECT_THAT(loaded.layout.columns(0).categories(),
              testing::ElementsAre("CAF\u00c9", "caf\u00e9"));
  EXPECT_THAT(loaded.notes(), HasSubstr("count as two categories"));
  EXPECT_EQ(load(file("cafe\u0301,n\n1,2\n"), {{{"ignore", "caf\u00e9"}}}).names(), Strings{"n"});
}

TEST_F(Forms, QuotesInCategoriesAreNotConfused) {
  EXPECT_EQ(rows_of("n,c\n1,a\"\"b\n2,\"a\"\"b\"\n3,\"\"\"x\"\"\"\n4,\"x\"\n5,a\"\"b\n"),
            (Strings{"1|a\"\"b", "2|a\"b", "3|\"x\"", "4|x", "5|a\"\"b"}));
}

TEST_F(Forms, AColumnMayHaveAllItsCategoriesInOnePartition) {
  std::string text = "c,n\n";
  Strings rows;
  for (size_t row = 0; row < kMaxCategories + 999; ++row) {
    const std::string category =
        std::string(row % kMaxCategories % 40, 'w') + "c" + std::to_string(row % kMaxCategories);
    text += category + ",1\n";
    rows.push_back(category + "|1");
  }
  EXPECT_TRUE(load(file(text), {.partitions = 1}).rows() == rows);
  EXPECT_TRUE(load(file(text + "more,1\n"), {.partitions = 1}).layout.columns(0).too_many_values());
}

TEST_F(Forms, TextAloneHasAHeaderIfItStandsOut) {
  EXPECT_EQ(rows_of("day\n2020-01-01\n2020-01-02\n").size(), 2);
  const std::string joined = "a,b\n" + repeat("x,y\n", 4) + "a,b\nx,z\n";
  EXPECT_THAT(refusal_of(joined), HasSubstr("--header yes"));
  EXPECT_EQ(rows_of(joined, {{{"header", "yes"}}}).size(), 5);
}

TEST_F(Forms, DecimalCommasBetweenBlanks) {
  EXPECT_EQ(rows_of("1,5 2,5\n3,5 4,25\n"), (Strings{"1.5|2.5", "3.5|4.25"}));
}

TEST_F(Forms, TooManyColumnsAreRefused) {
  EXPECT_EQ(load(file(repeat(repeat("1,", kMaxColumns - 1) + "1\n", 2))).names().size(),
            kMaxColumns);
  EXPECT_THAT(refusal(file(repeat(repeat("1,", kMaxColumns) + "1\n", 2))),
              HasSubstr("limit of 100000"));
}

TEST_F(Forms, ATypeHoldsForTheWholeInput) {
  const std::string numbers = "a,b\n" + repeat("1,2\n", 3000);
  const Loaded late = load(file(numbers + repeat("1,w\n", 100)), {.partitions = 5});
  EXPECT_EQ(late.rounds, 2);
  EXPECT_THAT(late.layout.columns(1).categories(), testing::ElementsAre("2", "w"));
  EXPECT_THAT(refusal_of(numbers + "1,oops\n3\n"), HasSubstr("line 3002, column \"b\": \"oops\""));
  EXPECT_THAT(refusal_of(numbers + "3\n1,oops\n"), HasSubstr("line 3002, column \"b\": the row"));
}

TEST_F(Forms, NearNumbersAreNeverMisread) {
  for (const std::string cell :
       {"inf", "-Infinity", "1e999", "0x1F", "#DIV/0!", "n.a.", "-", "\"1,23.5\""}) {
    EXPECT_THAT(refusal_of("a,b\n1,2\n3," + cell + "\n"), HasSubstr("line 3, column \"b\""))
        << cell;
  }
  EXPECT_THAT(refusal_of("a,b\n1,2\n#3,4\n"), HasSubstr("--comment '#'"));
  EXPECT_THAT(refusal_of("red,n.a.\nblue,1\nred,2\n"), HasSubstr("line 1, column \"2\""));
  EXPECT_THAT(load(file("a,b\n10.0.0.1,1\n10.0.0.2,2\n")).notes(),
              HasSubstr("is text, with cells like \"10.0.0.1\""));
}

TEST_F(Forms, BadRowsAreSkippedAndListedWhenAsked) {
  const std::string text = "a,b\n" + repeat("1,2\n", 200) + "7\n\n8,oops\n";
  const Request skip{{{"bad-rows", "skip"}}, 3};
  EXPECT_EQ(rows_of(text, skip), Strings(200, "1|2"));
  const std::string notes = load(file(text), skip).notes();
  EXPECT_THAT(notes, HasSubstr("2 bad rows: " + folder_ + "/a.txt line 202, 204"));
  EXPECT_THAT(notes, HasSubstr("1 empty row: " + folder_ + "/a.txt line 203"));
}

TEST_F(Forms, ManyBadRowsInARow) {
  const std::string text = "a,b\n" + repeat("1,2\n", 3000) + repeat("7\n", 50'000) + "3,4\n";
  for (const uint32_t partitions : {1, 9}) {
    const Loaded loaded = load(file(text), {{{"bad-rows", "skip"}}, partitions});
    EXPECT_EQ(loaded.layout.rows(), 3001);
    EXPECT_THAT(loaded.notes(), HasSubstr("50000 bad rows"));
    EXPECT_LE(loaded.rounds, 2);
  }
}

TEST_F(Forms, LabelsAndWeights) {
  const Request request{{{"label", "y"}, {"weight", "w"}}, 0, kLabelled};
  const Loaded loaded = load(file("y,w\n1,2\n-1,3\n1,1\n"), request);
  EXPECT_THAT(loaded.layout.columns(0).values(), testing::ElementsAre(-1, 1));
  EXPECT_EQ(loaded.layout.columns(1).role(), proto::Column::WEIGHT);
  EXPECT_THAT(refusal_of("y,w\n1,2\nNA,1\n", request),
              HasSubstr("line 3, column \"y\": the label"));
  EXPECT_THAT(refusal_of("y,w\n1,2\n0,-1\n", request),
              HasSubstr("line 3, column \"w\": the weight"));
  EXPECT_THAT(refusal_of("z,w\n1,2\n", request), HasSubstr("the columns are: z, w"));
  EXPECT_THAT(refusal_of("1,2\n", {.use = kLabelled}), HasSubstr("named 1 to 2"));
}

TEST_F(Forms, AWeightCountsAsThatManyRows) {
  for (const auto use : {kLabelled, proto::InputOptions::WEIGHTED}) {
    const Request request{{{"label", "y"}, {"weight", "w"}}, 3, use};
    const std::string text = "y,w,x,c\n" + repeat("1,3,2,a\nNA,0,1e9,b\n0,1,6,a\n1,5,NA,a\n", 9);
    EXPECT_EQ(rows_of(text, request).size(), 27);
    const Loaded loaded = load(file(text), request);
    const proto::Column& x = loaded.layout.columns(2);
    EXPECT_DOUBLE_EQ(x.mean(), 3);
    EXPECT_DOUBLE_EQ(x.stddev(), std::sqrt(3));
    EXPECT_EQ(x.max(), 6);
    EXPECT_DOUBLE_EQ(loaded.layout.columns(1).mean(), 3);
    EXPECT_THAT(loaded.layout.columns(3).categories(), testing::ElementsAre("a"));
    EXPECT_THAT(loaded.notes(), HasSubstr("left out 9 rows of weight 0"));
    EXPECT_EQ(rows_of("y,w\n1,0.125\n1,0\n0,0.375\n", request), (Strings{"1|0.5", "0|1.5"}));
    EXPECT_THAT(refusal_of("y,w\n1,0\n", request), HasSubstr("every weight is 0"));
  }
}

TEST_F(Forms, MomentsSurviveAnOffset) {
  const std::string path = file(repeat("1000000001,1e300\n1000000003,-1e300\nNA,NA\n", 500));
  const proto::Layout layout = load(path, {.partitions = 7}).layout;
  EXPECT_DOUBLE_EQ(layout.columns(0).mean(), 1000000002);
  EXPECT_NEAR(layout.columns(0).stddev(), 1, 1e-8);
  EXPECT_EQ(layout.columns(0).min(), 1000000001);
  EXPECT_EQ(layout.columns(0).missing(), 500);
  EXPECT_NEAR(layout.columns(1).stddev() / 1e300, 1, 1e-12);
}

TEST_F(Forms, ColumnsPastTheLimitsAreOnlyCounted) {
  std::string text = "id,y,some\n";
  for (int row = 0; row < 160'000; ++row) {
    text += "u" + std::to_string(row) + "," + std::to_string(row) + ",c\n";
  }
  const Loaded loaded = load(file(text), {{{"label", "y"}}, 4});
  EXPECT_EQ(loaded.rounds, 1);
  EXPECT_TRUE(loaded.layout.columns(0).too_many_values());
  EXPECT_EQ(loaded.layout.columns(0).count(), 160'000);
  EXPECT_TRUE(loaded.parts[0].codes[0].empty());
  EXPECT_TRUE(loaded.layout.columns(1).too_many_values());
  EXPECT_LT(loaded.layout.ByteSizeLong(), 1000);
}

TEST_F(Forms, Libsvm) {
  EXPECT_EQ(rows_of("# c\n+1 1:.5 3:2 \n-1 qid:4 9:1\t2:1e-3 # c\r\n\n0\n"),
            (Strings{"1 0:0.5 2:2", "-1 1:0.001 8:1", "0"}));
  EXPECT_EQ(rows_of("1 1:1\n1 2:1\n0 0:1\n"), (Strings{"1 1:1", "1 2:1", "0 0:1"}));
  EXPECT_EQ(rows_of("1 1:1\n", {{{"index-base", "0"}}}), Strings{"1 1:1"});
  EXPECT_EQ(rows_of("1,12:30\n0,9:15\n"), (Strings{"1|45000|12", "0|33300|09"}));
  EXPECT_EQ(rows_of("1 12:30\n0 09:15\n"), (Strings{"1|45000|12", "0|33300|09"}));
  EXPECT_THAT(refusal_of("1,2 1:1 3:2\n2,5 1:1 4:4\n"), HasSubstr("the label \"1,2\""));
  for (const std::string line :
       {"1 2:x", "1 2.:1", "1 qid 2:1", "1 qid:x 2:1", "1 :1", "1 2:1 2:3", "y 1:1", "1 2.0:1",
        "1 -0:1", "1 2 3", "1 2:3:4:5", "1:2 3", "1 4000000000:1", "1 2:inf", "1 2:"}) {
    EXPECT_THAT(refusal_of("1 1:1\n0 2:1\n" + line + "\n"), HasSubstr("a.txt line 3, ")) << line;
  }
}

TEST_F(Forms, Lines) {
  EXPECT_EQ(rows_of("a b\r\n\n\"c\rd", {.use = proto::InputOptions::LINES}),
            (Strings{"a.txt:1 a b", "a.txt:2 ", "a.txt:3 \"c", "a.txt:4 d"}));
}

}  // namespace
}  // namespace bsp::io
