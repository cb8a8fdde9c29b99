#include <cmath>
#include <sstream>

#include "tests/apps/linear_data.h"

namespace bsp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// The lines of all part files, with their header once.
std::vector<std::string> lines_of(const Outcome& outcome) {
  std::vector<std::string> lines;
  for (const auto& [name, text] : outcome.files) {
    if (!name.starts_with("part-")) continue;
    std::istringstream in(text);
    std::string line;
    std::getline(in, line);
    if (lines.empty()) lines.push_back(line);
    EXPECT_EQ(line, lines[0]);
    while (std::getline(in, line)) lines.push_back(line);
  }
  return lines;
}

double last_number(const std::string& line) { return std::stod(line.substr(line.rfind(',') + 1)); }

class Predict : public LinearTest {
 protected:
  DriverJob job(const std::string& model, const std::string& text, AppFlags flags = {}) {
    flags["model"] = model;
    return {"predict", {file(text)}, flags, 4};
  }

  // price = 10 + 2 * size, and 5 more in town b.
  Outcome prices() {
    return run({"linreg",
                {file("size,town,price\n1,a,12\n2,a,14\n3,b,21\n6,b,27\n")},
                {{"label", "price"}}});
  }
};

TEST_F(Predict, MatchesColumnsByNameAndCopesWithGapsAndUnseenCategories) {
  const Outcome outcome =
      run(job(saved(prices()), "other,town,size\nx,b,1\ny,a,\nz,new,10\nw,a,0\n"));
  const auto lines = lines_of(outcome);
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[0], "prediction");
  const Row expected{17, 16, 32.5, 10};  // Half of the rows were in town b.
  for (size_t row = 0; row < 4; ++row)
    EXPECT_NEAR(last_number(lines[row + 1]), expected[row], 1e-9);
  EXPECT_EQ(outcome.result["rows"], 4);
  EXPECT_FALSE(outcome.result.contains("rmse"));
}

TEST_F(Predict, CarriesIdsAsTheyAreWrittenButNoFormula) {
  const std::string text = "id,size,town\n007,1,a\n=cmd(),1,a\n-5,1,a\n\"a,b\",1,a\n-2+3,1,a\n";
  EXPECT_THAT(lines_of(run(job(saved(prices()), text, {{"carry", "id"}}))),
              ElementsAre("id,prediction", StartsWith("007,"), StartsWith("\"'=cmd()\","),
                          StartsWith("-5,"), StartsWith("\"a,b\","), StartsWith("-2+3,")));
}

TEST_F(Predict, KeepsTheOrderAndAgreesWithValidation) {
  for (const size_t classes : {1, 2, 3}) {
    const Rows rows = make_rows(700, 4, classes);
    DriverJob training = job_of(classes == 1 ? "linreg" : "logreg", make_rows(300, 4, classes));
    training.validation = {csv(rows)};
    const Outcome model = run(training);
    const Outcome outcome =
        run({"predict", training.validation, {{"model", saved(model)}, {"carry", "x0"}}, 7});
    const auto lines = lines_of(outcome);
    ASSERT_EQ(lines.size(), rows.size() + 1);
    for (size_t row = 0; row < rows.size(); ++row)
      ASSERT_EQ(std::stod(lines[row + 1]), rows[row][0]);
    EXPECT_EQ(model.result["validation"].size(), 2 + (classes > 1) + (classes == 2));
    for (const auto& [name, value] : model.result["validation"].items()) {
      EXPECT_NEAR(outcome.result[name], value, 1e-6) << name;
    }
  }
}

TEST_F(Predict, NamesClassesAndSaysWhichLabelsItCouldNotUse) {
  const std::string model =
      saved(run({"logreg", {file("x,y\n0,=no\n1,=no\n4,yes\n5,yes\n")}, {{"label", "y"}}}));
  const Outcome outcome = run(job(model, "x,y\n0,=no\n9,yes\n9,\n9,yes.\n"));
  const auto lines = lines_of(outcome);
  EXPECT_THAT(lines,
              ElementsAre("prediction,probability_=no,probability_yes", StartsWith("\"'=no\","),
                          StartsWith("yes,"), StartsWith("yes,"), StartsWith("yes,")));
  EXPECT_GT(last_number(lines[2]), 0.9);
  EXPECT_EQ(outcome.result["labelled_rows"], 2);
  EXPECT_EQ(outcome.result["auc"], 1);
  EXPECT_THAT(outcome.summary, HasSubstr("leave out 1 rows"));
}

TEST_F(Predict, OneAgainstTheRestTakesAnyOtherLabelAsNegative) {
  const Outcome model =
      run({"logreg", {file("x,y\n0,1\n1,2\n8,3\n9,3\n")}, {{"label", "y"}, {"positive", "3"}}});
  const Json result = run(job(saved(model), "x,y\n0,7\n9,3.0\n")).result;
  EXPECT_EQ(result["labelled_rows"], 2);
  EXPECT_EQ(result["accuracy"], 1);
}

TEST_F(Predict, LibsvmMayBeNarrowerOrWiderThanTheModel) {
  const std::string model = saved(run({"linreg", {libsvm({{1, 0, 3}, {0, 1, 4}, {0, 0, 1}})}}));
  for (const char* text : {"3 1:1\n", "3 1:1 9:5\n"}) {
    EXPECT_NEAR(run({"predict", {file(text, ".libsvm")}, {{"model", model}}}).result["rmse"], 0,
                1e-12);
  }
}

TEST_F(Predict, NeedsNeitherWeightsNorAColumnThatWasEmpty) {
  const Outcome model =
      run({"linreg", {file("x,note,w,y\n1,,1,2\n2,,3,4\n")}, {{"label", "y"}, {"weight", "w"}}});
  EXPECT_THAT(model.summary, HasSubstr("no values: note"));
  const Outcome outcome = run(job(saved(model), "x,note,w,y\n1,late,2,3\n2,,,9\n5,,,\n"));
  EXPECT_NEAR(last_number(lines_of(outcome).at(3)), 10, 1e-9);
  EXPECT_NEAR(outcome.result["rmse"], 1, 1e-9);
}

TEST_F(Predict, SaysWhatTheModelCouldNotUse) {
  EXPECT_THAT(run(job(saved(prices()), "size,town\n1,A\n")).summary,
              HasSubstr("1 cell with a category"));
  const std::string model = saved(run({"linreg", {libsvm({{1, 3}, {2, 4}})}}));
  EXPECT_THAT(run({"predict", {file("3 1:1 9:5\n", ".libsvm")}, {{"model", model}}}).summary,
              HasSubstr("left out"));
}

TEST_F(Predict, ReadsGapsAsTrainingDid) {
  const Outcome model =
      run({"linreg", {file("x,y\n1,1\n2,2\n-999,7\n")}, {{"label", "y"}, {"missing", "-999"}}});
  EXPECT_NEAR(last_number(lines_of(run(job(saved(model), "x,id\n-999,a\n")))[1]), 7, 1e-9);
}

TEST_F(Predict, RefusesAMissingColumnAndUnusableModels) {
  const std::string rows = "size,town\n1,a\n";
  Outcome model = prices();
  EXPECT_THAT(refusal(job(saved(model), "size,city\n1,a\n")), HasSubstr("town"));
  EXPECT_THAT(refusal(job(saved(model) + "/nowhere", rows)), HasSubstr("there is no"));
  EXPECT_THAT(refusal(job(saved(run({"stats", {file(rows)}})), rows)),
              HasSubstr("offers no scorer"));
  const auto edited = [&](const char* key, const Json& value) {
    Json result = model.result;
    result[key] = value;
    model.files["result.json"] = result.dump();
    return refusal(job(saved(model), rows));
  };
  EXPECT_THAT(edited("weights", Row{1}), HasSubstr("do not match"));
  EXPECT_THAT(edited("encoding", 3), HasSubstr("cannot use the model"));
  EXPECT_THAT(edited("format", 99), HasSubstr("format 99"));
  // A model cannot have code loaded, although this path leads to a real plugin.
  EXPECT_THAT(edited("app", "linreg.so/../../../tests/libmixture"), HasSubstr("no bundled app"));
}

TEST_F(Predict, RunsTheScorerOfAUsersPlugin) {
  Rows rows;
  for (int i = 0; i < 200; ++i) rows.push_back({1, i % 2 * 100 + std::sin(i)});
  const std::string model = saved(run({"mixture", {csv(rows)}, {{"column", "x1"}, {"k", "2"}}}));
  EXPECT_THAT(refusal(job(model, "x1\n0\n")), HasSubstr("--plugin"));
  EXPECT_THAT(refusal(job(model, "x1\n0\n", {{"plugin", plugin_path("mean")}})),
              HasSubstr("holds 'mean'"));
  EXPECT_THAT(lines_of(run(job(model, "x1\n99\n1\n", {{"plugin", plugin_path("mixture")}}))),
              ElementsAre("prediction", "1", "0"));
}

}  // namespace
}  // namespace bsp::test
