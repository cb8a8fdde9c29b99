#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using Flags = std::map<std::string, std::string>;
using Lines = std::vector<std::string>;

constexpr double kNoise = 0.3;

// "user,item,rating,clicked". Tastes have a spread of 1.4, which no linear model sees.
Lines ratings(uint64_t seed, size_t rows, uint64_t first_user = 0) {
  Random random(seed, 0, 0);
  Lines lines;
  while (lines.size() < rows) {
    const uint64_t user = first_user + random.below(40);
    const uint64_t item = random.below(30);
    Random of_user(0, 1, user);
    Random of_item(0, 2, item);
    double rating = 100 + kNoise * random.normal();
    for (int f = 0; f < 2; ++f) rating += of_user.normal() * of_item.normal();
    lines.push_back(fmt::format("{},i{},{},{:d}\n", user, item, rating, rating > 100));
  }
  return lines;
}

// By feature: the weight and the factors, as they are written.
std::map<std::string, std::string> features_of(const Outcome& outcome) {
  std::map<std::string, std::string> features;
  for (const auto& [name, text] : outcome.files) {
    std::istringstream lines(name.starts_with("part-") ? text.substr(text.find('\n') + 1) : "");
    for (std::string line; std::getline(lines, line);) {
      const size_t first = line.find(',') + 1;
      const size_t last = line.rfind(',');
      EXPECT_TRUE(features.emplace(line.substr(last + 1), line.substr(first, last - first)).second);
    }
  }
  return features;
}

class Fm : public AppTest {
 protected:
  std::string table(const Lines& lines) {
    return file(fmt::format("user,item,rating,clicked\n{}", fmt::join(lines, "")));
  }
  DriverJob job(Flags flags = {}, const Lines& lines = ratings(1, 6000)) {
    flags.insert({{"label", "rating"}, {"ignore", "clicked"}, {"ids", "user"}});
    return {"fm", {table(lines)}, flags, 3, 0, 1, {table(ratings(2, 1000))}};
  }
  static double rmse(const Outcome& outcome) { return outcome.result.at("validation").at("rmse"); }
  Outcome predict(const Outcome& model, const std::string& input) {
    return run({"predict", {input}, {{"model", saved(model)}}, 2});
  }
};

TEST_F(Fm, LearnsTastesThatALinearModelCannot) {
  const Outcome outcome = run(job());
  EXPECT_LT(rmse(outcome), 1.5 * kNoise);
  EXPECT_EQ(outcome.result["stopped"], "converged");
  EXPECT_EQ(outcome.result["rows"], 6000);
  EXPECT_EQ(outcome.result["feature_count"], 70);
  EXPECT_EQ(features_of(outcome).size(), 70U);
  EXPECT_THAT(outcome.summary, HasSubstr("One feature for each id: user\n"));
  EXPECT_GT(rmse(run(job({{"factors", "0"}}))), 1);
  EXPECT_LT(rmse(run(job({{"optimizer", "sgd"}}))), 1.5 * kNoise);

  const Outcome stale = run(job({{"staleness", "1"}}));
  EXPECT_LT(rmse(stale), 1.5 * kNoise);
  EXPECT_LT(stale.steps / stale.result["epochs"].get<double>(),
            0.6 * outcome.steps / outcome.result["epochs"].get<double>());
}

TEST_F(Fm, LearnsClicksFromSortedRowsAndPredictAgrees) {
  const Flags clicks{{"label", "clicked"}, {"ignore", "rating"}};
  Lines lines = ratings(1, 6000);
  const Json shuffled = run(job(clicks, lines)).result["validation"];
  std::ranges::stable_sort(lines, {}, [](const std::string& line) { return line.rbegin()[1]; });
  const DriverJob sorted = job(clicks, lines);
  const Outcome outcome = run(sorted);
  EXPECT_GT(shuffled["auc"], 0.9);
  EXPECT_LT(outcome.result["validation"]["logloss"], 1.05 * shuffled["logloss"].get<double>());
  const Json scored = predict(outcome, sorted.validation[0]).result;
  for (const char* metric : {"auc", "logloss"}) {
    EXPECT_NEAR(scored[metric], outcome.result["validation"][metric], 1e-5);
  }
}

TEST_F(Fm, ValidationRowsShapeNothing) {
  DriverJob plain = job({{"epochs", "3"}});
  plain.validation = {table(ratings(2, 500, 20))};
  const Outcome validated = run(plain);
  EXPECT_NEAR(predict(validated, plain.validation[0]).result["rmse"], rmse(validated), 1e-5);
  EXPECT_THAT(validated.summary, HasSubstr("Did not converge"));
  plain.validation.clear();
  EXPECT_EQ(features_of(run(plain)), features_of(validated));
}

TEST_F(Fm, EarlyStoppingPublishesTheBestEpoch) {
  Flags flags{{"factor-l2", "0"}, {"l2", "0"}, {"tolerance", "0"}, {"early-stopping", "3"}};
  const Lines few = ratings(1, 200);
  const Outcome stopped = run(job(flags, few));
  ASSERT_EQ(stopped.result["stopped"], "early");
  EXPECT_EQ(stopped.result["epochs"], stopped.result["best_epoch"].get<int>() + 3);
  flags.erase("early-stopping");
  flags["epochs"] = stopped.result["best_epoch"].dump();
  const Outcome best = run(job(flags, few));
  EXPECT_EQ(features_of(stopped), features_of(best));
  EXPECT_EQ(stopped.result["intercept"], best.result["intercept"]);
  EXPECT_EQ(stopped.result["validation"], best.result["validation"]);
}

TEST_F(Fm, AtEveryStepLimitTheValidationIsOfThePublishedModel) {
  DriverJob limited = job({{"batch", "150"}}, ratings(1, 300));
  limited.steps = 7;
  EXPECT_THAT(refusal(limited), HasSubstr("needs at least 8"));
  for (limited.steps = 8; limited.steps < 20; ++limited.steps) {
    const Outcome outcome = run(limited);
    EXPECT_EQ(outcome.result["stopped"], "limit");
    EXPECT_NEAR(predict(outcome, limited.validation[0]).result["rmse"], rmse(outcome), 1e-5);
  }
}

TEST_F(Fm, TinyAndHugeWeightsTrainAsWell) {
  const auto weighed = [&](const char* weight, size_t junk) {
    Lines lines = ratings(1, 6000);
    for (std::string& line : lines) line.replace(line.size() - 2, 1, weight);
    for (size_t i = 0; i < junk; ++i)
      lines.push_back(fmt::format("{},i1,{},0\n", i % 50, 98 + i % 2));
    DriverJob own = job({{"weight", "clicked"}}, lines);
    own.flags.erase("ignore");
    return run(own);
  };
  const Outcome outcome = weighed("1e-9", 2000);
  EXPECT_LT(rmse(outcome), 1.7 * kNoise);
  EXPECT_EQ(outcome.result["feature_count"], 70);
  const Outcome heavy = weighed("1e+9", 2000);
  EXPECT_LT(rmse(heavy), 1.7 * kNoise);
  EXPECT_NEAR(heavy.result["l2"].get<double>() * 6000 * 1e9, 2, 1e-5);
}

TEST_F(Fm, AWarmStartKeepsWhatItKnewAndLearnsWhatIsNew) {
  DriverJob first = job({{"categorical", "user"}});
  const Outcome old = run(first);
  // Users 100 to 139 sort among the old ones, so most categories get new keys.
  DriverJob next =
      job({{"categorical", "user"}, {"model", saved(old)}, {"epochs", "0"}}, ratings(3, 6000, 100));
  next.validation = {table(ratings(4, 1000, 100))};
  next.partitions = 2;
  const Outcome unchanged = run(next);
  EXPECT_EQ(unchanged.result["feature_count"], 110);
  EXPECT_NEAR(predict(unchanged, first.validation[0]).result["rmse"], rmse(old), 1e-4);

  next.flags.erase("epochs");
  const Outcome grown = run(next);
  EXPECT_LT(rmse(grown), 1.5 * kNoise);
  EXPECT_LT(predict(grown, first.validation[0]).result["rmse"], 3 * kNoise);
  next.flags["factors"] = "3";
  EXPECT_THAT(refusal(next), HasSubstr("differs from the 8 of --model"));
}

TEST_F(Fm, TheScaleOfAFeatureOrOfTheLabelIsOfNoAccount) {
  const auto fit = [&](double unit, double label_unit) {
    Random random(1, 0, 0);
    Rows rows(1500);
    for (Row& row : rows) {
      const std::array x{random.normal(), random.normal()};
      row = {unit * x[0], x[1], label_unit * (x[0] * x[1] + x[0])};
    }
    const std::string input = libsvm(rows);
    DriverJob own{"fm", {input}, {}, 2, 0, 1, {input}};
    const Outcome outcome = run(own);
    own.flags = {{"model", saved(outcome)}, {"epochs", "0"}};
    EXPECT_NEAR(rmse(run(own)) / rmse(outcome), 1, 1e-3);
    EXPECT_NEAR(predict(outcome, input).result["rmse"].get<double>() / rmse(outcome), 1, 1e-3);
    return rmse(outcome) / label_unit;
  };
  EXPECT_LT(fit(1, 1), 0.1);
  EXPECT_NEAR(fit(1e6, 1e-4), fit(1, 1), 1e-3);
}

TEST_F(Fm, IdsMayBeHashesOfAnyLength) {
  // As doubles, those of the first form would all be one.
  for (const char* form : {"184467440737095516{:02}", "{:02}e9f{:02}"}) {
    const auto renamed = [&](Lines lines) {
      for (std::string& line : lines) {
        const int user = std::stoi(line);
        line.replace(0, line.find(','), fmt::format(fmt::runtime(form), user, user));
      }
      return lines;
    };
    DriverJob own = job({}, renamed(ratings(1, 6000)));
    own.validation = {table(renamed(ratings(2, 1000)))};
    const Outcome outcome = run(own);
    EXPECT_EQ(outcome.result["feature_count"], 70);
    EXPECT_LT(rmse(outcome), 1.5 * kNoise);
    EXPECT_NEAR(predict(outcome, own.validation[0]).result["rmse"], rmse(outcome), 1e-5);
    own.flags.erase("ids");
    own.flags.insert({{"model", saved(outcome)}, {"epochs", "0"}});
    EXPECT_NEAR(rmse(run(own)), rmse(outcome), 1e-4);
  }
}

TEST_F(Fm, IdsThatLookLikeNumbersStayApartAndRoundedOnesAreRefused) {
  std::string text = "y,USER\n";
  for (const char* id :
       {"0e123456", "0e999999", "00000000", "000012e4", "00120000", "1e-99999", "7", "7.000e+00"})
    text += fmt::format("{},{}\n", text.size() % 2, id);
  const Flags flags{{"label", "y"}, {"ids", "user"}};
  const Outcome outcome = run({"fm", {file(text)}, flags, 1});
  EXPECT_EQ(outcome.result["feature_count"], 7);
  EXPECT_EQ(predict(outcome, file("y,user\n1,abc\n")).result["rows"], 1);
  EXPECT_THAT(refusal({"fm", {file(text + "1,1.23E+15\n")}, flags, 1}), HasSubstr("were rounded"));
}

TEST_F(Fm, IdsMayBeMoreThanCategoriesCan) {
  std::string text = "y,user\n1,\n0,7\n1,7.0\n";
  for (int i = 0; i < 120'000; ++i) text += fmt::format("{},u{:x}\n", i % 2, i);
  DriverJob own{"fm", {file(text)}, {{"label", "y"}, {"factors", "0"}, {"epochs", "1"}}, 2};
  EXPECT_THAT(refusal(own), HasSubstr("name it in --ids"));
  own.flags["ids"] = "user";
  const auto features = features_of(run(own));
  EXPECT_EQ(features.size(), 120'002U);
  EXPECT_TRUE(features.contains("user=7") && features.contains("user:missing"));
}

TEST_F(Fm, NamesWithQuotesAndLineBreaksComeBackFromTheParts) {
  std::string text = "y,name\n";
  for (int i = 0; i < 100; ++i) text += "0.5,\"a,\"\"\nb\"\n2.5,=c\n4.5,\n";
  const std::string input = file(text);
  const Outcome outcome = run({"fm", {input}, {{"label", "y"}}, 2});
  EXPECT_LT(predict(outcome, input).result["rmse"], 0.1);
}

TEST_F(Fm, ADamagedModelIsRefused) {
  const DriverJob training = job({{"epochs", "1"}});
  const Outcome model = run(training);
  const std::string part = model.files.at("part-00001.csv");
  const auto refuse = [&](const std::optional<std::string>& text, const char* phrase) {
    Outcome damaged = model;
    damaged.files.erase("part-00001.csv");
    if (text) damaged.files["part-00001.csv"] = *text;
    DriverJob warm = training;
    warm.flags["model"] = saved(damaged);
    EXPECT_THAT(refusal(warm), HasSubstr(phrase));
    EXPECT_THAT(refusal({"predict", warm.validation, {{"model", saved(damaged)}}}),
                HasSubstr(phrase));
  };
  refuse(std::nullopt, "part-00001.csv is missing");
  refuse("", "part-00001.csv is damaged or cut short, at line 1");
  refuse(part.substr(0, part.size() - 20), "cut short");
  refuse(part.substr(0, part.find('\n') + 1), "but its result.json counts 70");
  refuse(part + "7,nan,0,0,0,0,0,0,0,0,x\n", "damaged");
}

TEST_F(Fm, RefusesWhatItCannotLearn) {
  EXPECT_THAT(refusal(job({{"label", "item"}})), HasSubstr("set one against the rest"));
  EXPECT_THAT(refusal(job({{"ids", "rating"}})), HasSubstr("no feature"));
  EXPECT_THAT(refusal(job({{"ids", "usr"}})), HasSubstr("user"));
  EXPECT_THAT(refusal(job({{"optimizer", "sgd"}, {"learning-rate", "10"}})), HasSubstr("diverged"));
  EXPECT_THAT(refusal({"fm", {file("0 1:1e20\n1 2:1\n", ".libsvm")}}), HasSubstr("scale it down"));
}

TEST_F(Fm, TheManualsExampleFitsALine) {
  Random random(1, 0, 0);
  Rows rows(400);
  for (Row& row : rows) {
    const std::array x{random.normal(), random.normal()};
    row = {x[0], 0, x[1], 2 * x[0] - 3 * x[1]};
  }
  std::map<int, double> weights;
  for (const auto& [name, text] : run({"sparse_fit", {libsvm(rows)}, {}, 3}).files) {
    std::istringstream lines(name.starts_with("part-") ? text.substr(text.find('\n') + 1) : "");
    for (std::string line; std::getline(lines, line);) {
      weights[std::stoi(line)] = std::stod(line.substr(line.find(',') + 1));
    }
  }
  EXPECT_THAT(weights, testing::ElementsAre(testing::Pair(1, testing::DoubleNear(2, 1e-3)),
                                            testing::Pair(3, testing::DoubleNear(-3, 1e-3))));
}

using Pushes = AppTest;

TEST_F(Pushes, ThoseOfTheLastStepAreInWhatIsWritten) {
  std::string rows;
  for (const auto& [name, text] : run({"table_misuse", {}, {}, 3, 5}).files)
    rows += name.starts_with("part-") ? text : "";
  EXPECT_THAT(rows, testing::MatchesRegex("(7,15(.0)?\n){2}"));
}

TEST_F(Pushes, NoneIsLostInSilence) {
  const auto expect_failure = [&](const char* slip, const char* step, const char* cause) {
    const DriverJob job{"table_misuse", {}, {{"slip", slip}, {"at", step}}, 3, 5};
    EXPECT_THAT([&] { run(job); }, testing::ThrowsMessage<std::exception>(HasSubstr(cause)));
  };
  for (const char* step : {"2", "6"}) {
    for (const char* slip : {"all", "second"})
      expect_failure(slip, step, "has mail but was not opened");
  }
  expect_failure("push", "3", "the gradients of '0' are lost without a push()");
}

using FmOnSharedData = SharedDataTest;

TEST_F(FmOnSharedData, BeatsRidgeOnMovieTweetings) {
  const std::string stem = "derived/ratings/movietweetings.";
  for (const uint32_t partitions : {0, 8}) {
    const Json result =
        run({"fm", paths(stem + "train.libsvm"), {}, partitions, 0, 1, paths(stem + "test.libsvm")})
            .result;
    EXPECT_EQ(result["validation"]["rows"], 20000);
    EXPECT_LT(result["validation"]["rmse"], 1.534);
  }
}

TEST_F(FmOnSharedData, ReadsTheRawRatingsAsIdsOrAsCategories) {
  for (const char* flag : {"ids", "categorical"}) {
    const Flags flags{{"label", "3"}, {"ignore", "4"}, {"holdout", "0.2"}, {flag, "1,2"}};
    const Json result = run({"fm", paths("ratings/movietweetings-100K.dat"), flags}).result;
    EXPECT_LT(result["validation"]["rmse"], 1.58);  // The mean gives 1.89.
  }
}

}  // namespace
}  // namespace bsp::test
