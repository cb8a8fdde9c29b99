// Files that could be read in two ways: what settles them, and how the others are refused.
#include "io/table/columns/cells.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using testing::HasSubstr;
using Doubts = InputTest;

TEST_F(Doubts, OnlyColumnsOfNumbersProveDecimalCommas) {
  EXPECT_EQ(rows_of("id,sum,tags\n1,\"1,200\",\"3,7\"\n2,\"2,201\",a\n"),
            (Strings{"1|1200|3,7", "2|2201|a"}));
  EXPECT_THAT(refusal_of("sum;tags\n1,200;3,7\n2,201;a\n"), HasSubstr("--decimal comma"));
  const std::string quoted = "sum,rate\n\"1,200\",\"0,5\"\n\"2,201\",\"3,75\"\n";
  EXPECT_THAT(refusal_of(quoted), HasSubstr("line 2: in \"1,200\" the comma may mark"));
  EXPECT_EQ(rows_of(quoted, {{{"decimal", "comma"}}}), (Strings{"1.2|0.5", "2.201|3.75"}));
  EXPECT_EQ(rows_of("sum;rate\n1,200;0,5\n"), Strings{"1.2|0.5"});
}

TEST_F(Doubts, ACommaMayMarkAList) {
  const std::string lists = "id\tl\n1\t3,7\n2\t12\n";
  EXPECT_THAT(refusal_of(lists), HasSubstr("decimals or a list"));
  EXPECT_EQ(rows_of(lists, {{{"decimal", "comma"}}}), (Strings{"1|3.7", "2|12"}));
  EXPECT_EQ(rows_of(lists, {{{"decimal", "point"}, {"categorical", "l"}}}),
            (Strings{"1|3,7", "2|12"}));
  EXPECT_EQ(rows_of(lists + "3\t0,25\n"), (Strings{"1|3.7", "2|12", "3|0.25"}));
}

TEST_F(Doubts, APointBetweenSemicolonsMayGroupThousands) {
  const std::string text = "id;n\n1;1.234\n2;999\n";
  EXPECT_THAT(refusal_of(text), HasSubstr("say --decimal point"));
  EXPECT_EQ(rows_of(text, {{{"decimal", "point"}}}), (Strings{"1|1.234", "2|999"}));
  EXPECT_EQ(rows_of(text + "3;0.5\n"), (Strings{"1|1.234", "2|999", "3|0.5"}));
  EXPECT_EQ(rows_of("a;b\n1.234;2,5\n"), Strings{"1234|2.5"});
}

TEST_F(Doubts, NoMissingLabelPassesForPresent) {
  const CellReader reader{proto::Dialect()};
  for (const std::string cell : {"", "NA", "NaN", "NAN", "nan", "-nan", "null", "NULL", "?"}) {
    EXPECT_FALSE(reader.is_plainly_present(cell)) << cell;
    EXPECT_FALSE(reader.is_plainly_word(cell)) << cell;
    EXPECT_THAT(refusal_of("x,y\n1,-1\n2," + cell + "\n",
                           {{{"label", "y"}}, 0, proto::InputOptions::LABELLED}),
                HasSubstr("line 3, column \"y\": the label is missing"));
  }
}

TEST_F(Doubts, ARowWithAStrayWordDoesNotReplaceTheHeader) {
  const std::string indexed = ",x,kind\nann,unknown,k\n" + repeat("p,1,z\n", 9);
  EXPECT_THAT(refusal_of(indexed), HasSubstr("lines 1 and 2 both read as a header"));
  const Loaded loaded = load(file(indexed), {{{"header", "yes"}}});
  EXPECT_EQ(loaded.names(), (Strings{"1", "x", "kind"}));
  EXPECT_EQ(loaded.layout.rows(), 10);
  const std::string sparse = "ann,,\nbob,unknown,\n" + repeat("p,1,2\n", 9);
  EXPECT_THAT(refusal_of(sparse), HasSubstr("--header no"));
  EXPECT_EQ(rows_of(sparse, {{{"header", "no"}}}).size(), 11);
  EXPECT_EQ(load(file("Report,,\n,x,y\np,1,2\nq,3,5\n")).names(), (Strings{"1", "x", "y"}));
}

TEST_F(Doubts, OneRareCategoryMakesNoHeader) {
  const std::string text = "ann,oslo\nbo,rome\ncy,bern\ndi,rome\ned,bern\n";
  EXPECT_THAT(refusal_of(text), HasSubstr("--header no"));
  EXPECT_EQ(rows_of(text, {{{"header", "no"}}}).size(), 5);
  EXPECT_EQ(rows_of(text, {{{"label", "oslo"}}}).size(), 4);
  EXPECT_EQ(rows_of("size,city\n" + repeat("s,rome\nm,bern\n", 2)).size(), 4);
}

TEST_F(Doubts, AFileWithoutNamesAmongFilesOfTwoOrders) {
  write("d/1", "x,y\n1,20\n");
  write("d/3", "y,x\n40,3\n");
  for (const char* name : {"d/2", "d/4"}) {
    write(name, "5,60\n");
    EXPECT_THAT(refusal(folder_ + "/d"), HasSubstr(std::string(name) + " has no header"));
    EXPECT_THAT(load(folder_ + "/d", {{{"header", write("names", "x,y\n")}}}).rows(),
                testing::UnorderedElementsAre("1|20", "3|40", "5|60"));
    write(name, "");
  }
}

TEST_F(Doubts, AHeaderInAnotherOrderIsNeverSkipped) {
  const std::string text = "a,b\n" + repeat("1,20\n", 200) + "b,a\n40,3\n";
  for (const char* bad_rows : {"stop", "skip"}) {
    EXPECT_THAT(refusal_of(text, {{{"bad-rows", bad_rows}}}),
                testing::AllOf(HasSubstr("line 202"), HasSubstr("in another order")));
  }
  EXPECT_EQ(rows_of("a,b\nb,b\n,a\n", {{{"header", "yes"}}}), (Strings{"b|b", "<>|a"}));
}

TEST_F(Doubts, RowNamesHaveNoNameInTheHeader) {
  const std::string text = "\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n\"3\" 9 1\n";
  for (const Request& request :
       {Request{}, Request{{{"header", "yes"}}}, Request{{{"label", "b"}}}}) {
    EXPECT_EQ(rows_of(text, request), (Strings{"5|6", "7|8", "9|1"}));
    EXPECT_EQ(load(file(text), request).names(), (Strings{"a", "b"}));
  }
  EXPECT_THAT(refusal_of("a,b\n1,5,6\n2,7,8\n"), HasSubstr("--header FILE"));
}

TEST_F(Doubts, NamesFromACommentAreNoted) {
  EXPECT_THAT(load(file("# by a tool, version 2\n1,2\n3,5\n")).notes(),
              HasSubstr("names from the comment on line 1"));
}

TEST_F(Doubts, ACommentOfAsManyWordsAsColumnsIsNoHeader) {
  for (const std::string top : {"% two words\n", "# two words\n", "% sym plain\n% 2 9 9\n"}) {
    const Loaded loaded = load(file(top + "4 2 7\n3 9 1\n"));
    EXPECT_EQ(loaded.names(), (Strings{"1", "2", "3"})) << top;
    EXPECT_EQ(loaded.rows(), (Strings{"4|2|7", "3|9|1"})) << top;
    EXPECT_THAT(loaded.notes(), HasSubstr("comment")) << top;
  }
  EXPECT_EQ(load(file("% made, today\nx,c\n1,a\n2,b\n")).names(), (Strings{"x", "c"}));
  const std::string either = "% change,price\n4,2\n3,9\n";
  EXPECT_THAT(refusal_of(either), HasSubstr("--header yes or --comment %"));
  EXPECT_EQ(load(file(either), {{{"header", "yes"}}}).names(), (Strings{"% change", "price"}));
  EXPECT_EQ(load(file(either), {{{"comment", "%"}}}).names(), (Strings{"1", "2"}));
}

}  // namespace
}  // namespace bsp::io
