// Row weights mean one thing in every app.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using Flags = std::map<std::string, std::string>;

struct Line {
  std::string cells;  // "size,age,town,y"
  double weight = 1;
};
using Lines = std::vector<Line>;

// Heavy rows differ from light ones in every column, so no mean, scale or bin may ignore weights.
// With no classes, the label is a number.
Lines draw_lines(Random& random, size_t count, int classes) {
  Lines lines;
  while (lines.size() < count) {
    const double weight = random.below(3) == 0 ? 2 + random.below(7) : 1;
    const double size = random.normal() + weight / 4;
    const bool has_gap = random.below(5) == 0;
    const double age = 40 + weight * random.normal();
    const size_t town = weight > 2 ? 0 : random.below(4);
    const double score = std::sin(2 * size) + (has_gap ? 1 : age / 10 - 4) + 0.3 * town +
                         0.3 * random.normal() - weight / 8;
    const double label = classes == 0 ? score : std::clamp(std::ceil(score), 0.0, classes - 1.0);
    lines.push_back({fmt::format("{},{},{},{}", size, has_gap ? "" : fmt::to_string(age),
                                 "abcd"[town], label + 0.0),
                     weight});
  }
  return lines;
}

struct Case {
  std::string name;
  std::string app;
  int classes = 0;
  Flags flags;
};

void PrintTo(const Case& own, std::ostream* out) { *out << own.name; }

class Weights : public AppTest, public testing::WithParamInterface<Case> {
 protected:
  std::string weighted(const Lines& lines) {
    std::string text = "size,age,town,y,w\n";
    for (const Line& line : lines) text += fmt::format("{},{}\n", line.cells, line.weight);
    return file(text);
  }

  std::string repeated(const Lines& lines) {
    std::string text = "size,age,town,y\n";
    for (const Line& line : lines) {
      for (int copy = 0; copy < line.weight; ++copy) text += line.cells + "\n";
    }
    return file(text);
  }

  // One partition, since mini-batches depend on where the input is cut.
  Outcome train(const std::string& input, const std::string& validation, Flags flags) {
    flags.insert(GetParam().flags.begin(), GetParam().flags.end());
    flags["label"] = "y";
    return run({GetParam().app, {input}, flags, 1, 0, 1, {validation}});
  }
  Outcome train(const Lines& lines, const Lines& validation, Flags flags = {}) {
    flags["weight"] = "w";
    return train(weighted(lines), weighted(validation), flags);
  }

  // The predictions for new rows, and the figures of the result that do not count rows.
  Row behaviour(const Outcome& model) {
    Row numbers;
    std::istringstream part(
        run({"predict", {probes_}, {{"model", saved(model)}}, 1}).files.at("part-00000.csv"));
    std::string line;
    for (std::getline(part, line); std::getline(part, line);) {
      numbers.push_back(std::stod(line.substr(line.rfind(',') + 1)));
    }
    for (const char* path :
         {"/l2", "/epochs", "/batch", "/objective", "/inertia", "/residual_sd",
          "/standard_errors/0", "/intercept_standard_error", "/validation/logloss",
          "/validation/auc", "/validation/rmse", "/validation/inertia"}) {
      const Json::json_pointer place(path);
      if (model.result.contains(place)) numbers.push_back(model.result.at(place));
    }
    return numbers;
  }

  void expect_same(const Outcome& one, const Outcome& other, const char* rule) {
    const Row ours = behaviour(one);
    const Row theirs = behaviour(other);
    ASSERT_EQ(ours.size(), theirs.size()) << rule;
    EXPECT_GT(std::ranges::max(ours) - std::ranges::min(ours), 0.5) << "the model learned nothing";
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_NEAR(ours[i], theirs[i], 1e-4 * (0.01 + std::abs(theirs[i]))) << rule << ", " << i;
    }
  }

  std::string probes_;
};

INSTANTIATE_TEST_SUITE_P(
    Apps, Weights,
    testing::Values(Case{"linreg", "linreg"}, Case{"lasso", "linreg", 0, {{"l1", "0.02"}}},
                    Case{"logreg", "logreg", 2}, Case{"logreg_classes", "logreg", 3},
                    Case{"gbdt", "gbdt", 2, {{"trees", "10"}, {"depth", "3"}}},
                    Case{"gbdt_number", "gbdt", 0, {{"trees", "10"}, {"depth", "3"}}},
                    Case{"mlp", "mlp", 3, {{"hidden", "16"}, {"activation", "tanh"}}},
                    Case{"mlp_number", "mlp", 0, {{"hidden", "16"}, {"activation", "tanh"}}},
                    Case{"fm", "fm", 2}, Case{"fm_number", "fm"},
                    Case{"kmeans", "kmeans", 0, {{"k", "3"}}}),
    [](const auto& info) { return info.param.name; });

TEST_P(Weights, FollowTheThreeRules) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed, 0, 0);
    const int classes = GetParam().classes;
    const Lines lines = draw_lines(random, 60 + random.below(120), classes);
    const Lines held = draw_lines(random, 40, classes);
    probes_ = weighted(draw_lines(random, 40, classes));

    // Seeds are drawn by row number, so kmeans is given its start.
    Flags start;
    if (GetParam().app == "kmeans") start["model"] = saved(train(held, held));
    expect_same(train(lines, held, start), train(repeated(lines), repeated(held), start),
                "a whole number is so many rows");

    const auto with_mean = [](Lines some, double mean) {
      double sum = 0;
      for (const Line& line : some) sum += line.weight;
      for (Line& line : some) line.weight *= mean * some.size() / sum;
      return some;
    };
    expect_same(train(with_mean(lines, std::pow(10, -8 * random.uniform())), with_mean(held, 1)),
                train(with_mean(lines, 1), with_mean(held, 1)), "a small mean is scaled to 1");

    const auto with_junk = [&](Lines some) {
      for (const char* junk : {"1e9,-1e9,a,0", "0,40,nowhere,1", ",,,77"}) {
        some.insert(some.begin() + random.below(some.size()), {junk, 0});
      }
      return some;
    };
    expect_same(train(with_junk(lines), with_junk(held)), train(lines, held), "0 is no row");
  }
}

// Too heavy to repeat, and of very unequal weight.
using HeavyRows = AppTest;

TEST_F(HeavyRows, GiveTheSharesThatTheyCount) {
  std::string text = "x,y,n\n0,0,9e11\n0,1,1e11\n1,0,1e11\n1,1,9e11\n";
  for (int i = 0; i < 300; ++i) text += "0,1,1\n1,0,1\n";
  const std::string input = file(text);
  for (const char* app : {"logreg", "mlp", "fm"}) {
    const Outcome model = run({app, {input}, {{"label", "y"}, {"weight", "n"}}, 3});
    const Json scored = run({"predict", {input}, {{"model", saved(model)}}}).result;
    EXPECT_NEAR(scored["logloss"], -0.9 * std::log(0.9) - 0.1 * std::log(0.1), 1e-3) << app;
    EXPECT_EQ(model.result["rows"], 604) << app;
  }
}

}  // namespace
}  // namespace bsp::test
