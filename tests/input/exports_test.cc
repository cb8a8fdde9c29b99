// What spreadsheets, pandas and Spark put around the rows: indexes, folders, totals and notes.
#include "io/storage/storage.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using testing::HasSubstr;
using testing::Not;
using Exports = InputTest;

const std::string kTowns = "town,size,price,flag\na,3,1.5,1\nb,4,2.25,0\nc,5,7,0\nd,9,3,1\n";

TEST_F(Exports, RowNumbersAreNoColumn) {
  for (const char* text :
       {",x,c\n0,5,a\n1,6,b\n", "\"\",\"x\",\"c\"\n\"1\",5,\"a\"\n\"2\",6,\"b\"\n",
        ",x,c\n907,5,a\n31,6,b\n", ",Unnamed: 0,x,c\n0,0,5,a\n1,1,6,b\n"}) {
    EXPECT_EQ(rows_of(text), (Strings{"5|a", "6|b"})) << text;
    EXPECT_THAT(load(file(text)).notes(), HasSubstr("holds row numbers"));
  }
  EXPECT_EQ(rows_of(",x\n2019,5\n2020,6\n"), (Strings{"2019|5", "2020|6"}));
  EXPECT_EQ(rows_of(",x\n0.5,5\n1.5,6\n"), (Strings{"0.5|5", "1.5|6"}));
  EXPECT_EQ(rows_of(",x\n0,5\n1,6\n", {{{"label", "1"}}}), (Strings{"0|5", "1|6"}));
}

TEST_F(Exports, FoldersNamedLikeHivesAreColumns) {
  write("lr=3/t/region=NA/day=2020-01-02/p.csv", "x\n1\n2\n");
  write("lr=3/t/region=a%2Fb/day=2020-01-03/p.csv", "x\n3\n");
  write("lr=3/t/region=__HIVE_DEFAULT_PARTITION__/day=2020-01-03/p.csv", "x\n4\n");
  const Strings rows = {"1|NA|1577923200", "2|NA|1577923200", "4|<>|1578009600",
                        "3|a/b|1578009600"};
  for (const char* path : {"/lr=3/t", "/lr=3/t/region=*/*/*.csv"}) {
    for (const uint32_t partitions : {1, 3, 9}) {
      const Loaded loaded = load(folder_ + path, {.partitions = partitions});
      EXPECT_EQ(loaded.names(), (Strings{"x", "region", "day"}));
      EXPECT_EQ(loaded.rows(), rows);
    }
  }
  const Request scoring{.use = proto::InputOptions::SCORED,
                        .model = load(folder_ + "/lr=3/t").layout};
  EXPECT_EQ(load(folder_ + "/lr=3/t/region=a%2Fb/day=2020-01-03/p.csv", scoring).rows(),
            Strings{rows[3]});
}

TEST_F(Exports, AFolderMayHoldTheLabel) {
  write("t/y=0/p", "5;1,5\n");
  write("t/y=0.5/p", "6;2,5\n");
  const Request request{{{"label", "y"}}, 0, proto::InputOptions::LABELLED};
  EXPECT_EQ(load(folder_ + "/t", request).rows(), (Strings{"5|1.5|0", "6|2.5|0.5"}));
  write("t/z/p", "7;3,5\n");
  EXPECT_THAT(refusal(folder_ + "/t", request), HasSubstr("the label is missing"));
  write("own/x=1/p", "x,c\n2,a\n");
  EXPECT_EQ(load(folder_ + "/own").rows(), Strings{"2|a"});
}

TEST_F(Exports, ARowOfTotalsIsPassedOver) {
  const Strings rows = rows_of(kTowns);
  for (const char* last : {"Summe,21,13.75,2\n", "Total,,13.75,\n", ",21,13.75,2\n",
                           "World,21,13.75,2\n\n", "Total,21,3.4,0.25\n", "Grand Total:,21,3.4,2\n",
                           "Total,21\n", "TOTAL,21,13.75,2\nprovisional\n"}) {
    EXPECT_EQ(rows_of(kTowns + last), rows) << last;
    EXPECT_THAT(load(file(kTowns + last)).notes(),
                HasSubstr("1 totals row: " + folder_ + "/a.txt line 6"))
        << last;
  }
  EXPECT_EQ(rows_of(kTowns + "e,21,1,0\n").size(), 5);
  EXPECT_EQ(rows_of(kTowns + "Total,21,13.75,2\n", {{{"totals", "keep"}}}).size(), 5);
  EXPECT_EQ(rows_of("k,n\nAll,9\na,2\nb,3\nc,4\n"), (Strings{"a|2", "b|3", "c|4"}));
  EXPECT_EQ(rows_of("day,n\n2020-01-02,2\n2020-01-03,3\nTotal,5\n"),
            (Strings{"1577923200|2", "1578009600|3"}));
  EXPECT_EQ(rows_of("n,y\n2,a\n3,b\nTotal,\n", {{{"label", "y"}}, 0, proto::InputOptions::LABELLED})
                .size(),
            2);
  std::string doubling = "bytes,bits\n";
  for (int power = 0; power < 24; ++power)
    doubling += std::to_string(1 << power) + "," + std::to_string(8 << power) + "\n";
  EXPECT_EQ(rows_of(doubling).size(), 24);
}

TEST_F(Exports, TheNameOfTotalsMayFollowNumbers) {
  EXPECT_EQ(rows_of("year,region,n\n2021,N,10\n2021,S,20\n2021,E,35\n2021,Total,65\n").size(), 3);
}

TEST_F(Exports, ALastRowThatIsOnlyNamedLikeTotalsIsAskedAbout) {
  for (const char* last : {"Total,2,1,0\n", "mean,5.25,3.4,0.5\n"}) {
    EXPECT_THAT(refusal_of(kTowns + last), HasSubstr("--totals keep")) << last;
    EXPECT_EQ(rows_of(kTowns + last, {{{"totals", "keep"}}}).size(), 5);
    EXPECT_EQ(rows_of(kTowns + last, {{{"totals", "skip"}}}).size(), 4);
  }
}

TEST_F(Exports, RowsThatAddUpByChanceStay) {
  EXPECT_EQ(rows_of("item,sold\na,0\nb,1\nc,0\nd,2\ne,1\nf,1\ng,1\nh,6\n").size(), 8);
  EXPECT_EQ(rows_of("plan,calls,fee\nBasic,1,10\nAll,3,55\nPlus,2,20\nPro,0,40\n").size(), 4);
  EXPECT_EQ(
      rows_of(
          "quality,pool,price\nGood,0,300\nAverage,1,210\nPoor,0,90\nAverage,0,190\nGood,1,350\n")
          .size(),
      5);
  const Request scoring{.use = proto::InputOptions::SCORED,
                        .model = load(write("t", kTowns)).layout};
  EXPECT_EQ(rows_of(kTowns + "World,21,13.75,2\n", scoring).size(), 5);
}

TEST_F(Exports, EachFileMayHaveItsTotals) {
  write("d/1.csv", kTowns + "Total,21,13.75,2\n");
  write("d/2.csv", kTowns);
  write("d/3.csv", kTowns + ",21,13.75,2\nSource: a survey\n");
  for (const uint32_t partitions : {1, 2, 5, 40}) {
    EXPECT_EQ(load(folder_ + "/d", {.partitions = partitions}).layout.rows(), 12) << partitions;
  }
}

TEST_F(Exports, SubtotalsMayBeMeantAsRows) {
  const std::string text = "k,n\na,1\nb,2\nEast total,3\nc,4\nd,7\nWest total,11\nGrand total,14\n";
  EXPECT_THAT(refusal_of(text), HasSubstr("--totals skip"));
  EXPECT_EQ(rows_of(text, {{{"totals", "skip"}}}), (Strings{"a|1", "b|2", "c|4", "d|7"}));
  EXPECT_EQ(rows_of(text, {{{"totals", "keep"}}}).size(), 7);
  EXPECT_EQ(rows_of("k,n\n" + repeat("all,1\nsome,1\n", 9)).size(), 18);
}

TEST_F(Exports, NotesBelowTheRowsArePassedOver) {
  const Strings rows = rows_of(kTowns);
  for (const char* notes : {"\"Source: an exchange\"\n", "Source: an exchange,,,\n",
                            "\nprovisional\nin euros, rounded\n", ",,,\nprovisional,,,\n",
                            "(4 rows)\n", "Source:,ONS,,\n", "\nLast updated,2021-03-04,,\n",
                            "\n1) provisional,,,\n", "Note: as of May 3, 2020\n* estimated\n"}) {
    EXPECT_EQ(rows_of(kTowns + notes), rows) << notes;
    EXPECT_THAT(load(file(kTowns + notes)).notes(), HasSubstr("footnote")) << notes;
  }
  EXPECT_EQ(rows_of("n;m\n1;2,5\n3;4,5\nprovisional;\n"), (Strings{"1|2.5", "3|4.5"}));
  EXPECT_EQ(rows_of(kTowns + "e,,,\n").back(), "e|<>|<>|<>");
  EXPECT_EQ(rows_of(kTowns + "a town with a name of many words,,,\n").size(), 5);
  for (const char* damage : {"e\n", "e,4\n", "Source: an exchange\ne,1,1,1\n"}) {
    EXPECT_THAT(refusal_of(kTowns + damage), HasSubstr("line 6")) << damage;
  }
  EXPECT_EQ(rows_of(kTowns + repeat("e,1,1,1\n", 200) + "\n" + repeat("f,,,\n", 101)).size(), 305);
}

TEST_F(Exports, YearsNameColumns) {
  const std::string wide =
      "\"Source\",\"A bank\",\n\n\"name\",\"code\",\"1960\",\"1961\",\"1970\",\n"
      "\"Aland\",\"ALA\",\"4.82\",\"4.6\",\"\",\n\"Bland\",\"BLA\",\"7.45\",\"7.4\",\"\",\n";
  EXPECT_EQ(load(file(wide)).names(), (Strings{"name", "code", "1960", "1961", "1970"}));
  for (const char* text : {"land,code,2019,2020\na,A,1.5,1.6\nb,B,2.5,2.6\n",
                           "land,2020,2019,\na,1.5,1.6,\nb,2.5,2.6,\n"}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("--header yes"));
    EXPECT_EQ(rows_of(text, {{{"header", "yes"}}}).size(), 2);
  }
  EXPECT_EQ(rows_of("ann,x,1950,1980,2001\nbo,y,1961,1999,2010\n").size(), 2);
  EXPECT_EQ(load(file("land,1/22/20,1/23/20\na,1,2\nb,3,4\n")).names()[1], "1/22/20");
}

TEST_F(Exports, BlanksWithOneTab) {
  EXPECT_EQ(rows_of("18.0   8   307.0\t\"car one\"\n15.0   ?   350.0\t\"car two x\"\n24.0   4   "
                    "113.0\t\"car\"\n"),
            (Strings{"18|8|307|car one", "15|<>|350|car two x", "24|4|113|car"}));
  EXPECT_THAT(refusal_of("18.0   8\tcar one\n15.0   8\tcar two x\n24.0   4\tcar\n"),
              HasSubstr("--delimiter space"));
  EXPECT_EQ(rows_of("n\tk\n1 200\ta\n3 400\tb\n5 600\tc\n").front(), "1200|a");
}

TEST_F(Exports, BackslashesMayEscapeQuotes) {
  const std::string spark =
      "\"TV 55\\\" black, new\",1\n\"a\\\\\",2\n\"a\\\\\\\\\",3\n\"5\\\"\",4\n";
  const Strings rows = {"TV 55\" black, new|1", "a\\|2", "a\\\\|3", "5\"|4"};
  EXPECT_EQ(rows_of("name,n\n" + spark), rows);
  EXPECT_EQ(rows_of("path,n\n\"C:\\\",1\n\"D:\\\",2\n"), (Strings{"C:\\|1", "D:\\|2"}));
  const std::string late = "name,n\n" + repeat("radio,2\n", 40'000) + spark;
  EXPECT_THAT(refusal_of(late),
              testing::AllOf(HasSubstr("--quotes backslash"), Not(HasSubstr("skip"))));
  EXPECT_EQ(rows_of(late, {{{"quotes", "backslash"}}}).back(), rows.back());
  EXPECT_THAT(load(file(late + "7\n"), {{{"bad-rows", "skip"}}}).notes(),
              HasSubstr("by cause: 1 with too many or too few cells; 2 with \\\" for a quote"));
}

TEST_F(Exports, StrayQuotesJoinNoRows) {
  const std::string text = "n\tt\n1\t\"well\n2\tso\n3\the said\"\n4\t\"so\"\n";
  EXPECT_THAT(refusal_of(text), HasSubstr("line 2, quotes join 3 lines"));
  EXPECT_EQ(rows_of(text, {{{"quotes", "none"}}}),
            (Strings{"1|\"well", "2|so", "3|he said\"", "4|\"so\""}));
  EXPECT_EQ(rows_of(text, {{{"quotes", "doubled"}}}).size(), 2);
}

TEST_F(Exports, SkippingIsNotOfferedForAMisjudgedHeader) {
  EXPECT_THAT(refusal_of("a,b,c,d\n1,2\n3,4\n"),
              testing::AllOf(HasSubstr("--header"), Not(HasSubstr("--bad-rows"))));
  EXPECT_THAT(refusal_of("1,2\n3,4,5\n6,7,8\n"),
              testing::AllOf(HasSubstr("--skip-lines"), Not(HasSubstr("--bad-rows"))));
  EXPECT_THAT(refusal_of("a,b\n1,2\n3\n4,5\n"), HasSubstr("--bad-rows skip"));
}

TEST_F(Exports, OtherFormatsAreNamed) {
  EXPECT_THAT(refusal_of("% of Weka\n@RELATION r\n@attribute a real\n@data\n1\n"),
              HasSubstr("is ARFF"));
  EXPECT_THAT(refusal_of("c roads\np sp 3 2\na 1 2 7\na 2 3 1\n"), HasSubstr("is DIMACS"));
  EXPECT_THAT(load(file("1 qid:4 2:1\n")).notes(), HasSubstr("left out qid"));
}

TEST_F(Exports, APlanOfFormat1ReadsAsItDid) {
  proto::InputOptions options;
  options.add_paths(
      write("t/k=1/a.csv", ",day,price,c\n0,2020-01-02,$4,\"NA\"\n1,2020-01-03,$5,EU\n"));
  const proto::InputPlan plan = plan_input(local_storage(), options, 1, 1);
  PartitionReader reader(local_storage(), plan, 0);
  const proto::Layout layout = merge_surveys(plan, "", Strings{reader.survey({})}).layout.value();
  ASSERT_EQ(layout.columns_size(), 4);
  EXPECT_EQ(layout.columns(1).categories(0), "2020-01-02");
  EXPECT_EQ(layout.columns(2).categories(0), "$4");
  EXPECT_EQ(layout.columns(3).missing(), 1);
}

}  // namespace
}  // namespace bsp::io
