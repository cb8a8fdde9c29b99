#include "apps/gbdt/partition_cache.h"

#include <numeric>
#include <utility>

#include "apps/common/kernel.h"
#include "apps/gbdt/ensemble.h"

namespace bsp::apps::gbdt {
namespace {

LabelView<float> label_view(const GbdtRows& examples, const Link& link, size_t rows) {
  return {link.task, link.outputs(), rows, examples.labels.data(), examples.weights.data()};
}

// The trees begin with a round, or `sums` are those of the output of the only one.
void add_all_outputs(const KeyMatrix& rows, std::span<const Tree> trees, const Link& link,
                     float* sums) {
  if (rows.count == 0) return;
  const TreeEvaluator evaluator(trees, link.outputs(), rows.is_sparse());
  add_leaves(link.kind, link.outputs(), evaluator, trees, rows, sums);
}

size_t count_sums(const GbdtRows& examples, const Link& link) {
  return sums_per_row(link.kind, link.outputs()) * examples.rows.padded();
}

float own_probability(const Node& leaf, float label, const Link& link) {
  const auto own = static_cast<uint32_t>(label);
  return ClassLeaf(leaf).probability(own, link.offsets[own]);
}

void add_metrics(const GbdtRows& examples, const Link& link, const float* sums,
                 MetricSums::Extent extent, MetricSums& out) {
  const size_t rows = examples.rows.count;  // Metrics would count the padding as rows.
  if (rows == 0) return;
  thread_local Scratch<float> scratch;
  float* const values = scratch.take(link.outputs() * rows);
  combine_leaves<float>(link.kind, link.offsets, link.scale, sums, examples.rows.padded(), rows,
                        values);
  const LabelView<float> view = label_view(examples, link, rows);
  gives_margins(link.kind) ? out.add_scores(view, values, extent)
                           : out.add_predictions(view, values, extent);
}

}  // namespace

void validate(const GbdtRows& examples, std::span<const Tree> trees, const Link& link,
              MetricSums& out) {
  std::vector<float> sums(count_sums(examples, link));
  add_all_outputs(examples.rows, trees, link, sums.data());
  add_metrics(examples, link, sums.data(), MetricSums::Extent::kAll, out);
}

void PartitionCache::rebuild(const Data& data, const Binning& binning, std::span<const Tree> trees,
                             const Link& link, const TreeGrower* grower) {
  const KeyMatrix& rows = data.training.rows;
  const size_t output = trees.size() % link.round_size();
  is_ahead_ = true;
  training_ = {
      {.count = rows.count}, data.training.first_row, data.training.labels, data.training.weights};
  validation_ = data.validation;
  bins_ = BinnedRows(rows, binning);
  sums_.assign(link.round_size() * rows.padded(), 0);
  validation_sums_.assign(count_sums(data.validation, link), 0);
  add_all_outputs(data.validation.rows, trees, link, validation_sums_.data());
  add_trees(rows, trees.first(trees.size() - output), link);
  if (grower == nullptr) return;
  find_gradients(link);
  add_trees(rows, trees.last(output), link);
  start_tree(grower->quantiser(), output);
  apply(grower->splits());
}

void PartitionCache::add_trees(const KeyMatrix& rows, std::span<const Tree> trees,
                               const Link& link) {
  if (link.kind != EnsembleKind::kClassLeaves)
    return add_all_outputs(rows, trees, link, sums_.data());
  const auto add = [&](size_t tree, size_t row, std::span<const uint32_t> leaves) {
    for (const uint32_t leaf : leaves) {
      sums_[row] += own_probability(trees[tree][leaf], training_.labels[row], link);
      ++row;
    }
  };
  if (rows.count > 0) TreeEvaluator(trees, 1, rows.is_sparse()).visit_leaves(rows, add);
}

void PartitionCache::follow(const TreeUpdates& updates, const Link& link) {
  if (std::exchange(is_ahead_, false)) return;
  apply(updates.splits);
  if (!updates.finished.empty()) add_grown(updates.finished, updates.finished_output, link);
  if (updates.next) start_tree(*updates.next, updates.next_output);
}

// If the model gives margins, this leaves its predictions in `gradients_`.
double PartitionCache::find_loss(const Link& link) {
  const size_t rows = training_.rows.padded();
  float* const values = gradients_.data();
  if (link.kind == EnsembleKind::kClassLeaves) {
    for (size_t r = 0; r < rows; ++r) values[r] = link.scale * sums_[r];
    return log_loss(values, training_.weights.data(), rows);
  }
  combine_leaves<float>(link.kind, link.offsets, link.scale, sums_.data(), rows, rows, values);
  if (gives_margins(link.kind)) return activate(label_view(training_, link, rows), values);
  for (size_t r = 0; r < rows; ++r) values[r] = std::abs(1 - training_.labels[r] - values[r]);
  return log_loss(values, training_.weights.data(), rows);
}

// Returns the loss.
double PartitionCache::find_gradients(const Link& link) {
  const size_t rows = training_.rows.padded();
  gradients_.resize(sums_.size());
  hessians_.resize(sums_.size());
  const double loss = find_loss(link);
  const LabelView<float> unweighted{link.task, link.outputs(), rows, training_.labels.data()};
  float* const predictions = gradients_.data();
  if (link.kind == EnsembleKind::kBoosted) {
    differentiate(unweighted, predictions, gradients_.data(), hessians_.data());
    if (link.task == Task::kMulticlass) {
      for (float& hessian : hessians_) hessian *= 2;  // A bound, since all classes move at once.
    }
    return loss;
  }
  // A forest's trees are fitted to the labels, and not to what is left of them. With Hessians of 1,
  // the best split is the one that lowers the variance most.
  std::ranges::fill(hessians_, 1.0f);
  if (link.kind == EnsembleKind::kClassLeaves) {
    std::ranges::fill(gradients_, 0.0f);
    return loss;
  }
  combine_leaves<float>(link.kind, link.offsets, 0, sums_.data(), rows, rows, predictions);
  if (gives_margins(link.kind)) activate(unweighted, predictions);
  differentiate<float>(unweighted, predictions, gradients_.data(), nullptr);
  return loss;
}

Derivatives PartitionCache::derivatives(size_t output) const {
  const size_t first = output * training_.rows.padded();
  return {gradients_.data() + first, hessians_.data() + first, training_.weights.data()};
}

void PartitionCache::assess(const Link& link, RoundSums& out) {
  out.loss += find_gradients(link);
  for (auto* sums : {&out.gradients, &out.squares, &out.hessians}) sums->resize(link.round_size());
  for (size_t k = 0; k < link.round_size(); ++k) {
    const GradientTotals own = sum_gradients(derivatives(k), training_.rows.padded());
    out.gradients[k] = own.gradients;
    out.squares[k] = own.squares;
    out.hessians[k] = own.hessians;
  }
  add_metrics(validation_, link, validation_sums_.data(), MetricSums::Extent::kLoss,
              out.validation);
}

void PartitionCache::start_tree(const Quantiser& quantiser, size_t output) {
  quantised_.resize(training_.rows.padded());
  quantiser.apply(derivatives(output), training_.first_row, quantised_);
  order_.resize(training_.rows.count);
  std::iota(order_.begin(), order_.end(), 0);
  bounds_ = {0, training_.rows.count};
}

std::span<const uint32_t> PartitionCache::rows_of(size_t node) const {
  return {order_.data() + bounds_[2 * node], order_.data() + bounds_[2 * node + 1]};
}

void PartitionCache::apply(std::span<const SplitRule> splits) {
  for (const SplitRule& rule : splits) {
    const uint32_t begin = bounds_[size_t{2} * rule.node];
    const uint32_t end = bounds_[size_t{2} * rule.node + 1];
    const uint32_t middle = begin + bins_.divide(rule, {order_.data() + begin, end - begin});
    bounds_.insert(bounds_.end(), {begin, middle, middle, end});
  }
}

void PartitionCache::add_grown(const Tree& tree, size_t output, const Link& link) {
  float* sums = sums_.data() + output * training_.rows.padded();
  for (size_t id = 0; id < tree.size(); ++id) {
    if (!tree[id].is_leaf()) continue;
    if (link.kind == EnsembleKind::kClassLeaves) {
      for (const uint32_t row : rows_of(id))
        sums[row] += own_probability(tree[id], training_.labels[row], link);
      continue;
    }
    const float value = tree[id].value;
    for (const uint32_t row : rows_of(id)) sums[row] += value;
  }
  const KeyMatrix& held = validation_.rows;
  add_all_outputs(held, {&tree, 1}, link, validation_sums_.data() + output * held.padded());
}

void PartitionCache::add_nodes(const HistogramRequest& request, uint32_t partitions,
                               Histograms& out) const {
  std::vector<std::span<const uint32_t>> rows;
  rows.reserve(request.nodes.nodes.size() + request.classes.nodes.size());
  for (const uint32_t node : request.nodes.nodes) rows.push_back(rows_of(node));
  for (const ClassRequest::Node& node : request.classes.nodes) rows.push_back(rows_of(node.id));
  if (request.classes.classes == 0)
    return bins_.add_nodes(rows, request.nodes.places, quantised_.data(), partitions, out.nodes);
  bins_.add_classes(rows, request.classes, quantised_.data(), training_.labels.data(), out.classes);
}

}  // namespace bsp::apps::gbdt
