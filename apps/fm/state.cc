#include "apps/fm/state.h"

#include "apps/common/training.h"

namespace bsp::apps {
namespace {

using Kind = FmPass::Kind;

// Features are counted, and rows validated, in the largest batches that keep messages small.
uint64_t count_batches(uint64_t entries, uint64_t width) {
  constexpr uint64_t kFloats = 1 << 17;
  return entries * width / kFloats + 1;
}

// The noise in the gradient of a feature's factors grows with the noise of the labels, and with the
// root of the number of pairs that the feature is in. A penalty that follows both keeps the factors
// from fitting noise, on data of any size.
void penalise_noise(FmState& state, double noise, const FmOptions& options,
                    const Context& context) {
  if (options.factor_l2) return;
  const double partners = std::max(1.0, state.entries_in_row - 1);
  const double unit = weight_unit(context.schema);
  state.spec.factor_penalty = static_cast<float>(8 * noise / unit);
  state.spec.noise_penalty = static_cast<float>(1.25 * noise * std::sqrt(partners / unit));
}

// Sets the defaults that depend on the input, from the sums of the first pass.
void calibrate(FmState& state, const FmSums& total, const FmOptions& options,
               const Context& context) {
  FmSpec& spec = state.spec;
  state.weight = total.labels.weight;
  state.batches = options.batches(state.batched_rows(), context.partitions);
  spec.batches = static_cast<float>(state.batches);
  state.counting_batches = count_batches(total.most_entries, 2 * RowLayout::kWeight);
  state.validation_batches = count_batches(total.most_validation_entries, spec.width());
  if (const Model& earlier = options.training.model) {
    const ModelHeader header = ModelHeader::read(earlier.result());
    const Scale units = header.units_to_continue_in(state.units);
    state.bias = (header.intercept - units.center) / units.spread;
  }
  if (!options.training.model || std::abs(state.bias) > kLargestPlausible) {
    state.bias = total.labels.plain_scores(spec.task)[0];
  }

  state.entries_in_row = std::max(1.0, total.entries / state.weight);
  // As a normal prior would have it, the default does not grow with the rows.
  spec.weight_penalty =
      static_cast<float>(options.l2 ? *options.l2 * state.weight : 2 / weight_unit(context.schema));
  spec.factor_penalty = static_cast<float>(options.factor_l2.value_or(0) * state.weight);
  const double odds = std::exp(state.bias);
  penalise_noise(state, spec.task == Task::kBinary ? std::sqrt(odds) / (1 + odds) : 1, options,
                 context);

  // All the features of a row move its score at once.
  const double root_entries = std::sqrt(state.entries_in_row);
  const bool is_sgd = options.optimizer == "sgd";
  const double usual_rate = is_sgd ? 0.2 / state.entries_in_row : 0.4 / root_entries;
  state.spread = static_cast<float>(0.1 / root_entries);
  state.optimizer = {is_sgd ? RowOptimizer::Method::kSgd : RowOptimizer::Method::kAdaGrad,
                     static_cast<float>(options.learning_rate.value_or(usual_rate)), 0.1F};
}

FmPass whole(Kind kind, uint64_t batches) { return {kind, batches, batches}; }

// As much of an epoch as --steps has room for, with the validation that follows it.
std::optional<FmPass> next_epoch(const FmState& state, const FmOptions& options,
                                 const Context& context) {
  FmPass pass = whole(Kind::kTrain, state.batches);
  pass.stride = 2 - options.staleness;
  if (context.step_limit == 0) return pass;
  const uint64_t least =
      context.step + 3 + whole(Kind::kValidate, state.validation_batches).steps();
  if (context.step_limit >= least) {
    pass.count = std::min(pass.count, (context.step_limit - least) / pass.stride + 1);
    return pass;
  }
  if (state.epochs > 0) return std::nullopt;
  refuse("--steps {} leaves no room to train; this job needs at least {}", context.step_limit,
         least);
}

void end_epoch(FmState& state, const FmSums& total, const FmOptions& options,
               const Context& context) {
  ++state.epochs;
  state.is_cut_short = state.pass.count < state.pass.batches;
  const double objective = (state.gradient_sums.loss + state.gradient_sums.penalty) / state.weight;
  if (state.is_cut_short) return;
  context.metric("epoch", state.epochs);
  context.metric("objective", objective);
  if (options.tolerance == 0) context.metric("progress", 1.0 * state.epochs / options.epochs);
  // The objective of a nearly perfect fit keeps falling by a fixed share.
  constexpr double kNegligible = 0.05;
  const double of_constant = state.spec.task == Task::kBinary ? total.labels.entropy() : 0.5;
  const bool is_flat = std::abs(objective - state.objective) <
                       options.tolerance * std::max(objective, kNegligible * of_constant);
  state.flat_epochs = is_flat ? state.flat_epochs + 1 : 0;
  state.objective = objective;
  penalise_noise(state, std::sqrt(state.gradient_sums.squared_slopes / state.weight), options,
                 context);
  state.gradient_sums = {};
}

Next end_round(FmState& state, const FmSums& total, const FmOptions& options,
               const Context& context) {
  Metrics metrics = total.validation.metrics(state.spec.task);
  metrics.rmse *= state.units.spread;
  metrics.record(context, "validation_");
  const uint32_t patience = options.training.patience;
  state.features = total.features;
  state.table_is_best = state.stopping.observe(metrics.loss(), patience);
  if (state.table_is_best) {
    state.validation = metrics;
    state.bias = total.bias;
  }
  if (state.stopping.has_run_out(patience)) return Next::kEarly;
  if (state.flat_epochs >= 2) return Next::kConverged;
  const std::optional<FmPass> pass = next_epoch(state, options, context);
  if (state.epochs >= options.epochs || state.is_cut_short || !pass) return Next::kLimit;
  state.pass = *pass;
  state.saves_best = state.table_is_best && patience > 0;
  return Next::kContinue;
}

}  // namespace

FmState initial_state(const FmOptions& options, const Context& context) {
  const Schema& schema = context.schema;
  options.training.check(schema, "fm");
  const Task task = options.target(schema).task;
  FeatureKeys::of(schema, options.ids, options.training.model);
  return {.spec = {.task = task, .factors = options.factor_count()},
          .units = label_scale(schema, task),
          .partitions = context.partitions,
          .rows = options.training.training_rows(schema, context.seed)};
}

Next advance(FmState& state, const FmSums& total, const FmOptions& options, Context& context) {
  FmPass& pass = state.pass;
  state.finishes_counts = state.saves_best = false;
  state.gradient_sums.reduce(total.gradient_sums);
  if (!std::isfinite(state.gradient_sums.loss + state.gradient_sums.penalty)) {
    refuse("training has diverged; set --learning-rate below {:.3g}", state.optimizer.rate);
  }
  if (pass.kind == Kind::kLoadModel) state.features += total.features;
  if (!pass.ends()) {
    ++pass.tick;
    return pass.kind < Kind::kTrain ? Next::kSetUp : Next::kContinue;
  }

  const Model& earlier = options.training.model;
  switch (pass.kind) {
    case Kind::kCountRows:
      calibrate(state, total, options, context);
      pass = earlier ? whole(Kind::kLoadModel, earlier.parts().size() / context.partitions + 1)
                     : whole(Kind::kCountFeatures, state.counting_batches);
      return Next::kSetUp;
    case Kind::kLoadModel:
      ModelHeader::read(earlier.result()).check_lines(state.features);
      pass = whole(Kind::kCountFeatures, state.counting_batches);
      return Next::kSetUp;
    case Kind::kCountFeatures:
      state.finishes_counts = true;
      pass = next_epoch(state, options, context).value();
      if (options.epochs == 0) pass = whole(Kind::kValidate, state.validation_batches);
      return Next::kSetUp;
    case Kind::kTrain:
      end_epoch(state, total, options, context);
      pass = whole(Kind::kValidate, state.validation_batches);
      return Next::kContinue;
    case Kind::kValidate:
      break;
  }
  return end_round(state, total, options, context);
}

}  // namespace bsp::apps
