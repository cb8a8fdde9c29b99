// An app that fits a linear model by Newton's method. It is logreg, and linreg's iterative solver.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "apps/common/labels.h"
#include "apps/common/training.h"
#include "apps/linear/loss.h"
#include "apps/linear/model.h"
#include "apps/linear/newton.h"
#include "apps/linear/problem.h"

namespace bsp::apps {

// The features that every partition with rows has shifted, each with the least of those shifts.
struct CommonShifts {
  bool has_rows = false;
  Shifts shifts;

  void reduce(const CommonShifts& other);
};

// The result of the first step, from which the master chooses how to solve.
struct SetupSums {
  Sum<uint64_t> rows;
  LabelSums labels;
  Sum<uint64_t> dense_cells;
  Sum<uint64_t> sparse_entries;
  // The work of one output's product and of one Gram matrix, in dense cells of a product.
  Sum<double> product_work;
  Sum<double> gram_work;
  CommonShifts common;
  // Of FeatureMatrix::units.
  Min<double> least_unit;
  Min<double> least_dense_unit;
  Max<double> greatest_unit;

  void count(const LinearRows& examples);
  // Fills in what more of the Hessian would cost. Throws an InputError if the problem is too wide
  // for the whole Hessian, and needs it. `label_unit` is unit_for() a regression's label.
  void estimate_costs(LinearProblem& problem, uint32_t partitions, double label_unit) const;
};

struct LinearOptions {
  Learns learns = Learns::kClasses;
  std::optional<double> l2;
  double l1 = 0;
  uint32_t iterations = 300;
  LabelOptions label;
  TrainingOptions training;

  void declare(Flags& flags);
  std::string_view app() const { return learns == Learns::kClasses ? "logreg" : "linreg"; }
  Target target(const Schema& schema) const { return Target::choose(schema, label, learns); }
};

struct LinearTrainer {
  static constexpr Input kInput = Input::kLabelled;
  // The line search would take the loss of fewer rows for progress.
  static constexpr bool kNeedsEveryPartition = true;

  using Options = LinearOptions;
  using Scorer = LinearScorer;
  using Cache = Predictions;

  struct Data {
    LinearRows training;
    LinearRows validation;
  };

  enum class Warning : uint8_t { kNone, kPartlySeparable, kSeparable, kStalled };

  // The model to publish.
  struct BestModel {
    std::vector<double> point;  // Empty if it is the solver's current point.
    uint32_t iteration = 0;
    double loss = 0;
    double objective = 0;
    Metrics validation;
  };

  struct State {
    uint64_t rows = 0;  // 0 until the set-up step is done.
    Task task = Task::kRegression;
    LinearProblem problem;
    Normalization normalization;
    Newton solver;
    EarlyStopping stopping;
    BestModel kept;
    Warning warning = Warning::kNone;
    uint64_t warm_features = 0;
    // The job ends after one more step, which measures the best model's AUC.
    std::optional<Next> ending;
  };

  struct Broadcast {
    bool counts = false;
    bool only_validates = false;
    bool wants_margins = false;
    Normalization normalization;
    LossQuery query;
  };

  struct Partial {
    SetupSums setup_sums;
    LossSums loss_sums;
    MarginRange margins;
    MetricSums validation;
  };

  Data load(Table training, Table validation, Context& context) const;
  void restore(const Data& data, const State& state, Cache& cache, Context& context) const;
  void compute(const Data& data, Cache& cache, const Broadcast& broadcast, Partial& out,
               Context& context) const;

  State init(Context& context) const;
  void broadcast(const State& state, Broadcast& out) const;
  Next update(State& state, const Partial& total, Context& context) const;
  void finish(const State& state, Output& output) const;

  Options options;

 private:
  Next advance(State& state, const Partial& total, Context& context) const;
};

}  // namespace bsp::apps
