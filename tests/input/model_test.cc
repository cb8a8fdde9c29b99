// Input whose columns are dictated: validation sets, and what a model scores.
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using testing::HasSubstr;
constexpr auto kLabelled = proto::InputOptions::LABELLED;
constexpr std::string_view kTraining = "y,x,c,id\nno,1,red,a\nyes,2,7,b\nno,-9,blue,c\n";

class Dictated : public InputTest {
 protected:
  Request training() const {
    return {{{"label", "y"}, {"ignore", "id"}, {"missing", "-9"}}, 0, kLabelled};
  }
  Request validating(std::string_view bytes, uint32_t partitions = 0) const {
    Request request = training();
    request.validation = write("validation", bytes);
    request.partitions = partitions;
    return request;
  }
  Request scoring(std::string_view trained_on, const Request& how) const {
    return {.use = proto::InputOptions::SCORED, .model = load(write("t", trained_on), how).layout};
  }
};

TEST_F(Dictated, ValidationHasTheTrainingColumnsAndChangesNothing) {
  for (const uint32_t partitions : {1, 3, 40}) {
    const Loaded loaded =
        load(file(kTraining), validating("c;x;y\n7;1,5;yes\n\"gr\nay\";-9;no\n", partitions));
    EXPECT_EQ(loaded.validation_rows(), (Strings{"yes|1.5|7", "no|<>|<?>"}));
    EXPECT_THAT(loaded.notes(), HasSubstr("validation: column \"c\": 1 cell with a category"));
    Request alone = training();
    alone.partitions = partitions;
    const Loaded plain = load(file(kTraining), alone);
    EXPECT_EQ(loaded.rows(), plain.rows());
    for (int at = 0; at < 3; ++at) {
      EXPECT_EQ(loaded.layout.columns(at).SerializeAsString(),
                plain.layout.columns(at).SerializeAsString());
    }
  }
}

TEST_F(Dictated, ValidationMayLackTheHeader) {
  EXPECT_EQ(load(file(kTraining), validating("no,4,red,z\nno,5,blue,z\n")).validation_rows(),
            (Strings{"no|4|red", "no|5|blue"}));
}

TEST_F(Dictated, BadValidationIsRefused) {
  const std::string path = file(kTraining);
  EXPECT_THAT(refusal(path, validating("y,c\nno,red\n")), HasSubstr("lacks 1 column"));
  EXPECT_THAT(refusal(path, validating("y,x,c\nno,1,red\nno.,1,red\n")),
              HasSubstr("validation line 3, column \"y\": the label \"no.\" does not occur"));
  EXPECT_THAT(refusal(path, validating("y,x,c\nno,1,red\nno,w,red\n")),
              HasSubstr("validation line 3, column \"x\": \"w\" is not a finite number"));
  EXPECT_THAT(refusal(path, validating("1 1:2 3:4\n")), HasSubstr("is LIBSVM, but"));
  Request absent = training();
  absent.validation = folder_ + "/none";
  EXPECT_THAT(refusal(path, absent), testing::StartsWith("--validation " + absent.validation));
}

TEST_F(Dictated, AModelGivesOrderTypesAndMissingWords) {
  Request request = scoring(kTraining, training());
  EXPECT_EQ(rows_of("other,c,x\nq,7,1\nr,8,-9\n", request), (Strings{"<>|1|7", "<>|<>|<?>"}));
  EXPECT_EQ(rows_of("x,y,c\n1,yes,\n2,,red\n", request), (Strings{"yes|1|<>", "<>|2|red"}));
  EXPECT_THAT(refusal_of("y,x\nno,1\n", request), HasSubstr("training input: \"c\""));
  EXPECT_THAT(refusal_of("x,c\nw,red\n", request), HasSubstr("line 2, column \"x\""));
  request.flags = {{"bad-rows", "skip"}, {"label", "truth"}};
  EXPECT_EQ(rows_of("x,c,truth\nw,red,no\n3,red,yes\n", request), Strings{"yes|3|red"});
}

TEST_F(Dictated, CarriedColumnsKeepTheirText) {
  Request request = scoring(kTraining, training());
  request.flags = {{"carry", "id,x"}};
  EXPECT_EQ(rows_of("id,x,c\n007,1.50,red\nNA,2,red\n\" a,\"\"b\",3,red\n", request),
            (Strings{"<>|1.5|red[007][1.50]", "<>|2|red[NA][2]", "<>|3|red[ a,\"b][3]"}));
  request.flags.emplace_back("allow-unseen", "c");
  std::string many = "id,x,c\n";
  for (int row = 0; row < 120'000; ++row) {
    many += std::to_string(row) + ",1,u" + std::to_string(row) + "\n";
  }
  EXPECT_EQ(load(file(many), request).rows().back(), "<>|1|<?>[119999][1]");
}

TEST_F(Dictated, ACategoryMayBeWrittenAnew) {
  const Request request = scoring("shop,open,zip\n5411,True,007\n12,False,7\n12,False,8\n",
                                  {{{"categorical", "shop,zip"}}});
  EXPECT_EQ(
      rows_of("shop,open,zip\n5411.0,true,8.0\n1.2e1,FALSE,7.0\n,1,007\n13.0,no,7\n", request),
      (Strings{"5411|True|8", "12|False|<?>", "<>|True|007", "<?>|<?>|7"}));
  EXPECT_EQ(rows_of("shop;open;zip;x\n5411,0;0;7;0,5\n", request), Strings{"5411|False|7"});
}

TEST_F(Dictated, NaIsTheCategoryWhereNothingElseCanBeMeant) {
  const std::string cells = "x,c\n1,NA\n2,\"NA\"\n3,\n";
  EXPECT_EQ(rows_of(cells, scoring("x,c\n1,\"NA\"\n2,EU\n", {})),
            (Strings{"1|NA", "2|NA", "3|<>"}));
  EXPECT_EQ(rows_of(cells, scoring("x,c\n1,\"NA\"\n2,EU\n3,NA\n", {})),
            (Strings{"1|<>", "2|NA", "3|<>"}));
  EXPECT_EQ(rows_of(cells, scoring("x,c\n1,AS\n2,EU\n", {})), (Strings{"1|<>", "2|<>", "3|<>"}));
}

TEST_F(Dictated, ManyCellsOfWhichNoneIsKnownAreRefused) {
  Request request = scoring(kTraining, training());
  const std::string text = "x,c\n" + repeat("1,RED\n2,\n", 100);
  EXPECT_THAT(refusal_of(text, request),
              testing::AllOf(HasSubstr("none of its 100 cells"), HasSubstr("--allow-unseen")));
  EXPECT_EQ(load(file(text + "3,red\n"), request).layout.columns(2).unseen(), 100);
  request.flags = {{"allow-unseen", "c"}};
  EXPECT_EQ(rows_of(text, request).size(), 200);
  EXPECT_THAT(refusal(file(kTraining), validating("y,x,c\n" + repeat("no,1,RED\n", 100))),
              HasSubstr("--allow-unseen"));
}

TEST_F(Dictated, DatesGetThePartsOfTheModelInAnySpelling) {
  const Request request = scoring("when,x\n13/01/2020,1\n21/01/2020,2\n", {});
  EXPECT_EQ(rows_of("x,when\n1,2020-02-03\n2,\n3,2020-02-05\n", request),
            (Strings{"1580688000|1|Mon", "<>|2|<>", "1580860800|3|<?>"}));
  EXPECT_EQ(rows_of("when,x\n03/02/2020,1\n", request), Strings{"1580688000|1|Mon"});
  EXPECT_EQ(rows_of("when,x\n02/03/2020,1\n02/17/2020,1\n", request).front(), "1580688000|1|Mon");
  EXPECT_THAT(refusal_of("when,x\n20200203,1\n", request), HasSubstr("is not a date"));
  EXPECT_THAT(refusal_of("when,x\n03/02/2020,1\n", scoring("when,x\n2020-01-13,1\n", {})),
              HasSubstr("--dates day-first"));
  const std::string valid = write("v", "when,x\n03/02/2020,1\n");
  EXPECT_EQ(
      load(file("when,x\n13/01/2020,1\n21/01/2020,2\n"), {.validation = valid}).validation_rows(),
      Strings{"1580688000|1|Mon"});
}

TEST_F(Dictated, UnnamedColumnsDoNotShift) {
  const Request first = scoring("0,7,2,3\n1,4,5,6\n", {{{"label", "1"}, {"ignore", "4"}}});
  EXPECT_THAT(refusal_of("1,2,3\n4,5,6\n", first), HasSubstr("--header FILE"));
  const Request last = scoring("5,2,0\n4,5,1\n", {{{"label", "3"}}});
  EXPECT_EQ(rows_of("7,9\n", last), Strings{"7|9|<>"});
}

TEST_F(Dictated, LibsvmTakesTheWidthAndBaseOfTheModel) {
  const Request from_zero = scoring("1 0:1 3:1\n", {});
  EXPECT_EQ(rows_of("1 1:5\n0 2:6 4:7 9:8\n3:1\n", from_zero),
            (Strings{"1 1:5", "0 2:6", "<> 3:1"}));
  const Loaded wider = load(file("0 2:6 9:8 4:7\n"), from_zero);
  EXPECT_EQ(wider.layout.sparse_features(), 4);
  EXPECT_THAT(wider.notes(), HasSubstr("left out 2 values"));
  const Request from_one = scoring("1 1:1 3:1\n", {});
  EXPECT_THAT(refusal_of("1 1:1\n1 0:5\n", from_one), HasSubstr("line 2"));
  EXPECT_THAT(refusal_of("a,b\n1,2\n", from_one), HasSubstr("training input was LIBSVM"));
  EXPECT_EQ(load(file("1 0:1 3:1\n"), {.validation = write("v", "0 1:2 8:1\n")}).validation_rows(),
            Strings{"0 1:2"});
}

}  // namespace
}  // namespace bsp::io
