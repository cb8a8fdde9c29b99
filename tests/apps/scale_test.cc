// The units of a column, and the kind of a label, lead no app to a wrong model.
#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "apps/common/column_stats.h"
#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Flags = std::map<std::string, std::string>;

TEST(Constant, IsWhatDiffersByRoundingAlone) {
  EXPECT_TRUE(apps::is_constant(0.9999999999999999, 1.0000000000000002));
  EXPECT_TRUE(apps::is_constant(-1.00000000000001e20, -0.99999999999999e20));
  EXPECT_FALSE(apps::is_constant(-1e-49, 1e-49));
  EXPECT_FALSE(apps::is_constant(1.7e9, 1.7e9 + 0.001));
  EXPECT_FALSE(apps::is_constant(4e15, 4e15 + 1));
}

// An app, with the options under which the units of a feature are of no account.
struct Case {
  std::string name;
  std::string app;
  Flags flags;
};

void PrintTo(const Case& own, std::ostream* out) { *out << own.name; }

class Units : public AppTest, public testing::WithParamInterface<Case> {
 protected:
  static bool is(std::string_view app) { return GetParam().app == app; }

  // x0 and x1 are features, and x2 is the label. Knowing nothing gives a loss of 1.1, or 0.69.
  static Rows rows(const std::function<void(Row&)>& change = [](Row&) {}, uint64_t seed = 1) {
    Random random(seed, 0, 0);
    Rows all(400);
    for (Row& row : all) {
      row = {2 + random.normal(), random.normal(), 0};
      const double score = row[0] - 2 + row[1] / 2 + 0.2 * random.normal();
      row[2] = is("logreg") ? score > 0 : score;
      change(row);
    }
    return all;
  }

  Outcome train(const std::string& input, Flags flags = {}) {
    flags.insert(GetParam().flags.begin(), GetParam().flags.end());
    if (input.ends_with(".csv")) flags["label"] = "x2";
    return run({GetParam().app, {input}, flags, 3});
  }
  double loss(const Outcome& model, const std::string& input) {
    const Json scored = run({"predict", {input}, {{"model", saved(model)}}}).result;
    return scored.at(is("logreg") ? "logloss" : "rmse");
  }
  double fit(const std::string& input, const Flags& flags = {}) {
    return loss(train(input, flags), input);
  }
};

INSTANTIATE_TEST_SUITE_P(Apps, Units,
                         testing::Values(Case{"logreg", "logreg", {{"l2", "0"}}},
                                         Case{"qr", "linreg"},
                                         Case{"iterative", "linreg", {{"solver", "iterative"}}},
                                         Case{"mlp", "mlp", {{"hidden", "16"}}}, Case{"fm", "fm"}),
                         [](const auto& info) { return info.param.name; });

TEST_P(Units, AColumnThatIsConstantButForRoundingIsConstant) {
  for (const double level : {1.0, 0.3, 1e20}) {
    // The rounding even tells of the label: to learn it would halve the loss.
    const Rows noisy = rows([&](Row& row) { row[1] = level * (1 + 1e-14 * std::tanh(row[1])); });
    const Rows exact = rows([&](Row& row) { row[1] = level; });
    const Rows moved = rows([&](Row& row) { row[1] = level * (1 - 1e-7); });
    EXPECT_NEAR(loss(train(csv(noisy)), csv(moved)), fit(csv(exact)), 0.02) << level;
    if (is("fm") && level > 1) continue;  // In LIBSVM it takes no such value.
    EXPECT_NEAR(loss(train(libsvm(noisy)), libsvm(moved)), fit(libsvm(exact)), 0.02) << level;
  }
}

TEST_P(Units, TinyAndHugeFeaturesAreLearned) {
  const double usual = fit(csv(rows()));
  ASSERT_LT(usual, 0.3);
  for (const double unit : {1e-120, 1e-49, 1e-20, 1e20, 1e49, 1e120}) {
    SCOPED_TRACE(unit);
    const Rows scaled = rows([&](Row& row) { row[0] *= unit; });
    EXPECT_NEAR(fit(csv(scaled)), usual, 0.01);
    if (is("fm")) {
      EXPECT_THAT(refusal({"fm", {libsvm(scaled)}}), HasSubstr("scale"));
      continue;
    }
    EXPECT_NEAR(fit(libsvm(scaled)), usual, 0.01);
    const auto rare = [&](double factor) {
      return libsvm(rows([&](Row& row) { row[0] = row[0] > 2.3 ? row[0] * factor : 0; }));
    };
    EXPECT_NEAR(fit(rare(unit)), fit(rare(1)), 0.01);
  }
}

TEST_P(Units, TinyAndHugeLabelsAreLearned) {
  if (is("logreg")) return;
  const double usual = fit(csv(rows()));
  for (const double unit : {1e-49, 1e49}) {
    EXPECT_NEAR(fit(csv(rows([&](Row& row) { row[2] *= unit; }))) / unit, usual, 0.01) << unit;
  }
}

TEST_P(Units, AWarmStartInOtherUnitsDoesAsWellAsAColdOne) {
  for (const bool is_sparse : {false, true}) {
    const auto write = [&](const Rows& some) { return is_sparse ? libsvm(some) : csv(some); };
    const std::string model = saved(train(write(rows())));
    for (size_t column = 0; column < (is("logreg") ? 2 : 3); ++column) {
      for (const double unit : {1e-6, 1e6}) {
        SCOPED_TRACE(fmt::format("x{} times {}, sparse {}", column, unit, is_sparse));
        const std::string input = write(rows([&](Row& row) { row[column] *= unit; }));
        const Outcome cold = train(input);
        const Outcome warm = train(input, {{"model", model}});
        EXPECT_EQ(warm.result["stopped"], cold.result["stopped"]);
        EXPECT_LT(loss(warm, input), 1.05 * loss(cold, input));
      }
    }
  }
}

TEST_P(Units, AWarmStartOnPartOfTheRangeKeepsTheModel) {
  const std::string all = csv(rows());
  const Outcome first = train(all);
  const Rows narrow = rows([](Row& row) { row[0] = 2 + (row[0] - 2) / 300; });
  const Outcome next = train(csv(narrow), {{"model", saved(first)}});
  EXPECT_THAT(next.summary, Not(HasSubstr("Scaled anew")));
  if (is("mlp")) {
    EXPECT_EQ(next.result["inputs"], first.result["inputs"]);
  }
}

TEST_P(Units, UnixTimesAreLearnedUnderDefaultOptions) {
  const auto table = [&](uint64_t seed, double first, double unit) {
    std::string text = "when,weekday,x2\n";
    for (const Row& row : rows([](Row&) {}, seed)) {
      text +=
          fmt::format("{},d{},{}\n", first + unit * row[0], std::lround(row[1]) / 2 * 2, row[2]);
    }
    return file(text);
  };
  const auto fit_times = [&](double first, double unit) {
    const Outcome model = run({GetParam().app, {table(1, first, unit)}, {{"label", "x2"}}, 3});
    return loss(model, table(2, first, unit));
  };
  EXPECT_LT(fit_times(1.7e9, 1e7), 1.03 * fit_times(0, 1));
  EXPECT_LT(fit_times(1.7e9, 1e7), 0.55);
}

class Models : public AppTest {
 protected:
  // Three groups in x0. x1 is noise, and x2 a label.
  static Rows groups(double unit, double level = 0) {
    Random random(1, 0, 0);
    Rows rows;
    for (int i = 0; i < 90; ++i) {
      rows.push_back({unit * (i % 3 * 10 + random.normal()), level * (1 + 1e-14 * random.uniform()),
                      1.0 * (i % 3 == 0)});
    }
    return rows;
  }

  // So many rows of each label, from `first` on.
  std::string labels(int first, const std::vector<int>& counts) {
    std::string text = "x,y\n";
    for (const int count : counts) {
      for (int i = 0; i < count; ++i) text += fmt::format("{},{}\n", i, first);
      ++first;
    }
    return file(text);
  }
};

TEST_F(Models, KmeansFindsTheClustersInAnyUnits) {
  Flags flags{{"k", "3"}, {"label", "x2"}};
  const Outcome first = run({"kmeans", {csv(groups(1))}, flags, 2});
  const double inertia = first.result["inertia"];
  EXPECT_NEAR(run({"kmeans", {csv(groups(1, 1e20))}, flags, 2}).result["inertia"], inertia, 1e-6);
  for (const double unit : {1e-49, 1e-6, 1e6, 1e49}) {
    flags.erase("model");
    const Json cold = run({"kmeans", {csv(groups(unit))}, flags, 2}).result;
    flags["model"] = saved(first);
    const Json warm = run({"kmeans", {csv(groups(unit))}, flags, 2}).result;
    EXPECT_NEAR(cold["inertia"].get<double>() / unit / unit, inertia, 1e-6) << unit;
    EXPECT_NEAR(warm["centers"][0][0].get<double>() / unit, first.result["centers"][0][0], 1e-6);
    EXPECT_NEAR(warm["inertia"].get<double>() / unit / unit, inertia, 1e-6) << unit;
  }
}

TEST_F(Models, LogregNamesTheFeaturesThatItsPenaltyHoldsDown) {
  const auto summary = [&](double unit) {
    return run({"logreg", {csv(groups(unit))}, {{"label", "x2"}}}).summary;
  };
  EXPECT_THAT(summary(1e-49), HasSubstr("or lower --l2): x0\n"));
  EXPECT_THAT(summary(1), Not(HasSubstr("lower --l2")));
}

TEST_F(Models, AWideLinearModelRefusesWhatItsFloatsCannotHold) {
  const std::string input = file("1 1:1e-49 9000:1\n0 1:3e-49\n", ".libsvm");
  EXPECT_THAT(refusal({"linreg", {input}}), HasSubstr("between 1e-15 and 1e15"));
  EXPECT_THAT(refusal({"logreg", {file("x,y\n1,0\n2,1\n3,0\n-3.4e38,1\n")}, {{"label", "y"}}, 1}),
              HasSubstr("too wide a range"));
}

TEST_F(Models, ADamagedModelIsBadInputForAWarmStart) {
  const std::string input = csv(groups(1));
  for (const std::string app : {"logreg", "linreg", "mlp", "fm", "kmeans", "gbdt"}) {
    DriverJob job{app, {input}, {{"label", "x2"}}, 2};
    if (app == "linreg") job.flags["solver"] = "iterative";
    if (app == "mlp" || app == "fm") job.flags["epochs"] = "1";
    const Outcome model = run(job);
    for (const char* key : {"label", "encoding", "weights", "intercept", "layers", "centers"}) {
      if (!model.result.contains(key)) continue;
      for (const bool is_absent : {true, false}) {
        Outcome damaged = model;
        damaged.result[key] = Json::array({"x"});
        if (is_absent) damaged.result.erase(key);
        damaged.files["result.json"] = damaged.result.dump();
        job.flags["model"] = saved(damaged);
        EXPECT_THAT(refusal(job), HasSubstr("cannot use the model")) << app << " " << key;
      }
    }
  }
}

TEST_F(Models, WholeNumbersAreClassesOnlyIfTheyLookLikeCodes) {
  const auto job = [](const std::string& input) {
    return DriverJob{"mlp", {input}, {{"label", "y"}, {"epochs", "1"}}};
  };
  const std::vector<int> digits{178, 182, 177, 183, 181, 182, 181, 179, 174, 180};
  for (const std::string& codes : {labels(0, digits), labels(1, {50, 50, 50}),
                                   labels(-1, {10, 200, 30}), labels(1, {60, 70, 55, 65})}) {
    EXPECT_EQ(run(job(codes)).result["task"], "multiclass");
  }
  const std::vector<int> poisson{2,  15, 45, 89, 134, 161, 161, 138, 103,
                                 69, 41, 23, 11, 5,   2,   1,   1};
  const std::vector<int> claims{900, 80, 15, 5};
  const std::vector<int> ratings{61, 114, 271, 342, 212};
  const std::vector<int> wines{10, 53, 681, 638, 199, 18};
  const std::vector<int> cover_types{365, 488, 62, 5, 16, 30, 35};
  for (const std::string& open :
       {labels(0, poisson), labels(0, claims), labels(1, ratings), labels(3, wines),
        labels(1, cover_types), labels(0, std::vector<int>(17, 20))}) {
    DriverJob own = job(open);
    EXPECT_THAT(refusal(own), HasSubstr("add --task regression if"));
    EXPECT_THAT(refusal({"gbdt", {open}, {{"label", "y"}}}), HasSubstr("add --task regression if"));
    for (const char* task : {"regression", "multiclass"}) {
      own.flags["task"] = task;
      EXPECT_EQ(run(own).result["task"], task);
    }
  }
}

TEST_F(Models, ARunOfFixedLengthDoesNotClaimToHaveFailed) {
  for (const char* app : {"mlp", "fm"}) {
    const Flags flags{{"label", "x2"}, {"tolerance", "0"}, {"epochs", "3"}};
    EXPECT_THAT(run({app, {csv(groups(1))}, flags}).summary, Not(HasSubstr("Did not converge")));
  }
}

TEST_F(Models, FmConvergesOnClassesThatItFitsPerfectly) {
  std::string text;
  for (int i = 0; i < 4000; ++i) text += fmt::format("{} {}:1 {}:1\n", i % 2, 1 + i % 2, 3 + i % 7);
  const std::string input = file(text, ".libsvm");
  const Json result = run({"fm", {input}, {}, 1, 0, 1, {input}}).result;
  EXPECT_EQ(result["stopped"], "converged");
  EXPECT_LT(result["validation"]["logloss"], 0.01);
}

TEST_F(Models, LinregPredictsAnUnseenCategoryLikeTheMeanRow) {
  const std::string input = file("town,y\na,1\na,1\nb,4\nz,94\n");
  const std::string unseen = file("town,y\nnew,25\n,25\nz,94\nb,4\n");
  const Outcome model = run({"linreg", {input}, {{"label", "y"}}, 2, 0, 1, {unseen}});
  EXPECT_NEAR(model.result["weights"][1], -90, 1e-9);
  EXPECT_EQ(model.result["format"], 2);
  EXPECT_NEAR(model.result["validation"]["rmse"], 0, 1e-9);
  EXPECT_NEAR(run({"predict", {unseen}, {{"model", saved(model)}}}).result["rmse"], 0, 1e-9);
}

TEST_F(Models, AHighIndexCostsNoMemoryOrIsRefused) {
  const std::string input = file("1 1:1 2000000000:1\n0 2:1\n1 1:2\n0 2:3\n", ".libsvm");
  EXPECT_EQ(run({"mlp", {input}, {}, 2}).result["features"], Json({"1", "2", "2000000000"}));
  EXPECT_EQ(run({"fm", {input}, {}, 2}).result["feature_count"], 3);
  const std::string lower = file("1 1:1 10000000:1\n0 2:1\n1 1:2\n0 2:3\n", ".libsvm");
  for (const char* app : {"logreg", "linreg", "kmeans"}) {
    EXPECT_THAT(refusal({app, {lower}, {}, 2}), HasSubstr("renumber the features")) << app;
  }
  std::string classes;
  for (int label = 0; label < 8; ++label) classes += std::to_string(label) + " 1:1 2000000:1\n";
  EXPECT_THAT(refusal({"logreg", {file(classes, ".libsvm")}, {}, 2}), HasSubstr("below 1677721"));
}

}  // namespace
}  // namespace bsp::test
