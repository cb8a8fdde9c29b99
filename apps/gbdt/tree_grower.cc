#include "apps/gbdt/tree_grower.h"

#include <hwy/contrib/sort/vqsort.h>

#include <cmath>
#include <numeric>
#include <utility>

namespace bsp::apps::gbdt {
namespace {

// The histograms of one step. They stay in the L3 cache, and bound the memory of a deep tree.
constexpr size_t kStepBytes = size_t{4} << 20;
// Up to this share of the features, it is faster to sum only those of each node, although no
// histogram then follows from its parent's.
constexpr double kFewFeatures = 0.25;
// So much of a leaf's probabilities is the prior's, which keeps every class's above 0.
constexpr double kPriorShare = 1e-3;

size_t share_of(double share, size_t count) {
  return std::min<size_t>(std::max(std::round(share * count), 1.0), count);
}

// One step of a shuffle.
void draw_into(std::vector<uint32_t>& places, size_t i, Random& random) {
  std::swap(places[i], places[i + random.below(places.size() - i)]);
}

// The first `count` of a random order.
std::vector<uint32_t> draw_some(std::vector<uint32_t> places, size_t count, Random random) {
  count = std::min(count, places.size());
  for (size_t i = 0; i < count; ++i) draw_into(places, i, random);
  places.resize(count);
  return places;
}

SplitRule rule_of(uint32_t node, const BestSplit& split, const BinnedFeature& feature) {
  SplitRule rule{.node = node, .place = split.place, .feature = feature};
  rule.goes_right.resize(feature.bins);
  rule.goes_right[0] = !split.missing_left;
  if (feature.is_text) {
    for (const uint32_t bin : split.right_bins) rule.goes_right[bin] = 1;
  } else {
    std::fill(rule.goes_right.begin() + split.first_right, rule.goes_right.end(), 1);
  }
  return rule;
}

// The listed rows, by node.
class ListedRows {
 public:
  ListedRows(const NodeSums& sums, size_t nodes) : nodes_(nodes) {
    std::span cells = sums.cells;
    for (const NodeSums::Row& row : sums.rows) {
      nodes_[row.node].push_back({row.gradient, cells.first(row.cells)});
      cells = cells.subspan(row.cells);
    }
  }

  void add(size_t node, GradientPair* histogram) const { apply(node, 1, histogram); }
  void subtract(size_t node, GradientPair* histogram) const { apply(node, -1, histogram); }

 private:
  struct Row {
    GradientPair gradient;
    std::span<const uint32_t> cells;
  };

  void apply(size_t node, int sign, GradientPair* histogram) const {
    for (const Row& row : nodes_[node]) {
      const GradientPair change = sign * row.gradient;
      histogram[kTotalCell] += change;
      for (const uint32_t cell : row.cells) histogram[cell] += change;
    }
  }

  std::vector<std::vector<Row>> nodes_;
};

// The master's view of a step's ClassSums, which is alike for listed and for summed nodes.
class ClassHistograms {
 public:
  ClassHistograms(const ClassRequest& request, const ClassSums& sums)
      : request_(request), sums_(sums), lists_(request.nodes.size()) {
    size_t start = 0;
    for (const ClassRequest::Node& node : request.nodes) {
      starts_.push_back(start);
      if (!node.is_listed) start += size_t{node.cells} * request.classes;
    }
    uint32_t first_row = 0;
    std::span entries = sums.entries;
    for (const ClassSums::List& list : sums.lists) {
      lists_[list.node].push_back({first_row, entries.first(list.entries)});
      first_row += list.rows;
      entries = entries.subspan(list.entries);
    }
  }

  // The node's total, and then each feature's weights by rising bin. A class may come several times
  // in a bin, or not at all. Valid until the next call.
  std::vector<std::span<const ClassWeight>> read(size_t node) {
    weights_.clear();
    request_.nodes[node].is_listed ? read_listed(node) : read_summed(node);
    std::vector<std::span<const ClassWeight>> parts;
    auto next = weights_.begin();
    uint32_t first_cell = 0;
    const auto take = [&](uint32_t cells) {
      const auto first = next;
      for (; next != weights_.end() && next->cell < first_cell + cells; ++next)
        next->cell -= first_cell;
      parts.emplace_back(first, next);
      first_cell += cells;
    };
    take(1);
    for (const ClassRequest::Feature& feature : request_.nodes[node].features) take(feature.bins);
    return parts;
  }

 private:
  struct List {
    uint32_t first_row;
    std::span<const uint64_t> entries;
  };

  void read_summed(size_t node) {
    if (starts_[node] >= sums_.histograms.size()) return;
    const uint32_t* weight = &sums_.histograms[starts_[node]];
    for (uint32_t cell = 0; cell < request_.nodes[node].cells; ++cell) {
      size_t end = weights_.size();
      weights_.resize(end + request_.classes);
      for (uint32_t label = 0; label < request_.classes; ++label, ++weight) {
        weights_[end] = {cell, label, *weight};
        end += *weight != 0;
      }
      weights_.resize(end);
    }
  }

  void read_listed(size_t node) {
    thread_local const hwy::Sorter sort;
    keys_.clear();
    for (const List& list : lists_[node]) {
      for (const uint64_t entry : list.entries) keys_.push_back(entry + list.first_row);
    }
    sort(keys_.data(), keys_.size(), hwy::SortAscending());
    weights_.resize(keys_.size());
    for (size_t i = 0; i < keys_.size(); ++i) {
      const ClassSums::Row& row = sums_.rows[static_cast<uint32_t>(keys_[i])];
      weights_[i] = {static_cast<uint32_t>(keys_[i] >> 32), row.label, row.weight};
    }
  }

  const ClassRequest& request_;
  const ClassSums& sums_;
  std::vector<size_t> starts_;            // Of each node, in ClassSums::histograms.
  std::vector<std::vector<List>> lists_;  // By node.
  std::vector<uint64_t> keys_;
  std::vector<ClassWeight> weights_;
};

}  // namespace

TreeGrower::TreeGrower(const Binning& binning, const TreeParameters& parameters,
                       const Quantiser& quantiser)
    : parameters_(parameters),
      quantiser_(quantiser),
      places_(binning.features.size()),
      tree_(1),
      open_nodes_(1),
      requested_(1) {
  std::iota(places_.begin(), places_.end(), 0);
  if (parameters.tree_columns < 1) {
    places_ = draw_some(places_, share_of(parameters.tree_columns, places_.size()),
                        Random(parameters.seed, 0, 0));
    std::ranges::sort(places_);
  }
  const size_t in_node = share_of(parameters.node_columns, places_.size());
  const bool are_few = in_node <= kFewFeatures * binning.dense && in_node < places_.size();
  if (are_few && binning.dense == binning.features.size()) drawn_ = in_node;
}

NodeRequest TreeGrower::request() const {
  NodeRequest request;
  for (const OpenNode& open_node : std::span(open_nodes_).last(requested_)) {
    request.nodes.push_back(open_node.node);
    if (drawn_ > 0) std::ranges::copy(draw(open_node), std::back_inserter(request.places));
  }
  return request;
}

std::vector<TreeGrower::OpenNode> TreeGrower::take_requested() {
  const auto first = open_nodes_.end() - static_cast<ptrdiff_t>(requested_);
  std::vector<OpenNode> answered(std::make_move_iterator(first),
                                 std::make_move_iterator(open_nodes_.end()));
  open_nodes_.erase(first, open_nodes_.end());
  return answered;
}

void TreeGrower::take(const Binning& binning, NodeSums& sums) {
  std::vector<OpenNode> answered = take_requested();
  const size_t cells = drawn_ > 0 ? Binning::drawn_cell(binning.groups, drawn_) : binning.cells();
  const ListedRows listed(sums, answered.size());
  std::vector<GradientPair> zeros;  // For the nodes that have only listed rows.
  for (size_t n = 0; n < answered.size(); ++n) {
    OpenNode& own = answered[n];
    const bool is_summed = n * cells < sums.histograms.size();
    if (!is_summed) zeros.resize(cells);
    GradientPair* const histogram = is_summed ? &sums.histograms[n * cells] : zeros.data();
    listed.add(n, histogram);
    if (own.node == 0) tree_[0] = leaf(histogram[kTotalCell]);
    if (is_summed) {
      std::transform(own.parent.begin(), own.parent.end(), histogram, own.parent.begin(),
                     std::minus());
    } else if (!own.parent.empty()) {
      listed.subtract(n, own.parent.data());
    }
    if (drawn_ > 0) {
      search_drawn(binning, own, histogram);
    } else {
      search_whole(binning, own.node, own.depth, histogram, is_summed ? nullptr : &zeros);
    }
    if (!zeros.empty()) listed.subtract(n, zeros.data());
    if (!own.parent.empty())
      search_whole(binning, own.sibling, own.depth, own.parent.data(), &own.parent);
  }
  requested_ = std::min(open_nodes_.size(),
                        std::max<size_t>(kStepBytes / (cells * sizeof(GradientPair)), 1));
  std::ranges::stable_sort(std::span(open_nodes_).last(requested_), std::greater(),
                           [this](const OpenNode& own) { return tree_[own.node].cover; });
}

SplitConstraints TreeGrower::constraints() const {
  const double gradient = quantiser_.gradient_scale;
  const double hessian = quantiser_.hessian_scale;
  return {
      .l2 = parameters_.l2 * hessian,
      .least_hessian = std::max(parameters_.min_child_weight * hessian, 1.0),
      .least_gain = parameters_.min_gain * gradient * gradient / hessian,
      .noise = parameters_.noise * gradient * gradient / hessian,
      // A rare class has tiny Hessians, but each row that is wrong has a gradient near 1.
      .significant_gradient = parameters_.task == Task::kRegression
                                  ? std::numeric_limits<double>::infinity()
                                  : std::max(1.5 * parameters_.min_child_weight * gradient, 1.0)};
}

Node TreeGrower::leaf(GradientPair sum) const {
  constexpr double kLongestStep = 100;  // In log-odds. Only without --l2 can one be so long.
  constexpr double kPriorRows = 0.5;    // Keeps a pure leaf's probability from 0 and 1.
  const double gradient = gradient_of(sum) / static_cast<double>(quantiser_.gradient_scale);
  const double hessian = hessian_of(sum) / static_cast<double>(quantiser_.hessian_scale);
  const Task task = parameters_.task;
  double value = 0;
  if (parameters_.prior && task == Task::kRegression) {
    const double change = hessian > 0 ? -gradient / (hessian + parameters_.l2) : 0;
    value = (1 - kPriorShare) * std::clamp(change, -*parameters_.prior, 1 - *parameters_.prior);
  } else if (parameters_.prior) {
    // Only a checkpoint of release 0.1.0 comes here. The leaf leads from the class's share among
    // all rows to its share in the leaf, as margins.
    const auto margin = [task](double share) {
      share = std::clamp(share, 1e-9, 1 - 1e-9);
      return std::log(task == Task::kBinary ? share / (1 - share) : share);
    };
    const double share = *parameters_.prior - gradient / (hessian + parameters_.l2 + kPriorRows);
    value = margin(share) - margin(*parameters_.prior);
  } else if (hessian + parameters_.l2 > 0) {
    value = -gradient / (hessian + parameters_.l2);
    if (task != Task::kRegression) value = std::clamp(value, -kLongestStep, kLongestStep);
  }
  return {.value = narrow(parameters_.learning_rate * value), .cover = narrow(hessian)};
}

bool TreeGrower::may_split(GradientPair sum, uint32_t depth) const {
  if (depth == parameters_.depth || hessian_of(sum) < 2 * constraints().least_hessian) return false;
  if (!parameters_.prior) return true;
  // With one class to within rounding, every feature would be tried in vain.
  const double unit = 1.0 / quantiser_.gradient_scale;
  const double weight = hessian_of(sum) / static_cast<double>(quantiser_.hessian_scale);
  const double of_class = *parameters_.prior * weight - gradient_of(sum) * unit;
  return std::min(of_class, weight - of_class) > std::min(weight * (unit + 1e-6), 0.5);
}

void TreeGrower::make_parent(const Binning& binning, uint32_t node, const BestSplit& best,
                             double gain) {
  const BinnedFeature& feature = binning.features[best.place];
  const auto left = static_cast<uint32_t>(tree_.size());
  Node& parent = tree_[node];
  parent.left = left;
  parent.feature = feature.feature;
  parent.value =
      feature.is_text ? 0 : number_of(binning.least_keys[feature.first_cell + best.first_right]);
  parent.exact = binning.exact_cut(feature, best.first_right);
  parent.missing_left = best.missing_left;
  parent.gain = narrow(gain);
  parent.categories = std::vector(best.right_bins);  // Frees the room of a ClassLeaf.
  for (uint32_t& code : parent.categories) --code;
  splits_.push_back(rule_of(node, best, feature));
}

std::array<GradientPair, 2> TreeGrower::split(const Binning& binning, uint32_t node,
                                              const SplitFinder& finder) {
  const BestSplit& best = finder.best();
  const double unit = quantiser_.gradient_scale;
  make_parent(binning, node, best, finder.gain() * quantiser_.hessian_scale / (unit * unit));
  const std::array sums{finder.total() - best.right, best.right};
  for (const GradientPair sum : sums) tree_.push_back(leaf(sum));
  return sums;
}

// Here and below: if its share of the features cannot split a node, it draws on until one can.
void TreeGrower::search_whole(const Binning& binning, uint32_t node, uint32_t depth,
                              const GradientPair* histogram, std::vector<GradientPair>* spare) {
  if (!may_split(histogram[kTotalCell], depth)) return;
  SplitFinder finder(binning, constraints(), histogram[kTotalCell]);
  const auto offer = [&](uint32_t place) {
    finder.offer(place, histogram + binning.features[place].first_cell);
  };
  Random random = random_for(node);
  if (parameters_.node_columns >= 1) {
    // Few rows are often split alike by several features. If the first always won, the model would
    // lean on it alone.
    const size_t start = random.below(places_.size());
    std::ranges::for_each(std::span(places_).subspan(start), offer);
    std::ranges::for_each(std::span(places_).first(start), offer);
  } else {
    std::vector<uint32_t> places = places_;
    const size_t count = share_of(parameters_.node_columns, places.size());
    for (size_t i = 0; i < places.size() && (i < count || !finder.has_split()); ++i) {
      draw_into(places, i, random);
      offer(places[i]);
    }
  }
  if (!finder.has_split()) return;

  const auto [left_sum, right_sum] = split(binning, node, finder);
  if (!may_split(left_sum, depth + 1) && !may_split(right_sum, depth + 1)) return;
  const uint32_t left = tree_[node].left;
  const bool right_is_lighter = hessian_of(right_sum) < hessian_of(left_sum);
  open_nodes_.push_back({left + right_is_lighter, depth + 1, left + !right_is_lighter,
                         spare != nullptr ? std::exchange(*spare, {})
                                          : std::vector(histogram, histogram + binning.cells())});
}

// The last draw is filled up with features that have been tried.
std::vector<uint32_t> TreeGrower::draw(const OpenNode& open_node) const {
  const std::vector<uint32_t> places =
      draw_some(places_, open_node.features_tried + drawn_, random_for(open_node.node));
  return {places.end() - drawn_, places.end()};
}

void TreeGrower::search_drawn(const Binning& binning, const OpenNode& open_node,
                              const GradientPair* histogram) {
  if (!may_split(histogram[kTotalCell], open_node.depth)) return;
  SplitFinder finder(binning, constraints(), histogram[kTotalCell]);
  const std::vector<uint32_t> places = draw(open_node);
  for (size_t i = 0; i < drawn_ && (open_node.features_tried == 0 || !finder.has_split()); ++i) {
    finder.offer(places[i], histogram + Binning::drawn_cell(binning.groups, i));
  }
  if (!finder.has_split()) {
    if (open_node.features_tried + drawn_ < places_.size())
      open_nodes_.emplace_back(open_node).features_tried += drawn_;
    return;
  }
  const std::array<GradientPair, 2> sums = split(binning, open_node.node, finder);
  for (const uint32_t side : {0, 1}) {
    if (may_split(sums[side], open_node.depth + 1))
      open_nodes_.push_back({tree_[open_node.node].left + side, open_node.depth + 1});
  }
}

// Adds to `bytes` about what the node's sums take. A node that has found no split tries ever more
// features at once, since among sparse ones it may need thousands.
ClassRequest::Node TreeGrower::request_node(const Binning& binning, ClassInput input,
                                            const OpenNode& open_node, size_t& bytes) const {
  const size_t tried = open_node.features_tried;
  const std::vector<uint32_t> places =
      draw_some(places_, tried > 0 ? 4 * tried : share_of(parameters_.node_columns, places_.size()),
                random_for(open_node.node));
  ClassRequest::Node node{.id = open_node.node, .cells = kTotalCell + 1};
  double in_row = 2;  // Entries. A row has few of those of sparse features.
  for (const uint32_t place : std::span(places).subspan(tried)) {
    const BinnedFeature& feature = binning.features[place];
    node.features.push_back({place, feature.first_cell, feature.bins});
    node.cells += feature.bins;
    in_row += place < binning.dense || feature.is_text ? 1 : 0.01;
  }
  const size_t summed = sizeof(uint32_t) * node.cells * input.classes;
  const double listed = sizeof(uint64_t) * in_row * tree_[open_node.node].cover / input.mean_weight;
  node.is_listed = open_node.node > 0 && 2 * listed < summed;
  bytes += node.is_listed ? static_cast<size_t>(listed) : summed;
  bytes += sizeof(ClassRequest::Feature) * node.features.size();
  return node;
}

ClassRequest TreeGrower::request(const Binning& binning, ClassInput input) const {
  ClassRequest request{.classes = input.classes};
  size_t bytes = 0;
  for (auto next = open_nodes_.rbegin(); next != open_nodes_.rend() && bytes < kStepBytes; ++next) {
    request.nodes.push_back(request_node(binning, input, *next, bytes));
  }
  std::ranges::reverse(request.nodes);
  return request;
}

void TreeGrower::take(const Binning& binning, ClassInput input, const ClassSums& sums) {
  const ClassRequest requested = request(binning, input);
  requested_ = requested.nodes.size();
  const std::vector<OpenNode> answered = take_requested();
  const double scale = quantiser_.hessian_scale;
  const SplitConstraints by_weight{.least_hessian = constraints().least_hessian,
                                   .least_gain = parameters_.min_gain * scale,
                                   .noise = scale};
  ClassHistograms histograms(requested, sums);
  for (size_t n = 0; n < answered.size(); ++n) {
    const auto parts = histograms.read(n);
    ClassSplitFinder finder(binning, by_weight, parts[0], input.classes);
    if (answered[n].node == 0) tree_[0] = class_leaf(finder.class_weights());
    search_classes(binning, answered[n], requested.nodes[n], finder, std::span(parts).subspan(1));
  }
}

Node TreeGrower::class_leaf(std::span<const uint32_t> weights) const {
  const double all = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double scale = quantiser_.hessian_scale;
  const double own = all > 0 ? (1 - kPriorShare) * (all / (all + parameters_.l2 * scale)) : 0;
  std::vector<ClassShare> shares;
  for (uint32_t label = 0; label < weights.size(); ++label) {
    if (weights[label] > 0) shares.push_back({label, narrow(own * weights[label] / all)});
  }
  Node leaf{.value = narrow(1 - own), .cover = narrow(all / scale)};
  ClassLeaf::store(shares, leaf);
  return leaf;
}

bool TreeGrower::may_split(std::span<const uint32_t> weights, uint32_t depth) const {
  const uint32_t all = std::accumulate(weights.begin(), weights.end(), 0u);
  return depth < parameters_.depth && all >= 2 * constraints().least_hessian &&
         std::ranges::max(weights) < all;
}

void TreeGrower::search_classes(const Binning& binning, const OpenNode& open_node,
                                const ClassRequest::Node& requested, ClassSplitFinder& finder,
                                std::span<const std::span<const ClassWeight>> features) {
  if (!may_split(finder.class_weights(), open_node.depth)) return;
  for (size_t i = 0; i < features.size() && (open_node.features_tried == 0 || !finder.has_split());
       ++i) {
    finder.offer(requested.features[i].place, features[i]);
  }
  if (!finder.has_split()) {
    if (open_node.features_tried + features.size() < places_.size())
      open_nodes_.emplace_back(open_node).features_tried += features.size();
    return;
  }
  make_parent(binning, open_node.node, finder.best(), finder.gain() / quantiser_.hessian_scale);
  for (const std::vector<uint32_t>& side : finder.class_weights(splits_.back().goes_right)) {
    if (may_split(side, open_node.depth + 1))
      open_nodes_.push_back({static_cast<uint32_t>(tree_.size()), open_node.depth + 1});
    tree_.push_back(class_leaf(side));
  }
}

}  // namespace bsp::apps::gbdt
