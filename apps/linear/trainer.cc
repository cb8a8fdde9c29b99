#include "apps/linear/trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/common/column_stats.h"
#include "apps/common/kernel.h"
#include "apps/common/sparse.h"

namespace bsp::apps {
namespace {

// Measured costs. Their unit is the time that a product spends on one dense cell.
constexpr double kSparseCell = 6;
constexpr double kDenseGramCell = 1.0 / 4;
constexpr double kSparseGramCell = 6;
constexpr double kStepOverhead = 1e6;
constexpr double kCheap = 3e8;

constexpr size_t kAlwaysWholeHessian = 200;
constexpr size_t kLargestMatrix = 4200;  // Its triangle takes 70 MB.
constexpr size_t kLargestLasso = 2000;
// With so many rows for each parameter, a sampled Hessian gains three digits in an iteration.
constexpr size_t kSampledRows = 1000;
constexpr size_t kMostSampleEvery = 16;
constexpr double kLeastUnit = 1e-125;  // Below it, doubles no longer hold a feature's square.

using Status = Newton::Status;
using State = LinearTrainer::State;
using Warning = LinearTrainer::Warning;

// A margin at which the other classes' probability is about 1e-9.
constexpr double kCertainMargin = 20;
constexpr size_t kMostParameters = 100'000'000;

LinearProblem make_problem(const LinearOptions& options, const Schema& schema) {
  const Target target = options.target(schema);
  const LinearProblem problem{.features = Encoding(schema).width(),
                              .outputs = target.outputs(),
                              .l1 = options.l1,
                              .quadratic = target.task == Task::kRegression};
  if (problem.parameters() > kMostParameters) {
    refuse("the model would have {} weights, over the limit of {}; hash the features into fewer",
           problem.parameters(), kMostParameters);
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

// The intercept for the shifted features and labels, minus the published intercept.
double intercept_offset(const State& state, const double* weights, const Schema& schema) {
  const Shifts& shifts = state.normalization.shifts;
  long double offset = -label_shift(schema, state.task);
  for (size_t i = 0; i < shifts.features.size(); ++i) {
    offset += static_cast<long double>(weights[shifts.features[i]]) * shifts.amounts[i];
  }
  return static_cast<double>(offset);
}

void start(const LinearOptions& options, const SetupSums& setup_sums, const Context& context,
           State& state) {
  LinearProblem& problem = state.problem;
  const Schema& schema = context.schema;
  const Model& earlier = options.training.model;
  if (schema.sparse && !earlier) {
    constexpr uint64_t kBytesPerWeight = 160;  // With the solver's vectors and their stored copies.
    check_width(problem.features, setup_sums.dense_cells + setup_sums.sparse_entries,
                problem.outputs * kBytesPerWeight);
  }
  state.rows = setup_sums.rows;
  state.normalization = {setup_sums.common.shifts, 1 / setup_sums.labels.weight};
  problem.l2 = options.l2.value_or(state.normalization.share);
  const Column& label = label_column(schema);
  const bool has_amounts = problem.quadratic && !is_constant(label);
  setup_sums.estimate_costs(problem, context.partitions,
                            has_amounts ? unit_for(label.max - label.min) : 1);
  std::vector<double> guess(problem.parameters());  // At first, the best model without weights.
  const std::vector<double> scores = setup_sums.labels.plain_scores(state.task);
  for (size_t k = 0; k < scores.size(); ++k)
    guess[k * problem.stride() + problem.features] = scores[k];
  state.solver = Newton(problem, guess);
  if (!earlier) return;

  state.warm_features = copy_earlier_model(earlier.result(), options.target(schema), schema, guess);
  for (size_t first = 0; first < guess.size(); first += problem.stride()) {
    guess[first + problem.features] += intercept_offset(state, &guess[first], schema);
  }
  const double of_constant =
      problem.quadratic ? label.stddev * label.stddev / 2 : setup_sums.labels.entropy();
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
std::string list_too_small(const Schema& schema, double l2) {
  constexpr auto kTitle = "Too small to count against the penalty (rescale them, or lower --l2)";
  return list_columns(kTitle, schema, [&](size_t place) {
    const Column& column = schema.columns[place];
    return is_feature(column, schema) && column.stddev < std::sqrt(l2) && !is_constant(column);
  });
}

void explain_ending(Warning warning, Output& output) {
  switch (warning) {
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

void CommonShifts::reduce(const CommonShifts& other) {
  if (!other.has_rows) return;
  if (!has_rows) {
    *this = other;
    return;
  }
  Shifts both;
  for (size_t i = 0; i < shifts.features.size(); ++i) {
    const auto twin = std::ranges::equal_range(other.shifts.features, shifts.features[i]);
    if (twin.empty()) continue;
    const double theirs = other.shifts.amounts[twin.begin() - other.shifts.features.begin()];
    both.features.push_back(shifts.features[i]);
    both.amounts.push_back(std::abs(theirs) < std::abs(shifts.amounts[i]) ? theirs
                                                                          : shifts.amounts[i]);
  }
  shifts = std::move(both);
}

void SetupSums::count(const LinearRows& examples) {
  const FeatureMatrix& features = examples.features;
  labels.add<double>({examples.task, examples.outputs, features.rows, examples.labels.data(),
                      examples.weights.data()});
  rows += features.rows;
  dense_cells += features.rows * (features.shifts.size() - 1);
  sparse_entries += features.indices.size();
  for (size_t j = 0; j < features.units.size(); ++j) {
    least_unit.reduce(features.units[j]);
    if (j < features.shifts.size()) least_dense_unit.reduce(features.units[j]);
    greatest_unit.reduce(features.units[j]);
  }

  const auto dense = static_cast<double>(features.shifts.size());
  const auto height = static_cast<double>(features.rows);
  product_work += height * dense + kSparseCell * static_cast<double>(features.indices.size());
  gram_work += kDenseGramCell * height * dense * dense / 2;
  for (size_t r = 0; r + 1 < features.offsets.size(); ++r) {
    const auto entries = static_cast<double>(features.offsets[r + 1] - features.offsets[r]);
    gram_work += entries * (dense + kSparseGramCell * entries / 2);
  }

  common.has_rows = features.rows > 0;
  for (size_t j = 0; j < features.shifts.size(); ++j) {
    if (features.shifts[j] == 0) continue;
    common.shifts.features.push_back(features.dense_features[j]);
    common.shifts.amounts.push_back(features.shifts[j]);
  }
}

void SetupSums::estimate_costs(LinearProblem& problem, uint32_t partitions,
                               double label_unit) const {
  const size_t size = problem.parameters();
  const auto stride = static_cast<double>(problem.stride());
  const double product = static_cast<double>(problem.outputs) * product_work + kStepOverhead;
  const double gram = gram_work + 8 * stride * stride * partitions;
  const auto factorising = [](double rows) { return rows * rows * rows / 6; };
  const double hessian = static_cast<double>(triangle(problem.outputs)) * gram + factorising(size);

  // Conjugate gradients work in floats, and the Hessian in doubles. Tiny features need those only
  // where no penalty holds their weights down.
  const bool is_free = problem.l2 == 0 && problem.l1 == 0;
  const auto outgrows_floats = [&](double least) {
    return greatest_unit > 1 || label_unit != 1 || (is_free && least < 1);
  };
  if (is_free && least_dense_unit < kLeastUnit) {
    refuse("the features are too small to square; rescale them");
  }
  if (size <= (problem.l1 > 0 ? kLargestLasso : kLargestMatrix)) {
    const bool is_cheap = size <= kAlwaysWholeHessian || hessian <= kCheap;
    problem.hessian_cost = is_cheap || outgrows_floats(least_unit) ? 0 : hessian / product;
  } else if (outgrows_floats(least_dense_unit)) {
    refuse(
        "a model this wide needs the size of each feature and of the label to be between 1e-15 "
        "and 1e15; rescale them");
  }
  if (problem.outputs > 1 && problem.l1 == 0 && problem.stride() <= kLargestMatrix) {
    problem.block_cost = (gram + factorising(stride)) / product;
  }
  // Without a penalty, a feature that the sample lacks would seem to need no step.
  if (problem.hessian_cost == 0 && sparse_entries == 0 && problem.l2 > 0) {
    problem.sample_every = std::clamp<size_t>(rows / (kSampledRows * size), 1, kMostSampleEvery);
  }
}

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
  make_problem(options, context.schema);
  const Target target = options.target(context.schema);
  TrainingSplit split =
      split_rows(std::move(training), std::move(validation), target, options.training, context);
  return {encode(std::move(split.training), target, context.schema),
          encode(std::move(split.validation), target, context.schema)};
}

void LinearTrainer::restore(const Data& data, const State& state, Cache& cache, Context&) const {
  if (state.solver.wants_product())
    predict(data.training, state.normalization, state.solver.point(), cache);
}

void LinearTrainer::compute(const Data& data, Cache& cache, const Broadcast& broadcast,
                            Partial& out, Context& context) const {
  const auto& [counts, only_validates, wants_margins, normalization, query] = broadcast;
  if (counts) return out.setup_sums.count(data.training);
  if (query.kind == LossQuery::Kind::kProduct) {
    return multiply_hessian(data.training, normalization, cache, query.direction,
                            out.loss_sums.product);
  }
  if (!only_validates)
    evaluate(data.training, normalization, query, cache, out.loss_sums,
             wants_margins ? &out.margins : nullptr);
  const bool is_last = only_validates || context.step == context.step_limit;
  measure(data.validation, normalization, query.point,
          is_last ? MetricSums::Extent::kAll : MetricSums::Extent::kLoss, out.validation);
}

State LinearTrainer::init(Context& context) const {
  options.training.check(context.schema, options.app());
  options.training.training_rows(context.schema, context.seed);
  return {.task = options.target(context.schema).task,
          .problem = make_problem(options, context.schema)};
}

void LinearTrainer::broadcast(const State& state, Broadcast& out) const {
  out.counts = state.rows == 0;
  if (out.counts) return;
  out.wants_margins = may_be_separable(state.problem);
  out.normalization = state.normalization;
  out.only_validates = state.ending.has_value();
  if (out.only_validates) {
    out.query.point = kept_point(state);
  } else {
    state.solver.ask(state.problem, out.query);
  }
}

Next LinearTrainer::update(State& state, const Partial& total, Context& context) const {
  if (state.rows == 0) {
    start(options, total.setup_sums, context, state);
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
  const Status progress = solver.tell(state.problem, total.loss_sums);
  if (progress == Status::kRestarted) {
    state.warm_features = 0;
    return Next::kSetUp;
  }
  if (!std::isfinite(solver.objective())) refuse("the loss overflows; rescale the input");
  context.metric("objective", solver.objective());
  if (progress == Status::kWorking) return Next::kContinue;
  if (progress == Status::kExhausted) return Next::kConverged;
  if (progress == Status::kStalled) {
    state.warning = Warning::kStalled;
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
  if (unpenalised && total.margins.least > 0) {
    state.warning = Warning::kSeparable;
    return Next::kEarly;
  }
  if (progress == Status::kConverged) {
    if (unpenalised && total.margins.greatest > kCertainMargin)
      state.warning = Warning::kPartlySeparable;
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
  if (!options.l2) summary += list_too_small(output.schema, problem.l2);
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
  explain_ending(state.warning, output);
  target.describe(result);
  model.describe(output);
  encoding.describe(output);
}

}  // namespace bsp::apps
