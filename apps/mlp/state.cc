#include "apps/mlp/state.h"

#include <cmath>
#include <numeric>

#include "apps/common/heavy_rows.h"
#include "apps/common/scale.h"

namespace bsp::apps {
namespace {

using Phase = MlpState::Phase;

// The model is a mean of the parameters over about the last tenth of the updates, which evens out
// the noise of the batches wherever training stops.
constexpr double kAveragedShare = 0.1;

void plan(MlpState& state, const MlpSums& total, const MlpOptions& options,
          const Context& context) {
  MlpSpec& design = state.design;
  if (options.training.model) {
    state.phase = Phase::kScale;
  } else {
    design.inputs.add_sparse(total.counts, total.weight, options.sparse_inputs);
    design.inputs.prepare(ColumnStorage::of_columns(context.schema));
    design.network = options.network(design.inputs.size(), design.outputs());
    state.average = design.network.initial_parameters(context.random(0));
    // A rare class starts as rare. A regression's labels are centered already.
    if (design.task != Task::kRegression) {
      const size_t biases = design.network.biases_at(design.network.layers() - 1);
      std::ranges::copy(total.labels.plain_scores(design.task), &state.average[biases]);
    }
    const bool has_sparse = design.inputs.size() > design.inputs.columns;
    state.phase = has_sparse ? Phase::kCenter : Phase::kScale;
  }
  state.unused_features = design.inputs.count_unused(total.counts);
  const std::vector<double>& counts = total.counts.counts;
  const double entries_in_row = std::accumulate(counts.begin(), counts.end(), 0.0) / total.weight;
  const uint64_t rows = std::max<int64_t>(1, std::llround(total.weight));
  state.course = {.batches = options.batches(design, rows, entries_in_row, context.partitions),
                  .weight = total.weight,
                  .dropout = options.dropout,
                  .huber = options.huber(),
                  .count = options.local_steps};
  state.course.advance(0, options.epochs);
  state.optimizer = options.make_optimizer(design, total.weight * weight_unit(context.schema));
  state.optimizer.start(state.average);
}

void scale(MlpState& state, const MlpSums& total, const MlpOptions& options,
           const Context& context) {
  MlpSpec& design = state.design;
  total.spreads.rescale(design.inputs, total.weight);
  total.sample.tame(design.inputs);
  design.inputs.prepare(ColumnStorage::of_columns(context.schema));
  state.phase = Phase::kGradient;
  if (design.task != Task::kRegression) return;
  const auto usual = usual_among_outliers(total.sample.labels, design.labels.scale);
  state.has_wild_labels = usual.has_value();
  if (usual && options.huber()) design.labels = {usual->center, usual->spread};
}

// A warm start scales anew what has changed its units, and leaves the rest as the model has it.
void rescale(MlpState& state, const MlpSums& total, const MlpOptions& options,
             const Context& context) {
  MlpSpec& design = state.design;
  const Schema own = options.features(context.schema);
  const Inputs of_columns = Inputs::of_columns(own);
  Inputs fresh = design.inputs;
  fresh.compressed.clear();
  std::ranges::copy(of_columns.centers, fresh.centers.begin());
  std::ranges::copy(of_columns.scales, fresh.scales.begin());
  total.spreads.rescale(fresh, total.weight);
  total.sample.tame(fresh);
  design.inputs.adopt_new_units(fresh, own.sparse ? fresh.size() : fresh.columns);
  design.inputs.prepare(ColumnStorage::of_columns(own));
  // If training does not better the model, early stopping keeps it as it was.
  state.phase = options.training.patience > 0 ? Phase::kValidate : Phase::kGradient;
  if (design.task != Task::kRegression) return;

  const Column& label = context.schema.columns[context.schema.find(Column::Role::kLabel).value()];
  const Scale all{label.mean, is_constant(label.min, label.max) ? 0 : label.stddev};
  const Scale usual = usual_among_outliers(total.sample.labels, all.spread).value_or(all);
  const Scale before{design.labels.center, design.labels.scale};
  if (!has_new_units(before, all) || !has_new_units(before, usual)) return;
  design.labels = options.huber() ? LabelScale{usual.center, usual.spread}
                                  : LabelScale::of(context.schema, design.task);
}

void check_finite(double loss) {
  if (!std::isfinite(loss)) throw InputError("training diverged; lower --learning-rate");
}

void end_course(MlpState& state, const MlpOptions& options, const Context& context) {
  BatchRange& course = state.course;
  const uint64_t per_epoch = course.batches.per_epoch();
  const uint64_t epoch = state.epochs();
  const double share = course.count / (course.count + kAveragedShare * course.first);
  const bool is_noisy = per_epoch > 1 || options.dropout > 0;
  blend(state.optimizer.parameters, is_noisy ? share : 1, state.average.data());
  course.advance(course.count, options.epochs);
  state.gradient.clear();
  state.phase = Phase::kGradient;
  if (state.epochs() == epoch) return;

  const double loss = state.loss_sum / state.loss_count;
  state.optimizer.l2 = options.penalty_strength(state.design.task,
                                                course.weight * weight_unit(context.schema), loss);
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
  state.loss_count += total.weight / state.course.weight;
  if (options.local_steps > 1) {
    state.gradient.assign(total.gradient.begin(), total.gradient.end());
    state.phase = Phase::kLocal;
    return;
  }
  // With a small --batch, it may happen that no partition gives a row.
  if (!total.gradient.empty()) state.optimizer.step(total.gradient.data());
  end_course(state, options, context);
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
      total.spreads.rescale(state.design.inputs, total.weight);
      state.phase = Phase::kScale;
      break;
    case Phase::kScale:
      (options.training.model ? rescale : scale)(state, total, options, context);
      break;
    case Phase::kGradient:
      learn(state, total, options, context);
      break;
    case Phase::kLocal:
      total.local.apply_to(state.optimizer, state.course, total.weight);
      end_course(state, options, context);
      break;
    case Phase::kValidate:
      validate(state, total.validation.metrics(state.design.task), options, context);
      break;
    case Phase::kReport:
      state.training = total.training.metrics(state.design.task);
      state.training.rows = state.rows;  // Heavy rows were repeated.
      state.validation = total.validation.metrics(state.design.task);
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
  // --min-ratio spares a step of set-up, and metrics need every row.
  const bool measures = state.phase >= Phase::kValidate;
  return state.optimizer.updates == 0 || measures ? Next::kSetUp : Next::kContinue;
}

}  // namespace bsp::apps
