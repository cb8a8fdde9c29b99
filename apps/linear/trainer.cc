#include "apps/linear/trainer.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/common/scale.h"
#include "apps/common/scratch.h"
#include "apps/common/used_features.h"
#include "apps/linear/warm_start.h"

namespace bsp::apps {
namespace {

using Status = Newton::Status;
using State = LinearTrainer::State;
using Warning = LinearTrainer::Warning;

// A lead at which the other classes' probability is about 1e-9.
constexpr double kCertainLead = 20;
constexpr size_t kMostParameters = 100'000'000;

LinearProblem pose(const LinearOptions& options, const Schema& schema) {
  const Target target = options.target(schema);
  const LinearProblem problem{.features = Encoding(schema).width(),
                              .outputs = target.outputs(),
                              .l1 = options.l1,
                              .quadratic = target.task == Task::kRegression};
  if (problem.parameters() > kMostParameters) {
    throw InputError(fmt::format(
        "the model would have {} weights, over the limit of {}; hash the features into fewer",
        problem.parameters(), kMostParameters));
  }
  return problem;
}

LinearRows encode(LabelledRows rows, const Target& target, const Schema& schema) {
  const size_t count = rows.table.rows;
  LinearRows examples{target.task, target.outputs(),
                      FeatureMatrix::encode(std::move(rows.table), schema), std::move(rows.labels),
                      std::move(rows.weights)};
  const double shift = label_shift(schema, target.task);
  for (double& label : examples.labels) label -= shift;
  for (auto* values : {&examples.labels, &examples.weights}) {
    values->reserve(round_up(count, kRowMultiple));
    values->resize(count, 1);
    values->resize(round_up(count, kRowMultiple));
  }
  return examples;
}

// What the intercept for the stored features and labels exceeds the published one by.
double intercept_offset(const State& state, const double* weights, const Schema& schema) {
  const Shifts& shifts = state.frame.shifts;
  long double offset = -label_shift(schema, state.task);
  for (size_t i = 0; i < shifts.features.size(); ++i) {
    offset += static_cast<long double>(weights[shifts.features[i]]) * shifts.amounts[i];
  }
  return static_cast<double>(offset);
}

void start(const LinearOptions& options, const SetupSums& census, const Context& context,
           State& state) {
  LinearProblem& problem = state.problem;
  const Schema& schema = context.schema;
  const Model& earlier = options.training.model;
  if (schema.sparse && !earlier) {
    check_width(problem.features, census.dense_cells + census.sparse_entries);
  }
  state.rows = census.rows;
  state.frame = {census.common.shifts, 1 / census.labels.weight};
  problem.l2 = options.l2.value_or(state.frame.share);
  const Column& label = schema.columns[schema.find(Column::Role::kLabel).value()];
  const bool has_amounts = problem.quadratic && !is_constant(label.min, label.max);
  census.price(problem, context.partitions, has_amounts ? unit_for(label.max - label.min) : 1);
  state.solver = Newton(problem, census.plain_start(problem, state.task));
  if (!earlier) return;

  std::vector<double> guess = state.solver.point();
  state.warm_features = copy_earlier_model(earlier.result(), options.target(schema), schema, guess);
  for (size_t first = 0; first < guess.size(); first += problem.stride()) {
    guess[first + problem.features] += intercept_offset(state, &guess[first], schema);
  }
  const double of_constant =
      problem.quadratic ? label.stddev * label.stddev / 2 : census.labels.entropy();
  state.solver.try_first(guess, of_constant);
}

bool may_be_separable(const LinearProblem& problem) {
  return !problem.quadratic && problem.l2 == 0 && problem.l1 == 0;
}

const std::vector<double>& kept_point(const State& state) {
  return state.kept.point.empty() ? state.solver.point() : state.kept.point;
}

LinearModel model_of(const State& state, const Schema& schema) {
  const LinearProblem& problem = state.problem;
  const auto& point = kept_point(state);
  LinearModel model;
  double mean = 0;
  for (size_t first = 0; first < point.size(); first += problem.stride()) {
    const double* own = &point[first];
    model.weights.emplace_back(own, own + problem.features);
    model.intercepts.push_back(own[problem.features] - intercept_offset(state, own, schema));
    mean += model.intercepts.back() / static_cast<double>(problem.outputs);
  }
  // A softmax fixes only their differences.
  for (double& intercept : model.intercepts) intercept -= problem.outputs > 1 ? mean : 0;
  return model;
}

// A feature's weight shrinks by about variance / (variance + l2), and by more for classes.
std::string list_held_down(const Encoding& encoding, const Schema& schema, double l2) {
  std::vector<std::string> names;
  for (const size_t place : encoding.dense_columns()) {
    const Column& column = schema.columns[place];
    if (column.stddev < std::sqrt(l2) && !is_constant(column.min, column.max)) {
      names.push_back(column.name);
    }
  }
  return listing("Too small to count against the penalty (rescale them, or lower --l2)", names);
}

void explain_ending(Warning trouble, Output& output) {
  switch (trouble) {
    case Warning::kNone:
      return report_ending("--iterations", output);
    case Warning::kPartlySeparable:
      output.summary +=
          "Converged, but some rows are fitted with probability 1. If the classes are partly "
          "separable, some weights are arbitrary: use --l2 above 0.\n";
      return;
    case Warning::kSeparable:
      output.summary +=
          "Did not converge: the classes are separable, so with --l2 0 there is no optimum. These "
          "weights separate them; for sound probabilities use --l2 above 0.\n";
      return;
    case Warning::kStalled:
      output.summary += "Did not converge: rounding stopped all progress. Try a larger --l2.\n";
  }
}

}  // namespace

void LinearOptions::declare(Flags& flags) {
  flags
      .add("l2", l2,
           l2 ? "Strength of the penalty on squared weights"
              : "Strength of the penalty on squared weights (default: 1/rows)")
      .at_least(0);
  flags.add("l1", l1, "Strength of the penalty on the weights' magnitudes").at_least(0);
  flags.add("iterations", iterations, "Most Newton iterations").at_least(1).limits_length();
  label.declare(flags, learns);
  training.declare(flags, "iterations");
  flags.load_ignores({"l2", "iterations"});
  // In linreg these choose the solver, and so the form of the rows.
  if (learns == Learns::kClasses) flags.load_ignores({"l1", "early-stopping"});
}

LinearTrainer::Data LinearTrainer::load(Table training, Table validation, Context& context) const {
  pose(options, context.schema);
  const Target target = options.target(context.schema);
  TrainingSplit split =
      split_rows(std::move(training), std::move(validation), target, options.training, context);
  return {encode(std::move(split.training), target, context.schema),
          encode(std::move(split.validation), target, context.schema)};
}

void LinearTrainer::restore(const Data& data, const State& state, Cache& cache, Context&) const {
  if (state.solver.wants_product())
    predict(data.training, state.frame, state.solver.point(), cache);
}

void LinearTrainer::compute(const Data& data, Cache& cache, const Broadcast& broadcast,
                            Partial& out, Context& context) const {
  const auto& [counts, only_validates, watches_leads, frame, query] = broadcast;
  if (counts) return out.census.count(data.training);
  if (query.kind == LossQuery::Kind::kProduct) {
    return multiply_hessian(data.training, frame, cache, query.direction, out.answer.product);
  }
  if (!only_validates)
    evaluate(data.training, frame, query, cache, out.answer, watches_leads ? &out.leads : nullptr);
  const bool is_last = only_validates || context.step == context.step_limit;
  measure(data.validation, frame, query.point,
          is_last ? MetricSums::Extent::kAll : MetricSums::Extent::kLoss, out.validation);
}

State LinearTrainer::init(Context& context) const {
  options.training.check(context.schema, options.app());
  options.training.training_rows(context.schema, context.seed);
  return {.task = options.target(context.schema).task, .problem = pose(options, context.schema)};
}

void LinearTrainer::broadcast(const State& state, Broadcast& out) const {
  out.counts = state.rows == 0;
  if (out.counts) return;
  out.watches_leads = may_be_separable(state.problem);
  out.frame = state.frame;
  out.only_validates = state.ending.has_value();
  if (out.only_validates) {
    out.query.point = kept_point(state);
  } else {
    state.solver.ask(state.problem, out.query);
  }
}

Next LinearTrainer::update(State& state, const Partial& total, Context& context) const {
  if (state.rows == 0) {
    start(options, total.census, context, state);
    return Next::kSetUp;
  }
  if (state.ending) {
    state.kept.validation = total.validation.metrics(state.task);
    state.kept.validation.record(context, "validation_");
    return *state.ending;
  }
  const Next next = advance(state, total, context);
  if (next == Next::kSetUp) return next;
  const bool goes_on = next == Next::kContinue && context.step + 1 != context.step_limit;
  const bool has_auc = state.task == Task::kBinary && options.training.validates(context.schema);
  if (goes_on || !has_auc || context.step == context.step_limit) return next;
  state.ending = next == Next::kContinue ? Next::kLimit : next;
  return Next::kContinue;
}

Next LinearTrainer::advance(State& state, const Partial& total, Context& context) const {
  Newton& solver = state.solver;
  const Status progress = solver.tell(state.problem, total.answer);
  if (progress == Status::kRestarted) {
    state.warm_features = 0;
    return Next::kSetUp;
  }
  if (!std::isfinite(solver.objective())) throw InputError("the loss overflows; rescale the input");
  context.metric("objective", solver.objective());
  if (progress == Status::kWorking) return Next::kContinue;
  if (progress == Status::kExhausted) return Next::kConverged;
  if (progress == Status::kStalled) {
    state.trouble = Warning::kStalled;
    return Next::kEarly;
  }

  const uint32_t patience = options.training.patience;
  const Metrics metrics = total.validation.metrics(state.task);
  metrics.record(context, "validation_");
  if (state.stopping.observe(metrics.loss(), patience)) {
    state.kept = {patience > 0 ? solver.point() : std::vector<double>(), solver.iterations(),
                  solver.loss(), solver.objective(), metrics};
  }
  if (state.stopping.has_run_out(patience)) return Next::kEarly;
  const bool unpenalised = may_be_separable(state.problem);
  if (unpenalised && total.leads.least > 0) {
    state.trouble = Warning::kSeparable;
    return Next::kEarly;
  }
  if (progress == Status::kConverged) {
    if (unpenalised && total.leads.greatest > kCertainLead)
      state.trouble = Warning::kPartlySeparable;
    return Next::kConverged;
  }
  return solver.iterations() < options.iterations ? Next::kContinue : Next::kLimit;
}

void LinearTrainer::finish(const State& state, Output& output) const {
  const LinearProblem& problem = state.problem;
  const BestModel& kept = state.kept;
  const Encoding encoding(output.schema);
  const Target target = options.target(output.schema);
  const LinearModel model = model_of(state, output.schema);
  Json& result = output.result;
  result["rows"] = state.rows;
  if (problem.quadratic) result["rmse"] = std::sqrt(2 * kept.loss);
  result["objective"] = kept.objective;
  result["l2"] = problem.l2;
  result["l1"] = problem.l1;
  result["iterations"] = kept.iteration;

  std::string& summary = output.summary;
  summary = fmt::format("{} model of {} on {} features and {} rows\n{}",
                        problem.quadratic ? "Linear" : "Logistic", target.text(), problem.features,
                        state.rows, encoding.summary());
  if (options.training.model) {
    summary +=
        state.warm_features > 0
            ? fmt::format("Started from --model, which has {} of them\n", state.warm_features)
            : "Started afresh, since --model fits these rows worse than a constant does\n";
  }
  if (!options.l2) summary += list_held_down(encoding, output.schema, problem.l2);
  if (problem.quadratic) summary += fmt::format("rmse {:.6g}. ", std::sqrt(2 * kept.loss));
  summary += fmt::format("Objective {:.9g} with l2 {:.3g}, after {} iterations in {} passes\n",
                         kept.objective, problem.l2, state.solver.iterations(), output.steps);
  if (kept.iteration < state.solver.iterations()) {
    summary += fmt::format("Kept iteration {}, whose validation loss is least\n", kept.iteration);
  }
  if (problem.l1 > 0) {
    size_t zeros = 0;
    for (const auto& weights : model.weights) zeros += std::ranges::count(weights, 0.0);
    summary += fmt::format("With l1 {:.3g}, {} of {} weights are 0\n", problem.l1, zeros,
                           problem.outputs * problem.features);
  }
  report_validation(kept.validation, output);
  explain_ending(state.trouble, output);
  target.describe(result);
  model.describe(output);
  encoding.describe(output);
}

}  // namespace bsp::apps
