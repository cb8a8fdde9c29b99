// The arithmetic of mlp against plain loops in doubles, on every instruction set of this machine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "apps/mlp/mini_batches.h"
#include "apps/mlp/optimizer.h"
#include "apps/mlp/rows.h"

namespace bsp::apps {
namespace {

class MlpArithmetic : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Targets, MlpArithmetic,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// Numeric columns, sparse features of which the first is dense, weights, and more than one block.
struct Problem {
  static constexpr size_t kRows = kBlockRows + 7;
  static constexpr size_t kSparse = 5;

  Problem(Task task, uint32_t columns, std::vector<uint32_t> widths, Activation activation) {
    Random random(1, 2, 3);
    Inputs inputs{.columns = columns, .dense = columns + 1};
    for (uint32_t input = 0; input < columns + kSparse; ++input) {
      inputs.numbers.push_back(input);
      inputs.centers.push_back(input == columns ? 0.3 : 0);
      inputs.scales.push_back(input < columns ? 1 : 0.5);
    }
    inputs.prepare(std::vector<ColumnStorage>(columns));
    widths.insert(widths.begin(), inputs.size());
    spec = {task, inputs, {widths, activation}};
    parameters = spec.network.initial_parameters(random);

    examples = {.rows = kRows, .sparse = {.offsets = {0}}};
    for (uint32_t row = 0; row < kRows; ++row) {
      std::vector<double>& own = cells.emplace_back();
      while (own.size() < columns) own.push_back(examples.dense.emplace_back(random.normal()));
      for (uint32_t index = 0; index < kSparse; ++index) {
        const double value = random.below(2) == 0 ? 0 : random.normal();
        own.push_back((value - inputs.centers[columns + index]) * 0.5);
        if (value == 0) continue;
        examples.sparse.indices.push_back(index);
        examples.sparse.values.push_back(value);
      }
      examples.sparse.offsets.push_back(examples.sparse.indices.size());
      examples.labels.push_back(random.below(std::max(widths.back(), 2U)));
      examples.weights.push_back(random.uniform());
      rows.push_back(kRows - 1 - row);
    }
  }

  double plain_loss(const std::vector<double>& at) const {
    const Network& network = spec.network;
    double loss = 0;
    for (size_t row = 0; row < kRows; ++row) {
      std::vector<double> values = cells[row];
      for (size_t layer = 0; layer < network.layers(); ++layer) {
        const double* biases = &at[network.biases_at(layer)];
        std::vector<double> next(biases, biases + network.widths[layer + 1]);
        for (size_t out = 0; out < next.size(); ++out) {
          for (size_t in = 0; in < values.size(); ++in) {
            next[out] += values[in] * at[network.weight_at(layer, in, out)];
          }
          if (layer + 1 == network.layers()) continue;
          next[out] = network.activation == Activation::kTanh ? std::tanh(next[out])
                                                              : std::max(next[out], 0.0);
        }
        values = next;
      }
      loss += examples.weights[row] * loss_of(values, examples.labels[row]);
    }
    return loss;
  }

  double loss_of(std::vector<double> scores, double label) const {
    if (spec.task == Task::kRegression) return std::pow(scores[0] - label, 2) / 2;
    if (spec.task == Task::kBinary) scores.insert(scores.begin(), 0);
    double sum = 0;
    for (const double score : scores) sum += std::exp(score);
    return std::log(sum) - scores[static_cast<size_t>(label)];
  }

  MlpSpec spec;
  std::vector<float> parameters;
  MlpRows examples;
  std::vector<std::vector<double>> cells;
  std::vector<uint32_t> rows;
};

TEST_P(MlpArithmetic, TheGradientIsThatOfTheLoss) {
  for (const Problem& problem : {Problem(Task::kBinary, 3, {37, 1}, Activation::kRelu),
                                 Problem(Task::kMulticlass, 0, {20, 9, 4}, Activation::kTanh),
                                 Problem(Task::kMulticlass, 2, {3}, Activation::kRelu),
                                 Problem(Task::kRegression, 100, {5, 100, 1}, Activation::kRelu)}) {
    std::vector<float> gradient(problem.parameters.size());
    const double loss = add_gradient(problem.examples, problem.spec, problem.parameters.data(),
                                     {problem.rows}, gradient.data());
    std::vector<double> at(problem.parameters.begin(), problem.parameters.end());
    const double plain = problem.plain_loss(at);
    EXPECT_NEAR(loss, plain, 1e-5 * plain);
    // Of a large network, every so many. Padding is among them, and must have no slope.
    for (size_t i = 0; i < at.size(); i += at.size() > 1000 ? 17 : 1) {
      constexpr double kStep = 1e-7;
      at[i] += kStep;
      ASSERT_NEAR(gradient[i], (problem.plain_loss(at) - plain) / kStep, 1e-4) << i;
      at[i] = problem.parameters[i];
    }
  }
}

TEST_P(MlpArithmetic, TheGradientHoldsWithDropout) {
  Problem problem(Task::kMulticlass, 3, {12, 10, 3}, Activation::kTanh);
  std::vector<float> gradient(problem.parameters.size());
  std::vector<float> unused = gradient;
  const auto loss = [&](double rate, std::vector<float>& out) {
    return add_gradient(problem.examples, problem.spec, problem.parameters.data(),
                        {problem.rows, 1, rate, 9}, out.data());
  };
  EXPECT_GT(std::abs(loss(0.4, gradient) - loss(0, unused)), 0.1);
  const Network& network = problem.spec.network;
  for (size_t layer = 0; layer < network.layers(); ++layer) {
    for (const size_t i : {network.weight_at(layer, 1, 2), network.biases_at(layer)}) {
      problem.parameters[i] += 0.01F;
      const double above = loss(0.4, unused);
      problem.parameters[i] -= 0.02F;
      EXPECT_NEAR(gradient[i], (above - loss(0.4, unused)) / 0.02, 2e-3) << i;
      problem.parameters[i] += 0.01F;
    }
  }
}

TEST_P(MlpArithmetic, DropoutTakesItsShareAndKeepsTheMean) {
  std::vector<float> cells(80'000, 1);
  std::vector<float> slopes = cells;
  std::vector<Random> streams{{1, 0, 0}, {1, 0, 1}};
  drop_out(0.25, streams, {cells.data(), 2, cells.size() / 2}, slopes.data());
  EXPECT_NEAR(std::ranges::count(cells, 0), 20'000, 400);
  EXPECT_NEAR(std::accumulate(cells.begin(), cells.end(), 0.0), 80'000, 600);
  EXPECT_EQ(slopes, cells);
}

TEST_P(MlpArithmetic, AdamFollowsItsDefinition) {
  std::vector<float> values(8, 1);
  std::vector<float> first(8);
  std::vector<float> second(8);
  double value = 1;
  double mean = 0;
  double square = 0;
  for (int update = 1; update <= 30; ++update) {
    const std::vector<float> gradient(8, std::sin(update));
    adam_step({values.data(), first.data(), second.data(), gradient.data(), 8, 0.5}, 0.01, update);
    const double slope = gradient[0] + 0.5 * value;
    mean = 0.9 * mean + 0.1 * slope;
    square = 0.999 * square + 0.001 * slope * slope;
    value -= 0.01 * mean / (1 - std::pow(0.9, update)) /
             (std::sqrt(square / (1 - std::pow(0.999, update))) + 1e-8);
    ASSERT_THAT(values, testing::Each(testing::FloatNear(value, 1e-5)));
  }
}

TEST_P(MlpArithmetic, RpropGrowsItsStepAndPausesAtATurn) {
  Optimizer rprop{.method = Optimizer::Method::kRprop, .rate = 0.01};
  rprop.start(std::vector<float>(8));
  for (const auto& [slope, expected] :
       {std::pair{5.0F, -0.01F}, {0.1F, -0.022F}, {-1.0F, -0.022F}, {-1.0F, -0.016F}}) {
    rprop.step(std::vector<float>(8, slope).data());
    ASSERT_THAT(rprop.parameters, testing::Each(testing::FloatNear(expected, 1e-7)));
  }
}

TEST(MlpBatches, AnEpochVisitsEveryRowOnceInANewOrder) {
  const Schema schema;
  Random random(7, 0, 0);
  for (int trial = 0; trial < 200; ++trial) {
    Context context{
        .schema = schema, .seed = random.bits(), .partitions = 1 + uint32_t(random.below(200))};
    context.partition = random.below(context.partitions);
    const uint64_t rows = random.below(300);
    const BatchPlan batches =
        BatchPlan::plan(150 * context.partitions, 1 + random.below(100), context.partitions, 32);
    std::array<std::vector<uint32_t>, 2> epochs;
    for (uint64_t batch = 0; batch < 2 * batches.per_epoch(); ++batch) {
      batches.pick(batch, rows, context, epochs[batch / batches.per_epoch()]);
    }
    EXPECT_TRUE(rows < 20 || batches.slices < 10 || epochs[0] != epochs[1]);
    std::vector<uint32_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    for (auto& epoch : epochs) {
      std::ranges::sort(epoch);
      ASSERT_EQ(epoch, all) << trial;
    }
  }
}

}  // namespace
}  // namespace bsp::apps
