#include "apps/gbdt/tree_grower.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "apps/gbdt/class_leaves.h"
#include "bsp/random.h"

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

SplitRule route_of(uint32_t node, const BestSplit& split, const BinnedFeature& feature) {
  SplitRule route{.node = node, .place = split.place, .feature = feature};
  route.goes_right.resize(feature.bins);
  route.goes_right[0] = !split.missing_left;
  if (feature.is_text) {
    for (const uint32_t bin : split.right_bins) route.goes_right[bin] = 1;
  } else {
    std::fill(route.goes_right.begin() + split.first_right, route.goes_right.end(), 1);
  }
  return route;
}

}  // namespace

TreeGrower::TreeGrower(const Binning& binning, const TreeParameters& rules,
                       const Quantiser& quantiser)
    : rules_(rules),
      quantiser_(quantiser),
      places_(binning.features.size()),
      tree_(1),
      waiting_(1),
      asked_(1) {
  std::iota(places_.begin(), places_.end(), 0);
  if (rules.tree_columns < 1) {
    Random random(rules.seed, 0, 0);
    const size_t count = share_of(rules.tree_columns, places_.size());
    for (size_t i = 0; i < count; ++i) draw_into(places_, i, random);
    places_.resize(count);
    std::ranges::sort(places_);
  }
  const size_t in_node = share_of(rules.node_columns, places_.size());
  const bool are_few = in_node <= kFewFeatures * binning.dense && in_node < places_.size();
  if (are_few && binning.dense == binning.features.size()) drawn_ = in_node;
}

NodeRequest TreeGrower::wanted() const {
  NodeRequest wanted;
  for (const OpenNode& waiting : std::span(waiting_).last(asked_)) {
    wanted.nodes.push_back(waiting.node);
    if (drawn_ > 0) std::ranges::copy(draw(waiting), std::back_inserter(wanted.places));
  }
  return wanted;
}

std::vector<TreeGrower::OpenNode> TreeGrower::take_asked() {
  const auto first = waiting_.end() - static_cast<ptrdiff_t>(asked_);
  std::vector<OpenNode> answered(std::make_move_iterator(first),
                                 std::make_move_iterator(waiting_.end()));
  waiting_.erase(first, waiting_.end());
  return answered;
}

void TreeGrower::take(const Binning& binning, NodeSums& sums) {
  std::vector<OpenNode> answered = take_asked();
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
  asked_ =
      std::min(waiting_.size(), std::max<size_t>(kStepBytes / (cells * sizeof(GradientPair)), 1));
  std::ranges::stable_sort(std::span(waiting_).last(asked_), std::greater(),
                           [this](const OpenNode& own) { return tree_[own.node].cover; });
}

SplitConstraints TreeGrower::restraints() const {
  const double gradient = quantiser_.gradient_scale;
  const double hessian = quantiser_.hessian_scale;
  return {.l2 = rules_.l2 * hessian,
          .least_hessian = std::max(rules_.min_child_weight * hessian, 1.0),
          .least_gain = rules_.min_gain * gradient * gradient / hessian,
          .noise = rules_.noise * gradient * gradient / hessian,
          // A rare class has tiny Hessians, but each row that is wrong has a gradient near 1.
          .telling_gradient = rules_.task == Task::kRegression
                                  ? std::numeric_limits<double>::infinity()
                                  : std::max(1.5 * rules_.min_child_weight * gradient, 1.0)};
}

Node TreeGrower::leaf(GradientPair sum) const {
  constexpr double kLongestStep = 100;  // In log-odds. Only without --l2 can one be so long.
  constexpr double kPriorRows = 0.5;    // Keeps a pure leaf's probability from 0 and 1.
  const double gradient = gradient_of(sum) / static_cast<double>(quantiser_.gradient_scale);
  const double hessian = hessian_of(sum) / static_cast<double>(quantiser_.hessian_scale);
  const Task task = rules_.task;
  double value = 0;
  if (rules_.prior && task == Task::kRegression) {
    const double change = hessian > 0 ? -gradient / (hessian + rules_.l2) : 0;
    value = (1 - kPriorShare) * std::clamp(change, -*rules_.prior, 1 - *rules_.prior);
  } else if (rules_.prior) {
    // Only a checkpoint of release 0.1.0 comes here. The leaf leads from the class's share among
    // all rows to its share in the leaf, as margins.
    const auto margin = [task](double share) {
      share = std::clamp(share, 1e-9, 1 - 1e-9);
      return std::log(task == Task::kBinary ? share / (1 - share) : share);
    };
    const double share = *rules_.prior - gradient / (hessian + rules_.l2 + kPriorRows);
    value = margin(share) - margin(*rules_.prior);
  } else if (hessian + rules_.l2 > 0) {
    value = -gradient / (hessian + rules_.l2);
    if (task != Task::kRegression) value = std::clamp(value, -kLongestStep, kLongestStep);
  }
  return {.value = narrow(rules_.learning_rate * value), .cover = narrow(hessian)};
}

bool TreeGrower::may_split(GradientPair sum, uint32_t depth) const {
  if (depth == rules_.depth || hessian_of(sum) < 2 * restraints().least_hessian) return false;
  if (!rules_.prior) return true;
  // With one class to within rounding, every feature would be tried in vain.
  const double unit = 1.0 / quantiser_.gradient_scale;
  const double weight = hessian_of(sum) / static_cast<double>(quantiser_.hessian_scale);
  const double of_class = *rules_.prior * weight - gradient_of(sum) * unit;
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
  routes_.push_back(route_of(node, best, feature));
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
  SplitFinder finder(binning, restraints(), histogram[kTotalCell]);
  const auto offer = [&](uint32_t place) {
    finder.offer(place, histogram + binning.features[place].first_cell);
  };
  Random random(rules_.seed, 1, node);
  if (rules_.node_columns >= 1) {
    // Few rows are often split alike by several features. If the first always won, the model would
    // lean on it alone.
    const size_t start = random.below(places_.size());
    std::ranges::for_each(std::span(places_).subspan(start), offer);
    std::ranges::for_each(std::span(places_).first(start), offer);
  } else {
    std::vector<uint32_t> places = places_;
    const size_t count = share_of(rules_.node_columns, places.size());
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
  waiting_.push_back({left + right_is_lighter, depth + 1, left + !right_is_lighter,
                      spare != nullptr ? std::exchange(*spare, {})
                                       : std::vector(histogram, histogram + binning.cells())});
}

std::vector<uint32_t> TreeGrower::draw_first(uint32_t node, size_t count) const {
  Random random(rules_.seed, 1, node);
  std::vector<uint32_t> places = places_;
  count = std::min(count, places.size());
  for (size_t i = 0; i < count; ++i) draw_into(places, i, random);
  places.resize(count);
  return places;
}

// The last draw is filled up with features that have been tried.
std::vector<uint32_t> TreeGrower::draw(const OpenNode& waiting) const {
  const std::vector<uint32_t> places = draw_first(waiting.node, waiting.features_tried + drawn_);
  return {places.end() - drawn_, places.end()};
}

void TreeGrower::search_drawn(const Binning& binning, const OpenNode& waiting,
                              const GradientPair* histogram) {
  if (!may_split(histogram[kTotalCell], waiting.depth)) return;
  SplitFinder finder(binning, restraints(), histogram[kTotalCell]);
  const std::vector<uint32_t> places = draw(waiting);
  for (size_t i = 0; i < drawn_ && (waiting.features_tried == 0 || !finder.has_split()); ++i) {
    finder.offer(places[i], histogram + Binning::drawn_cell(binning.groups, i));
  }
  if (!finder.has_split()) {
    if (waiting.features_tried + drawn_ < places_.size())
      waiting_.emplace_back(waiting).features_tried += drawn_;
    return;
  }
  const std::array<GradientPair, 2> sums = split(binning, waiting.node, finder);
  for (const uint32_t side : {0, 1}) {
    if (may_split(sums[side], waiting.depth + 1))
      waiting_.push_back({tree_[waiting.node].left + side, waiting.depth + 1});
  }
}

// Adds to `bytes` about what the answer takes. A node that has found no split tries ever more
// features at once, since among sparse ones it may need thousands.
ClassRequest::Node TreeGrower::ask(const Binning& binning, ClassInput input,
                                   const OpenNode& waiting, size_t& bytes) const {
  const size_t tried = waiting.features_tried;
  const std::vector<uint32_t> places = draw_first(
      waiting.node, tried > 0 ? 4 * tried : share_of(rules_.node_columns, places_.size()));
  ClassRequest::Node node{.id = waiting.node, .cells = kTotalCell + 1};
  double in_row = 2;  // Entries. A row has few of those of sparse features.
  for (const uint32_t place : std::span(places).subspan(tried)) {
    const BinnedFeature& feature = binning.features[place];
    node.features.push_back({place, feature.first_cell, feature.bins});
    node.cells += feature.bins;
    in_row += place < binning.dense || feature.is_text ? 1 : 0.01;
  }
  const size_t summed = sizeof(uint32_t) * node.cells * input.classes;
  const double listed = sizeof(uint64_t) * in_row * tree_[waiting.node].cover / input.mean_weight;
  node.is_listed = waiting.node > 0 && 2 * listed < summed;
  bytes += node.is_listed ? static_cast<size_t>(listed) : summed;
  bytes += sizeof(ClassRequest::Feature) * node.features.size();
  return node;
}

ClassRequest TreeGrower::wanted(const Binning& binning, ClassInput input) const {
  ClassRequest wanted{.classes = input.classes};
  size_t bytes = 0;
  for (auto next = waiting_.rbegin(); next != waiting_.rend() && bytes < kStepBytes; ++next) {
    wanted.nodes.push_back(ask(binning, input, *next, bytes));
  }
  std::ranges::reverse(wanted.nodes);
  return wanted;
}

void TreeGrower::take(const Binning& binning, ClassInput input, const ClassSums& sums) {
  const ClassRequest asked = wanted(binning, input);
  asked_ = asked.nodes.size();
  const std::vector<OpenNode> answered = take_asked();
  const double scale = quantiser_.hessian_scale;
  const SplitConstraints by_weight{.least_hessian = restraints().least_hessian,
                                   .least_gain = rules_.min_gain * scale,
                                   .noise = scale};
  ClassHistograms histograms(asked, sums);
  for (size_t n = 0; n < answered.size(); ++n) {
    const auto parts = histograms.read(n);
    ClassSplitFinder finder(binning, by_weight, parts[0], input.classes);
    if (answered[n].node == 0) tree_[0] = class_leaf(finder.class_weights());
    search_classes(binning, answered[n], asked.nodes[n], finder, std::span(parts).subspan(1));
  }
}

Node TreeGrower::class_leaf(std::span<const uint32_t> weights) const {
  const double all = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double scale = quantiser_.hessian_scale;
  const double own = all > 0 ? (1 - kPriorShare) * (all / (all + rules_.l2 * scale)) : 0;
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
  return depth < rules_.depth && all >= 2 * restraints().least_hessian &&
         std::ranges::max(weights) < all;
}

void TreeGrower::search_classes(const Binning& binning, const OpenNode& waiting,
                                const ClassRequest::Node& asked, ClassSplitFinder& finder,
                                std::span<const std::span<const ClassWeight>> features) {
  if (!may_split(finder.class_weights(), waiting.depth)) return;
  for (size_t i = 0; i < features.size() && (waiting.features_tried == 0 || !finder.has_split());
       ++i) {
    finder.offer(asked.features[i].place, features[i]);
  }
  if (!finder.has_split()) {
    if (waiting.features_tried + features.size() < places_.size())
      waiting_.emplace_back(waiting).features_tried += features.size();
    return;
  }
  make_parent(binning, waiting.node, finder.best(), finder.gain() / quantiser_.hessian_scale);
  for (const std::vector<uint32_t>& side : finder.class_weights(routes_.back().goes_right)) {
    if (may_split(side, waiting.depth + 1))
      waiting_.push_back({static_cast<uint32_t>(tree_.size()), waiting.depth + 1});
    tree_.push_back(class_leaf(side));
  }
}

}  // namespace bsp::apps::gbdt
