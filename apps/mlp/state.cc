#include "apps/mlp/state.h"

#include <cmath>
#include <numeric>

#include "apps/common/column_stats.h"
#include "apps/common/training.h"

namespace bsp::apps {
namespace {

using Phase = MlpState::Phase;

// The model is a mean of the parameters over about the last tenth of the updates, which evens out
// the noise of the batches wherever training stops.
constexpr double kAveragedShare = 0.1;

void plan(MlpState& state, const MlpSums& total, const MlpOptions& options,
          const Context& context) {
  MlpSpec& spec = state.spec;
  if (options.training.model) {
    state.phase = Phase::kScale;
  } else {
    spec.inputs.add_sparse(total.counts, total.weight, options.sparse_inputs);
    spec.inputs.prepare(ColumnStorage::of_columns(context.schema));
    spec.network = options.network(spec.inputs.size(), spec.outputs());
    state.average = spec.network.initial_parameters(context.random(0));
    // A rare class starts as rare. A regression's labels are centered already.
    if (spec.task != Task::kRegression) {
      const size_t biases = spec.network.biases_at(spec.network.layers() - 1);
      std::ranges::copy(total.labels.plain_scores(spec.task), &state.average[biases]);
    }
    const bool has_sparse = spec.inputs.size() > spec.inputs.columns;
    state.phase = has_sparse ? Phase::kCenter : Phase::kScale;
  }
  state.unused_features = spec.inputs.count_unused(total.counts);
  const auto& counts = total.counts.values;
  const double entries_in_row = std::accumulate(counts.begin(), counts.end(), 0.0) / total.weight;
  const uint64_t rows = std::max<int64_t>(1, std::llround(total.weight));
  state.range = {.batches = options.batches(spec, rows, entries_in_row, context.partitions),
                 .weight = total.weight,
                 .dropout = options.dropout,
                 .huber = options.huber(),
                 .count = options.local_steps};
  state.range.advance(0, options.epochs);
  state.optimizer = options.make_optimizer(spec, total.weight * weight_unit(context.schema));
  state.optimizer.start(state.average);
}

void scale(MlpState& state, const MlpSums& total, const MlpOptions& options,
           const Context& context) {
  MlpSpec& spec = state.spec;
  total.input_sums.rescale(spec.inputs, total.weight);
  total.sample.compress_outliers(spec.inputs);
  spec.inputs.prepare(ColumnStorage::of_columns(context.schema));
  state.phase = Phase::kGradient;
  if (spec.task != Task::kRegression) return;
  const auto usual = scale_without_outliers(total.sample.labels, spec.labels.spread);
  state.has_label_outliers = usual.has_value();
  if (usual && options.huber()) spec.labels = *usual;
}

// A warm start scales anew what has changed its units, and leaves the rest as the model has it.
void rescale(MlpState& state, const MlpSums& total, const MlpOptions& options,
             const Context& context) {
  MlpSpec& spec = state.spec;
  const Schema own = options.training.features(context.schema);
  const Inputs of_columns = Inputs::of_columns(own);
  Inputs fresh = spec.inputs;
  fresh.compressed.clear();
  std::ranges::copy(of_columns.centers, fresh.centers.begin());
  std::ranges::copy(of_columns.scales, fresh.scales.begin());
  total.input_sums.rescale(fresh, total.weight);
  total.sample.compress_outliers(fresh);
  spec.inputs.adopt_new_units(fresh, own.sparse ? fresh.size() : fresh.columns);
  spec.inputs.prepare(ColumnStorage::of_columns(own));
  // If training does not improve the model, early stopping keeps it as it was.
  state.phase = options.training.patience > 0 ? Phase::kValidate : Phase::kGradient;
  if (spec.task != Task::kRegression) return;

  const Column& label = label_column(context.schema);
  const Scale all{label.mean, is_constant(label) ? 0 : label.stddev};
  const Scale usual = scale_without_outliers(total.sample.labels, all.spread).value_or(all);
  if (!has_new_units(spec.labels, all) || !has_new_units(spec.labels, usual)) return;
  spec.labels = options.huber() ? usual : label_scale(context.schema, spec.task);
}

void check_finite(double loss) {
  if (!std::isfinite(loss)) refuse("training diverged; lower --learning-rate");
}

void end_range(MlpState& state, const MlpOptions& options, const Context& context) {
  BatchRange& range = state.range;
  const uint64_t per_epoch = range.batches.per_epoch();
  const uint64_t epoch = state.epochs();
  const double share = range.count / (range.count + kAveragedShare * range.first);
  const bool is_noisy = per_epoch > 1 || options.dropout > 0;
  blend(state.optimizer.parameters, is_noisy ? share : 1, state.average.data());
  range.advance(range.count, options.epochs);
  state.gradient.clear();
  state.phase = Phase::kGradient;
  if (state.epochs() == epoch) return;

  const double loss = state.loss_sum / state.loss_count;
  state.optimizer.l2 =
      options.penalty_strength(state.spec.task, range.weight * weight_unit(context.schema), loss);
  const double objective = loss + state.optimizer.penalty();
  state.loss_sum = state.loss_count = 0;
  context.metric("epoch", state.epochs());
  context.metric("objective", objective);
  if (options.tolerance == 0) context.metric("progress", 1.0 * state.epochs() / options.epochs);
  const auto verdict = state.plateau.observe(state.epochs(), objective, options.tolerance,
                                             options.plateau_epochs(per_epoch));
  if (verdict == PlateauSchedule::Verdict::kCutRate) state.optimizer.rate *= PlateauSchedule::kCut;
  if (verdict == PlateauSchedule::Verdict::kConverged) state.ending = Next::kConverged;
  if (options.training.validates(context.schema)) state.phase = Phase::kValidate;
}

void learn(MlpState& state, const MlpSums& total, const MlpOptions& options,
           const Context& context) {
  check_finite(total.loss);
  state.loss_sum += total.loss;
  state.loss_count += total.weight / state.range.weight;
  if (options.local_steps > 1) {
    state.gradient.assign(total.gradient.begin(), total.gradient.end());
    state.phase = Phase::kLocal;
    return;
  }
  // With a small --batch, it may happen that no partition gives a row.
  if (!total.gradient.empty()) state.optimizer.step(total.gradient.data());
  end_range(state, options, context);
}

void validate(MlpState& state, const Metrics& metrics, const MlpOptions& options,
              const Context& context) {
  const uint32_t patience = options.training.patience;
  metrics.record(context, "validation_");
  if (state.stopping.observe(metrics.loss(), patience) && patience > 0) {
    state.best = state.average;
    state.best_epoch = state.epochs();
  }
  if (state.stopping.has_run_out(patience)) state.ending = Next::kEarly;
  state.phase = Phase::kGradient;
}

}  // namespace

Next advance(MlpState& state, const MlpSums& total, const MlpOptions& options,
             const Context& context) {
  switch (state.phase) {
    case Phase::kCount:
      plan(state, total, options, context);
      break;
    case Phase::kCenter:
      total.input_sums.rescale(state.spec.inputs, total.weight);
      state.phase = Phase::kScale;
      break;
    case Phase::kScale:
      (options.training.model ? rescale : scale)(state, total, options, context);
      break;
    case Phase::kGradient:
      learn(state, total, options, context);
      break;
    case Phase::kLocal:
      total.local.apply_to(state.optimizer, state.range, total.weight);
      end_range(state, options, context);
      break;
    case Phase::kValidate:
      validate(state, total.validation.metrics(state.spec.task), options, context);
      break;
    case Phase::kReport:
      state.training = total.training.metrics(state.spec.task);
      state.training.rows = state.rows;  // Heavy rows were repeated.
      state.validation = total.validation.metrics(state.spec.task);
      check_finite(state.training.loss());
      return state.ending;
  }
  if (state.phase < Phase::kGradient) return Next::kSetUp;
  // The last step that --steps allows goes to the metrics.
  const bool is_cut_short = context.step + 1 == context.step_limit;
  if (state.ending == Next::kContinue && (is_cut_short || state.epochs() >= options.epochs)) {
    state.ending = Next::kLimit;
  }
  if (is_cut_short || (state.ending != Next::kContinue && state.phase == Phase::kGradient)) {
    state.phase = Phase::kReport;
  }
  // Metrics need every row, so their steps count as set-up, to which --min-ratio does not apply.
  const bool measures = state.phase >= Phase::kValidate;
  return state.optimizer.updates == 0 || measures ? Next::kSetUp : Next::kContinue;
}

}  // namespace bsp::apps
