// A partition's side of training: its bins, its rows' margins, and where they are in the new tree.
#pragma once

#include <optional>
#include <vector>

#include "apps/common/metrics.h"
#include "apps/gbdt/spec.h"
#include "apps/gbdt/tree_evaluator.h"
#include "apps/gbdt/tree_grower.h"
#include "bsp/reduce.h"

namespace bsp::apps::gbdt {

struct Data {
  GbdtRows training;
  GbdtRows validation;
};

// What has happened on the master since the last step, in order.
struct TreeUpdates {
  std::vector<SplitRule> splits;
  Tree finished;  // Empty unless those splits have completed it.
  uint32_t finished_output = 0;
  std::optional<Quantiser> next;  // Of a tree that starts.
  uint32_t next_output = 0;
};

// Of the model after a whole round.
struct RoundSums {
  Sum<double> loss;
  SumArray<double> gradients, squares, hessians;  // The GradientTotals of each tree's rows.
  MetricSums validation;
};

// All the metrics of a finished model.
void validate(const GbdtRows& examples, std::span<const Tree> trees, const Link& link,
              MetricSums& out);

class PartitionCache {
 public:
  // Builds the cache as it would be after all the TreeUpdates so far, including the coming step's.
  // `grower` is null between rounds.
  void rebuild(const Data& data, const Binning& binning, std::span<const Tree> trees,
               const Link& link, const TreeGrower* grower);
  // Once built, it no longer needs the Data.
  bool is_built() const { return !sums_.empty(); }
  const GbdtRows& validation() const { return validation_; }
  void follow(const TreeUpdates& updates, const Link& link);

  // Also finds the gradients for the next round.
  void assess(const Link& link, RoundSums& out);
  void add_nodes(const HistogramRequest& request, uint32_t partitions, Histograms& out) const;

  // So that it counts against --memory, and can wait on disk.
  auto fields() {
    return std::tie(training_, validation_, is_ahead_, bins_, validation_sums_, sums_, gradients_,
                    hessians_, quantised_, order_, bounds_);
  }

 private:
  std::span<const uint32_t> rows_of(size_t node) const;
  void add_trees(const KeyMatrix& rows, std::span<const Tree> trees, const Link& link);
  double find_loss(const Link& link);
  double find_gradients(const Link& link);
  Derivatives derivatives(size_t output) const;
  void start_tree(const Quantiser& quantiser, size_t output);
  void apply(std::span<const SplitRule> splits);
  void add_grown(const Tree& tree, size_t output, const Link& link);

  GbdtRows training_;  // Without the cells, which `bins_` stands for.
  GbdtRows validation_;
  bool is_ahead_ = false;  // It was rebuilt for this step, so it has the step's updates.
  BinnedRows bins_;
  std::vector<float> validation_sums_;  // As add_leaves() has them.
  // These have a number for each tree of a round and each row. Of class leaves, a row sums only the
  // probability of its own class.
  std::vector<float> sums_;
  std::vector<float> gradients_;
  std::vector<float> hessians_;

  std::vector<GradientPair> quantised_;
  std::vector<uint32_t> order_;   // The rows, node by node.
  std::vector<uint32_t> bounds_;  // Where each node's part of that begins, and ends.
};

}  // namespace bsp::apps::gbdt
