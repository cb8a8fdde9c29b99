// An app that fits a linear model by Newton's method. logreg is this, and linreg falls back on it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "apps/common/training.h"
#include "apps/linear/loss.h"
#include "apps/linear/model.h"
#include "apps/linear/newton.h"
#include "apps/linear/setup_sums.h"

namespace bsp::apps {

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
    std::vector<double> point;  // Empty while that is the solver's.
    uint32_t iteration = 0;
    double loss = 0;
    double objective = 0;
    Metrics validation;
  };

  struct State {
    uint64_t rows = 0;  // 0 until the census is in.
    Task task = Task::kRegression;
    LinearProblem problem;
    Normalization frame;
    Newton solver;
    EarlyStopping stopping;
    BestModel kept;
    Warning trouble = Warning::kNone;
    uint64_t warm_features = 0;
    std::optional<Next> ending;  // Put off for one step, which takes the kept model's AUC.
  };

  struct Broadcast {
    bool counts = false;
    bool only_validates = false;
    bool watches_leads = false;
    Normalization frame;
    LossQuery query;
  };

  struct Partial {
    SetupSums census;
    LossSums answer;
    MarginRange leads;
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
