// The master's side of training, round after round. A round is one step that assesses the model so
// far, and then its trees, with a step for each level.
#pragma once

#include <optional>
#include <vector>

#include "apps/common/labels.h"
#include "apps/gbdt/options.h"
#include "apps/gbdt/partition_cache.h"

namespace bsp::apps::gbdt {

struct Booster {
  uint64_t rows = 0;
  double weight = 0;
  Binning binning;
  Ensemble ensemble;
  Link link;
  std::vector<double> priors;  // In a forest whose trees are of one class: that one's share.
  uint64_t last_round = 0;     // Set in every step, since --from may come with more --trees.

  std::vector<GradientTotals> gradient_totals;  // For this round's trees.
  std::optional<TreeGrower> grower;             // None between rounds.
  TreeUpdates updates;                          // For the coming step.

  EarlyStopping stopping;
  uint64_t best_rounds = 0;  // Where the validation loss was least, even without --early-stopping.
  double least_loss = 0;
  uint64_t kept_rounds = 0;  // Those of the model to give, should the job end now.
  Metrics kept_training;
  Metrics kept_validation;  // Without AUC, until a last step finds that too.

  // Starts from the labels' mean, unless `ensemble` is already a model.
  void start(const Options& options, const GbdtSpec& spec, const LabelSums& sums);
  // Starts a round, or says why training is over.
  std::optional<Next> take_round_sums(const Options& options, const RoundSums& round_sums,
                                      const Context& context);
  HistogramRequest request() const;
  void take_histograms(const Options& options, Histograms& sums, const Context& context);
  // With the RMSE in the labels' own unit.
  Metrics metrics(const MetricSums& sums, const Options& options, const Schema& schema) const;
  uint64_t assessed_rounds(const Options& options) const;
  RowTotals totals() const { return {rows, weight}; }
};

}  // namespace bsp::apps::gbdt
