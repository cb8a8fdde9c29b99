#include "apps/fm/state.h"

#include <fmt/core.h>

#include <cmath>

#include "apps/common/heavy_rows.h"

namespace bsp::apps {
namespace {

using Kind = FmPass::Kind;

// The census and the validation go in the largest batches that keep a partition's letters small.
uint64_t sweep_batches(uint64_t entries, uint64_t width) {
  constexpr uint64_t kFloats = 1 << 17;
  return entries * width / kFloats + 1;
}

// Noise pulls at a feature's factors in proportion to its size, and to the root of the pairs that
// the feature is in. A penalty that follows both keeps them from fitting it, on data of any size.
void penalise_noise(FmState& course, double noise, const FmOptions& options,
                    const Context& context) {
  if (options.factor_l2) return;
  const double partners = std::max(1.0, course.entries_in_row - 1);
  const double unit = weight_unit(context.schema);
  course.design.factor_penalty = static_cast<float>(8 * noise / unit);
  course.design.noise_penalty = static_cast<float>(1.25 * noise * std::sqrt(partners / unit));
}

// What the defaults need to know of the input, the survey has now found.
void calibrate(FmState& course, const FmSums& total, const FmOptions& options,
               const Context& context) {
  FmSpec& design = course.design;
  course.weight = total.labels.weight;
  course.batches = options.batches(course.batched_rows(), context.partitions);
  design.batches = static_cast<float>(course.batches);
  course.census_batches = sweep_batches(total.most_entries, 2 * RowLayout::kWeight);
  course.validation_batches = sweep_batches(total.most_validation_entries, design.width());
  if (const Model& earlier = options.training.model) {
    const ModelHeader head = ModelHeader::read(earlier.result());
    const LabelUnits units = head.units_to_continue_in(course.units);
    course.bias = (head.intercept - units.center) / units.scale;
  }
  if (!options.training.model || std::abs(course.bias) > kAbsurd) {
    course.bias = total.labels.plain_scores(design.task)[0];
  }

  course.entries_in_row = std::max(1.0, total.entries / course.weight);
  // As a normal prior would have it, the default does not grow with the rows.
  design.weight_penalty = static_cast<float>(options.l2 ? *options.l2 * course.weight
                                                        : 2 / weight_unit(context.schema));
  design.factor_penalty = static_cast<float>(options.factor_l2.value_or(0) * course.weight);
  const double odds = std::exp(course.bias);
  penalise_noise(course, design.task == Task::kBinary ? std::sqrt(odds) / (1 + odds) : 1, options,
                 context);

  // All the features of a row move its score at once.
  const double crowd = std::sqrt(course.entries_in_row);
  const bool is_sgd = options.optimizer == "sgd";
  const double usual_rate = is_sgd ? 0.2 / course.entries_in_row : 0.4 / crowd;
  course.spread = static_cast<float>(0.1 / crowd);
  course.optimizer = {is_sgd ? RowOptimizer::Method::kSgd : RowOptimizer::Method::kAdaGrad,
                      static_cast<float>(options.learning_rate.value_or(usual_rate)), 0.1F};
}

FmPass whole(Kind kind, uint64_t batches) { return {kind, batches, batches}; }

// As much of an epoch as --steps has room for, with the validation that follows it.
std::optional<FmPass> next_epoch(const FmState& course, const FmOptions& options,
                                 const Context& context) {
  FmPass pass = whole(Kind::kTrain, course.batches);
  pass.stride = 2 - options.staleness;
  if (context.step_limit == 0) return pass;
  const uint64_t least =
      context.step + 3 + whole(Kind::kValidate, course.validation_batches).steps();
  if (context.step_limit >= least) {
    pass.count = std::min(pass.count, (context.step_limit - least) / pass.stride + 1);
    return pass;
  }
  if (course.epochs > 0) return std::nullopt;
  throw InputError(fmt::format("--steps {} leaves no room to train; this job needs at least {}",
                               context.step_limit, least));
}

void end_epoch(FmState& course, const FmSums& total, const FmOptions& options,
               const Context& context) {
  ++course.epochs;
  course.is_cut_short = course.pass.count < course.pass.batches;
  const double objective = (course.descent.loss + course.descent.penalty) / course.weight;
  if (course.is_cut_short) return;
  context.metric("epoch", course.epochs);
  context.metric("objective", objective);
  if (options.tolerance == 0) context.metric("progress", 1.0 * course.epochs / options.epochs);
  // The objective of a nearly perfect fit sinks by a fixed share without end.
  constexpr double kNegligible = 0.05;
  const double of_constant = course.design.task == Task::kBinary ? total.labels.entropy() : 0.5;
  const bool is_calm = std::abs(objective - course.objective) <
                       options.tolerance * std::max(objective, kNegligible * of_constant);
  course.calm_epochs = is_calm ? course.calm_epochs + 1 : 0;
  course.objective = objective;
  penalise_noise(course, std::sqrt(course.descent.squared_slopes / course.weight), options,
                 context);
  course.descent = {};
}

Next end_round(FmState& course, const FmSums& total, const FmOptions& options,
               const Context& context) {
  Metrics metrics = total.validation.metrics(course.design.task);
  metrics.rmse *= course.units.scale;
  metrics.record(context, "validation_");
  const uint32_t patience = options.training.patience;
  course.features = total.features;
  course.table_is_best = course.stopping.observe(metrics.loss(), patience);
  if (course.table_is_best) {
    course.validation = metrics;
    course.bias = total.bias;
  }
  if (course.stopping.has_run_out(patience)) return Next::kEarly;
  if (course.calm_epochs >= 2) return Next::kConverged;
  const std::optional<FmPass> pass = next_epoch(course, options, context);
  if (course.epochs >= options.epochs || course.is_cut_short || !pass) return Next::kLimit;
  course.pass = *pass;
  course.keeps = course.table_is_best && patience > 0;
  return Next::kContinue;
}

}  // namespace

FmState begin_course(const FmOptions& options, const Context& context) {
  const Schema& schema = context.schema;
  options.training.check(schema, "fm");
  const Task task = options.target(schema).task;
  FeatureKeys::of(schema, options.ids, options.training.model);
  return {.design = {.task = task, .factors = options.factor_count()},
          .units = LabelUnits::of(schema, task),
          .partitions = context.partitions,
          .rows = options.training.training_rows(schema, context.seed)};
}

Next advance(FmState& course, const FmSums& total, const FmOptions& options, Context& context) {
  FmPass& pass = course.pass;
  course.settles = course.keeps = false;
  course.descent.reduce(total.descent);
  if (!std::isfinite(course.descent.loss + course.descent.penalty)) {
    throw InputError(fmt::format("training has diverged; set --learning-rate below {:.3g}",
                                 course.optimizer.rate));
  }
  if (pass.kind == Kind::kLoadModel) course.features += total.features;
  if (!pass.ends()) {
    ++pass.tick;
    return pass.kind < Kind::kTrain ? Next::kSetUp : Next::kContinue;
  }

  const Model& earlier = options.training.model;
  switch (pass.kind) {
    case Kind::kCountRows:
      calibrate(course, total, options, context);
      pass = earlier ? whole(Kind::kLoadModel, earlier.parts().size() / context.partitions + 1)
                     : whole(Kind::kCountFeatures, course.census_batches);
      return Next::kSetUp;
    case Kind::kLoadModel:
      ModelHeader::read(earlier.result()).check_lines(course.features);
      pass = whole(Kind::kCountFeatures, course.census_batches);
      return Next::kSetUp;
    case Kind::kCountFeatures:
      course.settles = true;
      pass = next_epoch(course, options, context).value();
      if (options.epochs == 0) pass = whole(Kind::kValidate, course.validation_batches);
      return Next::kSetUp;
    case Kind::kTrain:
      end_epoch(course, total, options, context);
      pass = whole(Kind::kValidate, course.validation_batches);
      return Next::kContinue;
    case Kind::kValidate:
      break;
  }
  return end_round(course, total, options, context);
}

}  // namespace bsp::apps
