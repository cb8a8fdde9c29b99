#include "apps/gbdt/booster.h"

#include <cmath>

namespace bsp::apps::gbdt {
namespace {

std::vector<double> probabilities(std::vector<double> margins, Task task) {
  activate(LabelView<double>{task, margins.size(), 1}, margins.data());
  return margins;
}

Ensemble without_trees(const GbdtSpec& spec, const LabelSums& sums, bool forest) {
  const Task task = spec.target.task;
  std::vector<double> bases = sums.plain_scores(task);
  bases[0] = spec.label_shift + spec.label_unit * bases[0];
  if (!forest) return {bases, {}, EnsembleKind::kBoosted};
  if (task == Task::kRegression) return {bases, {}, EnsembleKind::kMeanMargin};
  return {probabilities(bases, task),
          {},
          task == Task::kBinary ? EnsembleKind::kMeanProbability : EnsembleKind::kClassLeaves};
}

ClassInput class_input(const Booster& booster) {
  return {static_cast<uint32_t>(booster.ensemble.outputs()), booster.totals().mean_weight()};
}

void start_tree(Booster& booster, const Options& options, const Context& context) {
  const size_t number = booster.ensemble.trees.size();
  const size_t output = number % booster.ensemble.round_size();
  Random random(context.seed, /*step=*/0, ~number);
  const GradientTotals& all = booster.gradient_totals[output];
  Quantiser quantiser = Quantiser::fitted(all, booster.rows, booster.weight);
  quantiser.sampled_share = static_cast<float>(options.sampled_rows());
  quantiser.salt = static_cast<uint32_t>(random.bits());
  TreeParameters parameters =
      options.tree_parameters(booster.link.task, booster.binning.features.size());
  parameters.seed = random.bits();
  if (!gives_margins(booster.link.kind)) parameters.task = Task::kRegression;
  const double unit = label_unit(context.schema, booster.link.task, options.training.model);
  parameters.min_gain = parameters.min_gain / unit / unit;
  // Rounded, so that it seldom depends on the order of the sums.
  if (all.hessians > 0)
    parameters.noise = std::exp2(std::round(8 * std::log2(all.squares / all.hessians)) / 8);
  if (!booster.priors.empty()) parameters.prior = booster.priors[output];
  booster.grower = TreeGrower(booster.binning, parameters, quantiser);
  booster.updates.next = quantiser;
  booster.updates.next_output = output;
}

bool last_round_has_no_split(const Ensemble& ensemble) {
  return std::ranges::all_of(std::span(ensemble.trees).last(ensemble.round_size()),
                             [](const Tree& tree) { return tree.size() == 1; });
}

}  // namespace

void Booster::start(const Options& options, const GbdtSpec& spec, const LabelSums& sums) {
  weight = sums.weight;
  if (ensemble.bases.empty()) ensemble = without_trees(spec, sums, options.forest);
  link = {spec.target.task, {}, static_cast<float>(ensemble.scale()), ensemble.kind};
  for (const double base : ensemble.bases) {
    link.offsets.push_back(narrow((base - spec.label_shift) / spec.label_unit));
  }
  if (ensemble.kind == EnsembleKind::kMeanProbability) priors = ensemble.bases;
}

// A warm start assesses its first model too, whereas a model without trees is not assessed.
uint64_t Booster::assessed_rounds(const Options& options) const {
  return std::max<uint64_t>(options.earlier_rounds(), 1) - 1 + stopping.rounds();
}

Metrics Booster::metrics(const MetricSums& sums, const Options& options,
                         const Schema& schema) const {
  Metrics found = sums.metrics(link.task);
  found.rmse *= label_unit(schema, link.task, options.training.model);
  return found;
}

std::optional<Next> Booster::take_round_sums(const Options& options, const RoundSums& round_sums,
                                             const Context& context) {
  updates = {};
  const Metrics training = metrics({rows, weight, round_sums.loss}, options, context.schema);
  const Metrics validation = metrics(round_sums.validation, options, context.schema);
  const uint32_t patience = options.training.patience;
  if (!std::isfinite(training.loss())) {
    refuse("the loss has overflowed: rescale the labels or the weights");
  }
  // A job that goes on with more --trees may have ended with this very assessment.
  if (ensemble.rounds() > assessed_rounds(options)) {
    if (best_rounds == 0 || validation.loss() < least_loss) {
      best_rounds = ensemble.rounds();
      least_loss = validation.loss();
    }
    const bool is_number = link.task == Task::kRegression;
    Metrics loss{.rows = rows};
    (is_number ? loss.rmse : loss.logloss) = training.loss();
    context.metric("trees", static_cast<double>(ensemble.rounds()));
    context.metric("progress",
                   1 - static_cast<double>(last_round - ensemble.rounds()) / options.trees);
    loss.record(context, "");
    validation.record(context, "validation_");
    if (stopping.observe(validation.loss(), patience)) {
      kept_rounds = ensemble.rounds();
      kept_training = loss;
      kept_validation = validation;
    }
  }
  if (stopping.has_run_out(patience)) return Next::kEarly;
  if (ensemble.rounds() == last_round) return Next::kLimit;
  if (!gradient_totals.empty() && !options.samples() && last_round_has_no_split(ensemble)) {
    return Next::kConverged;
  }
  gradient_totals.clear();
  for (size_t k = 0; k < ensemble.round_size(); ++k) {
    gradient_totals.push_back(
        {round_sums.gradients[k], round_sums.squares[k], round_sums.hessians[k]});
  }
  start_tree(*this, options, context);
  return std::nullopt;
}

HistogramRequest Booster::request() const {
  if (ensemble.kind != EnsembleKind::kClassLeaves) return {.nodes = grower->request()};
  return {.classes = grower->request(binning, class_input(*this))};
}

void Booster::take_histograms(const Options& options, Histograms& sums, const Context& context) {
  const size_t known = grower->splits().size();
  ensemble.kind == EnsembleKind::kClassLeaves
      ? grower->take(binning, class_input(*this), sums.classes)
      : grower->take(binning, sums.nodes);
  const auto fresh = std::span(grower->splits()).subspan(known);
  updates = {.splits = {fresh.begin(), fresh.end()}};
  if (!grower->is_grown()) return;

  updates.finished = grower->tree();
  updates.finished_output = ensemble.trees.size() % ensemble.round_size();
  ensemble.trees.push_back(updates.finished);
  grower.reset();
  link.scale = static_cast<float>(ensemble.scale());
  if (updates.finished_output + 1 < ensemble.round_size()) start_tree(*this, options, context);
}

}  // namespace bsp::apps::gbdt
