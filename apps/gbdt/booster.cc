#include "apps/gbdt/booster.h"

#include <cmath>

namespace bsp::apps::gbdt {
namespace {

std::vector<double> bases_for(const Problem& problem, const LabelSums& sums) {
  std::vector<double> bases = sums.plain_scores(problem.target.task);
  bases[0] += problem.label_shift;
  return bases;
}

void start_tree(Booster& booster, const Options& options, uint64_t seed) {
  const size_t number = booster.ensemble.trees.size();
  const size_t output = number % booster.ensemble.outputs();
  Random random(seed, /*step=*/0, ~number);
  const Magnitudes& all = booster.magnitudes[output];
  Quantiser quantiser = Quantiser::fitted(all, booster.rows);
  quantiser.sampled_share = static_cast<float>(options.sampled_rows());
  quantiser.salt = static_cast<uint32_t>(random.bits());
  TreeRules rules = options.rules(booster.link.task, booster.binning.features.size());
  rules.seed = random.bits();
  // Rounded, so that it seldom depends on the order of the sums.
  if (all.hessians > 0)
    rules.noise = std::exp2(std::round(8 * std::log2(all.squares / all.hessians)) / 8);
  if (!booster.priors.empty()) rules.prior = booster.priors[output];
  booster.grower = Grower(booster.binning, rules, quantiser);
  booster.news.next = quantiser;
  booster.news.next_output = output;
}

bool last_round_is_bare(const Ensemble& ensemble) {
  return std::ranges::all_of(std::span(ensemble.trees).last(ensemble.outputs()),
                             [](const Tree& tree) { return tree.size() == 1; });
}

}  // namespace

void Booster::start(const Options& options, const Problem& problem, const LabelSums& sums) {
  weight = sums.weight;
  sums.check_weight();
  if (ensemble.bases.empty()) ensemble = {bases_for(problem, sums), {}, options.forest};
  last_round = ensemble.rounds() + options.trees;
  link = {problem.target.task, {}, static_cast<float>(ensemble.scale()), options.forest};
  for (const double base : ensemble.bases) {
    link.offsets.push_back(narrow(base - problem.label_shift));
  }
  if (!options.forest || link.task == Task::kRegression) return;
  priors = ensemble.bases;
  activate(Outcomes<double>{link.task, priors.size(), 1}, priors.data());
}

std::optional<Next> Booster::take_assessment(const Options& options, const Assessment& assessment,
                                             const Context& context) {
  news = {};
  const Metrics training = Measures{rows, weight, assessment.loss}.metrics(link.task);
  const Metrics validation = assessment.validation.metrics(link.task);
  const uint32_t patience = options.training.patience;
  if (!std::isfinite(training.loss())) {
    throw InputError("the loss has overflowed: rescale the labels or the weights");
  }
  if (patience > 0 && std::isnan(validation.loss())) {
    throw InputError("--early-stopping needs a validation row with a weight above 0");
  }
  if (ensemble.rounds() > 0) {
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
  if (!magnitudes.empty() && !options.samples() && last_round_is_bare(ensemble)) {
    return Next::kConverged;
  }
  magnitudes.clear();
  for (size_t k = 0; k < ensemble.outputs(); ++k) {
    magnitudes.push_back({assessment.gradients[k], assessment.squares[k], assessment.hessians[k]});
  }
  start_tree(*this, options, context.seed);
  return std::nullopt;
}

void Booster::take_histograms(const Options& options, NodeSums& sums, uint64_t seed) {
  const size_t known = grower->routes().size();
  grower->take(binning, sums);
  const auto fresh = std::span(grower->routes()).subspan(known);
  news = {.routes = {fresh.begin(), fresh.end()}};
  if (!grower->is_grown()) return;

  news.finished = grower->tree();
  news.finished_output = ensemble.trees.size() % ensemble.outputs();
  ensemble.trees.push_back(news.finished);
  grower.reset();
  link.scale = static_cast<float>(ensemble.scale());
  if (news.finished_output + 1 < ensemble.outputs()) start_tree(*this, options, seed);
}

}  // namespace bsp::apps::gbdt
