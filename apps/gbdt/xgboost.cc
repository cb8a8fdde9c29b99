#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "apps/common/result_text.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/model_file.h"

namespace bsp::apps::gbdt {
namespace {

auto numbers_below(size_t count) { return std::views::iota(size_t{0}, count); }

// XGBoost refuses [, ] and < in a name, and its JSON reader does not undo most escapes.
std::vector<std::string> allowed_names(const Schema& features) {
  const auto is_refused = [](unsigned char c) {
    return c < ' ' || c == '[' || c == ']' || c == '<';
  };
  std::set<std::string> taken;
  for (const Column& column : features.columns) taken.insert(column.name);
  std::vector<std::string> names;
  for (const Column& column : features.columns) {
    std::string& name = names.emplace_back(column.name);
    std::ranges::replace_if(name, is_refused, '_');
    while (name != column.name && !taken.insert(name).second) name += '_';
  }
  return names;
}

// With this member, XGBoost 3.1 and later match a data frame's categories by name. It measures
// pandas' names in characters but cuts them in bytes, so only ASCII names are safe.
std::string category_names(const Schema& features) {
  std::vector<std::string> columns;
  std::vector<size_t> segments{0};
  std::vector<size_t> sorted;
  for (const Column& column : features.columns) {
    std::string bytes;
    std::vector<size_t> offsets;
    for (const std::string& name : column.categories) {
      sorted.push_back(offsets.size());
      offsets.push_back(bytes.size());
      bytes += name;
    }
    if (std::ranges::any_of(bytes, [](unsigned char c) { return c > 127; })) return "";
    if (!offsets.empty()) offsets.push_back(bytes.size());
    segments.push_back(sorted.size());
    columns.push_back(
        fmt::format(R"({{"offsets":{},"values":{}}})", json_array(offsets), json_array(bytes)));
  }
  if (sorted.empty()) return "";
  return fmt::format(R"("cats":{{"enc":[{}],"feature_segments":{},"sorted_idx":{}}},)",
                     fmt::join(columns, ","), json_array(segments), json_array(sorted));
}

std::string category_sets(const Tree& tree) {
  std::vector<size_t> codes, nodes, segments, sizes;
  for (size_t id = 0; id < tree.size(); ++id) {
    const std::vector<uint32_t>& own = tree[id].categories;
    if (own.empty()) continue;
    nodes.push_back(id);
    segments.push_back(codes.size());
    sizes.push_back(own.size());
    codes.insert(codes.end(), own.begin(), own.end());
  }
  return fmt::format(
      R"("categories":{},"categories_nodes":{},"categories_segments":{},"categories_sizes":{})",
      json_array(codes), json_array(nodes), json_array(segments), json_array(sizes));
}

std::string tree_text(Tree tree, size_t id, size_t width, bool sparse) {
  std::vector<int64_t> parents(tree.size(), std::numeric_limits<int32_t>::max());
  std::vector<float> means(tree.size());  // Of the leaves below each node.
  for (size_t at = tree.size(); at-- > 0;) {
    Node& node = tree[at];
    means[at] = node.value;
    if (node.is_leaf()) continue;
    parents[node.left] = parents[node.left + 1] = static_cast<int64_t>(at);
    const double share = node.cover > 0 ? tree[node.left].cover / node.cover : 0;
    means[at] = narrow(share * means[node.left] + (1 - share) * means[node.left + 1]);
    // An absent entry is 0 to us and missing to XGBoost, so missing goes where 0 does.
    if (sparse) node.missing_left = 0 < node.value;
  }
  const auto child = [](int64_t side) {
    return [side](const Node& node) { return node.is_leaf() ? -1 : node.left + side; };
  };
  return fmt::format(
      R"({{"id":{},"tree_param":{{"num_deleted":"0","num_feature":"{}","num_nodes":"{}",)"
      R"("size_leaf_vector":"1"}},"parents":{},"left_children":{},"right_children":{},)"
      R"("split_indices":{},"split_conditions":{},"split_type":{},"default_left":{},{},)"
      R"("base_weights":{},"loss_changes":{},"sum_hessian":{}}})",
      id, width, tree.size(), json_array(parents), json_array(tree, child(0)),
      json_array(tree, child(1)), json_array(tree, &Node::feature), json_array(tree, &Node::value),
      json_array(tree, [](const Node& node) { return !node.categories.empty(); }),
      json_array(tree, &Node::missing_left), category_sets(tree), json_array(means),
      json_array(tree, &Node::gain), json_array(tree, &Node::cover));
}

std::string objective(Task task, size_t classes) {
  if (task == Task::kMulticlass) {
    return fmt::format(
        R"({{"name":"multi:softprob","softmax_multiclass_param":{{"num_class":"{}"}}}})", classes);
  }
  return fmt::format(R"({{"name":"{}","reg_loss_param":{{"scale_pos_weight":"1"}}}})",
                     task == Task::kBinary ? "binary:logistic" : "reg:squarederror");
}

// A tree for each output, whose leaves XGBoost only has to add up. The bases go into the first
// round's leaves, since only recent versions have one for each class.
std::vector<Tree> plain_round(const Ensemble& ensemble, size_t round, double unit) {
  const auto own = std::span(ensemble.trees).subspan(round * ensemble.round_size());
  const bool has_class_leaves = ensemble.kind == EnsembleKind::kClassLeaves;
  std::vector<Tree> trees = has_class_leaves
                                ? trees_by_class(own[0], ensemble.bases)
                                : std::vector<Tree>(own.begin(), own.begin() + ensemble.outputs());
  for (size_t k = 0; k < trees.size(); ++k) {
    const double base = round == 0 && !has_class_leaves ? ensemble.bases[k] : 0;
    for (Node& node : trees[k]) {
      if (node.is_leaf()) node.value = narrow(base + unit * ensemble.scale() * node.value);
    }
  }
  return trees;
}

std::string xgboost_model(const Ensemble& ensemble, const GbdtSpec& spec) {
  const Schema& features = spec.features;
  // To XGBoost, a mean of probabilities is a regression with a target for each output.
  const Task task = gives_margins(ensemble.kind) ? spec.target.task : Task::kRegression;
  const size_t trees = ensemble.rounds() * ensemble.outputs();
  const size_t width = features.sparse ? features.sparse_features : features.columns.size();
  const size_t outputs = ensemble.outputs();
  std::string text = fmt::format(
      R"({{"version":[2,1,0],"learner":{{"attributes":{{}},"feature_names":{},"feature_types":{},)"
      R"("learner_model_param":{{"base_score":"{}","boost_from_average":"0","num_class":"{}",)"
      R"("num_feature":"{}","num_target":"{}"}},"objective":{},)"
      R"("gradient_booster":{{"name":"gbtree","model":{{{})"
      R"("gbtree_model_param":{{"num_parallel_tree":"1","num_trees":"{}"}},)"
      R"("iteration_indptr":{},"tree_info":{},"trees":[)",
      json_array(allowed_names(features)),
      json_array(features.columns, [](const Column& c) { return is_text(c) ? "c" : "float"; }),
      task == Task::kBinary ? "5E-1" : "0E0", task == Task::kMulticlass ? outputs : 0, width,
      task == Task::kRegression ? outputs : 1, objective(task, outputs), category_names(features),
      trees,
      json_array(numbers_below(ensemble.rounds() + 1), [&](size_t n) { return n * outputs; }),
      json_array(numbers_below(trees), [&](size_t n) { return n % outputs; }));
  for (size_t id = 0; id < trees;) {
    for (Tree& tree : plain_round(ensemble, id / outputs, spec.label_unit)) {
      text += id == 0 ? "\n" : ",\n";
      text += tree_text(std::move(tree), id++, width, features.sparse);
    }
  }
  return text += "\n]}}}}\n";
}

// XGBoost rounds every cell to float32.
std::optional<std::string> fault_in_thresholds(const Ensemble& ensemble, const Schema& features) {
  constexpr size_t kMostNames = 5;
  std::set<uint32_t> fine;
  for (const Tree& tree : ensemble.trees) {
    for (const Node& node : tree) {
      if (node.exact) fine.insert(node.feature);
    }
  }
  if (fine.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const uint32_t feature : fine) {
    if (names.size() < kMostNames) names.push_back(name_of(feature, features));
  }
  if (fine.size() > kMostNames) names.push_back(fmt::format("{} more", fine.size() - kMostNames));
  return fmt::format(
      "XGBoost's float32 cannot tell apart the values that the trees split in {}; shift, rescale "
      "or round them before training",
      fmt::join(names, ", "));
}

// It adds the leaves in float32 too.
std::optional<std::string> fault_in_sums(const Ensemble& ensemble, const GbdtSpec& spec) {
  constexpr double kLargest = 1e30;
  constexpr double kMostError = 1e-4;  // As a share of how far the trees can move a prediction.
  if (spec.target.task != Task::kRegression) return std::nullopt;
  double reach = 0;
  for (const Tree& tree : ensemble.trees) {
    float farthest = 0;
    for (const Node& node : tree) {
      if (node.is_leaf()) farthest = std::max(farthest, std::abs(node.value));
    }
    if (tree.size() > 1) reach += spec.label_unit * ensemble.scale() * farthest;
  }
  const double base = std::abs(ensemble.bases[0]);
  const double size = std::max(base, reach);
  const bool is_in_range = size == 0 || (size > 1 / kLargest && size < kLargest);
  const double error = base * 0x1p-24 * std::sqrt(ensemble.rounds());
  if (is_in_range && (reach == 0 || error <= kMostError * reach)) return std::nullopt;
  return fmt::format(
      "XGBoost's float32 cannot hold the predictions of {}; shift or rescale it before training",
      spec.target.label);
}

}  // namespace

void export_xgboost(const Ensemble& ensemble, const GbdtSpec& spec, Output& output) {
  std::optional<std::string> fault = fault_in_thresholds(ensemble, spec.features);
  if (!fault) fault = fault_in_sums(ensemble, spec);
  if (fault) {
    output.result["no_xgboost"] = *fault;
    output.summary += fmt::format("There is no xgboost.json: {}.\n", *fault);
  } else {
    output.files.push_back({"xgboost.json", xgboost_model(ensemble, spec)});
  }
}

}  // namespace bsp::apps::gbdt
