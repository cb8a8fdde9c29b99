// Cells that are no plain numbers or words: dates, formatted numbers and marks for a gap.
#include <fmt/core.h>

#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using testing::HasSubstr;

class Cells : public InputTest {
 protected:
  // A table whose second column has these cells.
  static std::string column(const Strings& cells, char delimiter = '|') {
    std::string text = fmt::format("n{}c\n", delimiter);
    for (const std::string& cell : cells) text += fmt::format("1{}{}\n", delimiter, cell);
    return text;
  }
  Strings read(const Strings& cells, const Request& request = {}, char delimiter = '|') const {
    Strings values = rows_of(column(cells, delimiter), request);
    for (std::string& row : values) row = row.substr(2, row.find('|', 2) - 2);
    return values;
  }
};

TEST_F(Cells, OneDayInManySpellings) {
  for (const char* day :
       {"2021-03-17",     "2021/3/17",          "2021.03.17",          "17/03/2021",
        "3/17/21",        "17.03.2021",         "17. 3. 2021",         "17.03.21",
        "03-17-2021",     "17 Mar 2021",        "17-MAR-21",           "17MAR2021",
        "March 17, 2021", "Wed, 17 March 2021", "Mar. 17th 2021",      "2021-Mar-17",
        "2021年3月17日",  "\"2021-03-17\"",     "2021-03-17 00:00:00", "3/17/2021 12:00 AM"}) {
    EXPECT_EQ(read({day}), Strings{"1615939200"}) << day;
  }
  for (const char* month : {"2021-03", "03/2021", "Mar 2021", "March-2021", "Mar-21"}) {
    EXPECT_EQ(read({month}), Strings{"1614556800"}) << month;
  }
  EXPECT_EQ(read({"4/1/2021 12 AM", "4/13/2021"})[0], "1617235200");
  EXPECT_EQ(read({"2021Q2", "2021-Q2"}), Strings(2, "1617235200"));
  EXPECT_EQ(read({"1969-12-31", "31/12/69"}), Strings(2, "-86400"));
}

TEST_F(Cells, OneMomentInManySpellings) {
  for (const char* moment :
       {"2021-03-17 15:04:05", "2021-03-17T15:04:05.000Z", "2021-03-17 17:04:05+02:00",
        "2021-03-17T09:34:05-0530", "3/17/2021 3:04:05 PM", "17/Mar/2021:15:04:05 +0000",
        "Wed Mar 17 15:04:05 UTC 2021", "Wed, 17 Mar 2021 15:04:05 GMT", "17.03.2021, 15:04:05",
        "20210317T150405Z", "2021-03-17T16:04:05+01:00[Europe/Paris]"}) {
    EXPECT_EQ(read({moment}), Strings{"1615993445"}) << moment;
  }
  EXPECT_EQ(read({"15:04", "3:04 pm", "00:00:01.5"}), (Strings{"54240", "54240", "1.5"}));
}

TEST_F(Cells, WhatOnlyResemblesADateIsText) {
  for (const char* text : {"1.2.20", "2021-13", "2021-02-30", "10-20", "25:61", "555-12-1234",
                           "May", "Marathon 1 2020", "1/2", "10.0.0.1", "2021-03-17x"}) {
    EXPECT_EQ(read({text}), Strings{text});
  }
  for (const auto& [usual, last] : {std::pair("2010-11", "2012-13"), {"12:30", "24:15"}}) {
    Strings cells(20, usual);
    cells.emplace_back(last);
    EXPECT_EQ(read(cells), cells);
  }
  EXPECT_EQ(read({"2021-03-17"}, {{{"categorical", "c"}}}), Strings{"2021-03-17"});
  EXPECT_EQ(read({"2021-03-17"}, {{{"label", "c"}}}), Strings{"2021-03-17"});
}

TEST_F(Cells, AnyRowMayShowTheOrderOfDayAndMonth) {
  Strings cells(3000, "01/02/2020");
  EXPECT_THAT(refusal_of(column(cells)),
              testing::AllOf(HasSubstr("line 2, column \"c\": \"01/02/2020\""),
                             testing::EndsWith("--dates day-first or --dates month-first")));
  EXPECT_EQ(read(cells, {{{"dates", "month-first"}}})[0], "1577923200");
  cells.emplace_back("13/02/2020");
  EXPECT_EQ(read(cells)[0], "1580515200");
  cells.back() = "02/13/2020";
  EXPECT_EQ(read(cells)[0], "1577923200");
  cells.emplace_back("13/02/2020");
  EXPECT_THAT(refusal_of(column(cells)), HasSubstr("do not all have day and month in one order"));
  EXPECT_THAT(refusal_of(column(cells), {{{"dates", "month-first"}}}), HasSubstr("line 3003"));
  EXPECT_EQ(rows_of("from,to,n\n01/02/2020,13/02/2020,1\n"), Strings{"1580515200|1581552000|1"});
  EXPECT_EQ(read({"01.02.2020"}), Strings{"1580515200"});
  EXPECT_THAT(refusal_of(column({"20-02-13"})), HasSubstr("--dates year-first"));
  EXPECT_EQ(read({"20/02/01"}, {{{"dates", "year-first"}}}), Strings{"1580515200"});
}

TEST_F(Cells, AStrayAmongDatesIsABadRow) {
  Strings cells(20, "2021-03-17");
  cells.insert(cells.begin() + 3, {"N/A", "never"});
  EXPECT_THAT(refusal_of(column(cells)),
              HasSubstr("line 6, column \"c\": \"never\" is not a date"));
  EXPECT_EQ(read(cells, {{{"bad-rows", "skip"}}}).size(), 21);
  EXPECT_EQ(read(cells, {{{"missing", "never"}}})[4], "<>");
}

TEST_F(Cells, TheCalendarPartsAreThoseThatTheRowsGoThrough) {
  const auto names = [&](const Strings& cells) { return load(file(column(cells))).names(); };
  EXPECT_EQ(names({"2021-03-17", "2021-03-19"}), (Strings{"n", "c"}));
  EXPECT_EQ(names({"2021-03-17 01:00", "2021-03-19 02:00"}), (Strings{"n", "c", "c:hour"}));
  EXPECT_EQ(names({"2021-03-31", "2021-06-01"}), (Strings{"n", "c"}));
  EXPECT_EQ(names({"2021-03-17", "2021-05-20"}), (Strings{"n", "c", "c:weekday"}));
  EXPECT_EQ(rows_of(column({"2020-01-02 07:30", "", "2020-12-30 23:59"})),
            (Strings{"1|1577950200|Thu|Jan|07", "1|<>|<>|<>|<>", "1|1609372740|Wed|Dec|23"}));
}

TEST_F(Cells, NumbersAsSpreadsheetsShowThem) {
  EXPECT_EQ(read({"517,632", "1,711,682", "12,34,567", "5"}, {}, '\t'),
            (Strings{"517632", "1711682", "1234567", "5"}));
  EXPECT_EQ(read({"0", "$4.99", "-$1,200", "($3.50)", "$ -", "$-2", "\u22121"}),
            (Strings{"0", "4.99", "-1200", "-3.5", "0", "-2", "-1"}));
  EXPECT_EQ(read({"10%", "0", "-0.7 %"}), (Strings{"0.1", "0", "-0.007"}));
  EXPECT_EQ(read({"1.234,50 €", "4,99\u00a0€", "1.200"}, {}, ';'),
            (Strings{"1234.5", "4.99", "1200"}));
  EXPECT_EQ(read({"1\u202f234,5", "12 345"}, {}, ';'), (Strings{"1234.5", "12345"}));
  EXPECT_EQ(read({"1'234.5"}, {}, ';'), Strings{"1234.5"});
}

TEST_F(Cells, NumbersThatNoOneReadingFits) {
  EXPECT_THAT(refusal_of(column({"$4", "€5"})), HasSubstr("mixes units ($, €)"));
  EXPECT_THAT(refusal_of(column({"15", "10%"})),
              HasSubstr("line 3, column \"c\": \"10%\" is a percentage"));
  EXPECT_EQ(read({"$4", "€5"}, {{{"categorical", "c"}}}), (Strings{"$4", "€5"}));
  EXPECT_EQ(read({"555 123 456", "020 7946 0958"}), (Strings{"555 123 456", "020 7946 0958"}));
  EXPECT_THAT(refusal_of(column({"€ 1,659", "€ 1,459"}, ';')), HasSubstr("--decimal comma"));
  EXPECT_THAT(refusal_of(column({"1.234 €", "950 €"}, ',')), HasSubstr("--decimal comma"));
  Strings late(3000, "7");
  late.emplace_back("1,234");
  EXPECT_THAT(refusal_of(column(late, ';')),
              HasSubstr("line 3002, column \"c\": \"1,234\" has a comma"));
  EXPECT_EQ(read(late, {{{"decimal", "point"}}}, ';').back(), "1234");
}

TEST_F(Cells, MarksAreGapsAmongNumbersAndCategoriesInText) {
  const Strings marks = {"N/A", "n/a", "#N/A", "None", "\\N", "<NA>", "\"NA\""};
  for (const std::string& mark : marks) {
    EXPECT_EQ(read({mark, "2", mark}), (Strings{"<>", "2", "<>"})) << mark;
    EXPECT_EQ(load(file(column({mark, "2"}))).layout.columns(1).missing(), 1) << mark;
    EXPECT_EQ(read({mark, "red"})[0], mark == marks.back() ? "NA" : mark);
  }
  EXPECT_EQ(read({"NA", "\"NA\"", "EU", "NA", "\"NA\""}), (Strings{"<>", "NA", "EU", "<>", "NA"}));
  EXPECT_EQ(read({"\"NA\"", "EU"}, {{{"missing", "NA"}}})[0], "<>");
  EXPECT_EQ(rows_of("c,n\nNA,NA\n?,2\nEU,3\n", {{{"not-missing", "NA,?"}}}),
            (Strings{"NA|<>", "?|2", "EU|3"}));
  EXPECT_THAT(refusal_of(column({"None", "2"}), {{{"not-missing", "None"}}}), HasSubstr("line 2"));
}

TEST_F(Cells, QuotesAroundEveryCellDoNotMakeNaText) {
  const std::string text = "\"c\",\"n\"\n\"NA\",\"1\"\n\"EU\",\"NA\"\n\"EU\",\"2\"\n";
  EXPECT_EQ(rows_of(text), (Strings{"<>|1", "EU|<>", "EU|2"}));
  EXPECT_EQ(rows_of(text, {{{"not-missing", "NA"}}}), (Strings{"NA|1", "EU|<>", "EU|2"}));
}

TEST_F(Cells, ALastColumnOfDecimalCommasIsNoDelimiter) {
  EXPECT_EQ(rows_of("a;b;c;sum\n" + repeat("p;q;r;10.746,38\n", 80))[0], "p|q|r|10746.38");
  EXPECT_EQ(rows_of("a;b;c;sum\n" + repeat("p;q;r;7,38\n", 80))[0], "p|q|r|7.38");
}

TEST_F(Cells, AMarkInALabelIsAClassOnlyAmongText) {
  Request request{{{"label", "c"}}, 0, proto::InputOptions::LABELLED};
  EXPECT_EQ(read({"\"NA\"", "None", "EU"}, request), (Strings{"NA", "None", "EU"}));
  EXPECT_THAT(refusal_of(column({"EU", "NA"}), request), HasSubstr("--not-missing 'NA'"));
  EXPECT_THAT(refusal_of(column({"1", "N/A"}), request),
              HasSubstr("line 3, column \"c\": the label is missing"));
  request.flags.emplace_back("bad-rows", "skip");
  EXPECT_EQ(read({"1", "N/A", "0"}, request), (Strings{"1", "0"}));
}

}  // namespace
}  // namespace bsp::io
