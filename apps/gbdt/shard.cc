#include "apps/gbdt/shard.h"

#include <numeric>
#include <utility>

#include "apps/gbdt/walker.h"

namespace bsp::apps::gbdt {
namespace {

// `out` may be `sums`.
void find_margins(const Link& link, float scale, const float* sums, size_t rows, float* out) {
  for (const float offset : link.offsets) {
    for (size_t r = 0; r < rows; ++r) out[r] = offset + scale * sums[r];
    sums += rows;
    out += rows;
  }
}

Outcomes<float> outcomes_of(const Examples& examples, const Link& link, size_t rows) {
  return {link.task, link.offsets.size(), rows, examples.labels.data(), examples.weights.data()};
}

void add_trees(const Rows& rows, std::span<const Tree> trees, size_t outputs, float* sums) {
  if (rows.count > 0) Walker(trees, outputs, rows.is_sparse()).add_leaves(rows, sums);
}

void add_metrics(const Examples& examples, const Link& link, std::vector<float> sums,
                 Measures::Extent extent, Measures& out) {
  const size_t rows = examples.rows.count;
  if (rows == 0) return;
  for (size_t k = 1; k < link.offsets.size(); ++k) {  // Metrics would count the padding as rows.
    std::memmove(&sums[k * rows], &sums[k * examples.rows.padded()], rows * sizeof sums[0]);
  }
  find_margins(link, link.scale, sums.data(), rows, sums.data());
  out.add_scores(outcomes_of(examples, link, rows), sums.data(), extent);
}

}  // namespace

void validate(const Examples& examples, std::span<const Tree> trees, const Link& link,
              Measures& out) {
  std::vector<float> sums(link.offsets.size() * examples.rows.padded());
  add_trees(examples.rows, trees, link.offsets.size(), sums.data());
  add_metrics(examples, link, std::move(sums), Measures::Extent::kAll, out);
}

void Shard::rebuild(const Data& data, const Binning& binning, std::span<const Tree> trees,
                    const Link& link, const Grower* grower) {
  const Rows& rows = data.training.rows;
  const size_t outputs = link.offsets.size();
  const size_t output = trees.size() % outputs;
  is_ahead_ = true;
  training_ = {
      {.count = rows.count}, data.training.first_row, data.training.labels, data.training.weights};
  validation_ = data.validation;
  bins_ = BinnedRows(rows, binning);
  sums_.assign(outputs * rows.padded(), 0);
  validation_sums_.assign(outputs * data.validation.rows.padded(), 0);
  add_trees(data.validation.rows, trees, outputs, validation_sums_.data());
  add_trees(rows, trees.first(trees.size() - output), outputs, sums_.data());
  if (grower == nullptr) return;
  find_gradients(link);
  add_trees(rows, trees.last(output), outputs, sums_.data());
  start_tree(grower->quantiser(), output);
  apply(grower->routes());
}

void Shard::follow(const News& news) {
  if (std::exchange(is_ahead_, false)) return;
  apply(news.routes);
  if (!news.finished.empty()) add_leaves(news.finished, news.finished_output);
  if (news.next) start_tree(*news.next, news.next_output);
}

// Returns the loss.
double Shard::find_gradients(const Link& link) {
  const size_t rows = training_.rows.padded();
  const Outcomes<float> outcomes = outcomes_of(training_, link, rows);
  gradients_.resize(sums_.size());
  hessians_.resize(sums_.size());
  float* const predictions = gradients_.data();
  find_margins(link, link.scale, sums_.data(), rows, predictions);
  const double loss = activate(outcomes, predictions);
  if (link.is_forest) {
    find_margins(link, 0, sums_.data(), rows, predictions);
    activate(outcomes, predictions);
  }
  differentiate(outcomes, predictions, gradients_.data(), hessians_.data());
  if (link.is_forest) {  // With these, the best split is the one that lowers the variance most.
    for (size_t k = 0; k < outcomes.outputs; ++k) {
      std::ranges::copy(training_.weights, hessians_.data() + k * rows);
    }
  } else if (link.task == Task::kMulticlass) {
    for (float& hessian : hessians_) hessian *= 2;  // A bound, since all classes move at once.
  }
  return loss;
}

void Shard::assess(const Link& link, Assessment& out) {
  const size_t rows = training_.rows.padded();
  out.loss += find_gradients(link);
  for (auto* sums : {&out.gradients, &out.squares, &out.hessians})
    sums->resize(link.offsets.size());
  for (size_t k = 0; k < link.offsets.size(); ++k) {
    const Magnitudes own = measure(gradients_.data() + k * rows, hessians_.data() + k * rows, rows);
    out.gradients[k] = own.gradients;
    out.squares[k] = own.squares;
    out.hessians[k] = own.hessians;
  }
  add_metrics(validation_, link, validation_sums_, Measures::Extent::kLoss, out.validation);
}

void Shard::start_tree(const Quantiser& quantiser, size_t output) {
  const size_t first = output * training_.rows.padded();
  quantised_.resize(training_.rows.padded());
  quantiser.apply(gradients_.data() + first, hessians_.data() + first, training_.first_row,
                  quantised_);
  order_.resize(training_.rows.count);
  std::iota(order_.begin(), order_.end(), 0);
  nodes_.assign(1, order_);
}

void Shard::apply(std::span<const Route> routes) {
  for (const Route& route : routes) {
    const std::span<uint32_t> rows = nodes_[route.node];
    const size_t lefts = bins_.divide(route, rows);
    nodes_.push_back(rows.first(lefts));
    nodes_.push_back(rows.subspan(lefts));
  }
}

void Shard::add_leaves(const Tree& tree, size_t output) {
  float* sums = sums_.data() + output * training_.rows.padded();
  for (size_t id = 0; id < tree.size(); ++id) {
    if (!tree[id].is_leaf()) continue;
    const float value = tree[id].value;
    for (const uint32_t row : nodes_[id]) sums[row] += value;
  }
  const Rows& held = validation_.rows;
  add_trees(held, {&tree, 1}, 1, validation_sums_.data() + output * held.padded());
}

void Shard::add_nodes(const Wanted& wanted, uint32_t partitions, NodeSums& out) const {
  std::vector<std::span<const uint32_t>> rows;
  rows.reserve(wanted.nodes.size());
  for (const uint32_t node : wanted.nodes) rows.emplace_back(nodes_[node]);
  bins_.add_nodes(rows, wanted.places, quantised_.data(), partitions, out);
}

}  // namespace bsp::apps::gbdt
