#include "apps/gbdt/model_file.h"

#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "apps/common/encoding.h"
#include "apps/common/result_text.h"

namespace bsp::apps::gbdt {
namespace {

std::string shares_text(const Tree& tree) {
  std::string text;
  for (size_t id = 0; id < tree.size(); ++id) {
    if (!tree[id].is_leaf()) continue;
    const ClassLeaf leaf(tree[id]);
    const auto shares = std::views::iota(size_t{0}, leaf.size()) |
                        std::views::transform([&](size_t i) { return leaf[i]; });
    fmt::format_to(std::back_inserter(text), R"({}"{}":[{},{}])", text.empty() ? "" : ",", id,
                   json_array(shares, &ClassShare::label), json_array(shares, &ClassShare::share));
  }
  return fmt::format(R"(,"shares":{{{}}})", text);
}

std::string tree_text(const Tree& tree, EnsembleKind kind) {
  std::vector<std::string> sets;
  std::vector<std::string> exact;
  for (size_t id = 0; id < tree.size(); ++id) {
    const Node& node = tree[id];
    if (node.exact) append_json(exact.emplace_back(fmt::format(R"("{}":)", id)), *node.exact);
    if (node.is_leaf() || node.categories.empty()) continue;
    sets.push_back(fmt::format(R"("{}":{})", id, json_array(node.categories)));
  }
  return fmt::format(R"({{"left":{},"feature":{},"value":{},"exact":{{{}}},"missing_left":{},)"
                     R"("categories":{{{}}},"gain":{},"cover":{}{}}})",
                     json_array(tree, &Node::left), json_array(tree, &Node::feature),
                     json_array(tree, &Node::value), fmt::join(exact, ","),
                     json_array(tree, &Node::missing_left), fmt::join(sets, ","),
                     json_array(tree, &Node::gain), json_array(tree, &Node::cover),
                     kind == EnsembleKind::kClassLeaves ? shares_text(tree) : "");
}

// A reader of format 1 knows only margins, no unit, and no doubles but those of needs_doubles().
bool fits_format_1(const Ensemble& ensemble, double unit, const Schema& features) {
  const auto is_beyond = [&](const Node& node) {
    return node.exact && !features.sparse && !needs_doubles(features.columns[node.feature]);
  };
  const auto has_any = [&](const Tree& tree) { return std::ranges::any_of(tree, is_beyond); };
  return gives_margins(ensemble.kind) && unit == 1 && std::ranges::none_of(ensemble.trees, has_any);
}

void describe_importance(const Ensemble& ensemble, const Schema& features, Output& output) {
  constexpr size_t kInSummary = 5;
  struct Use {
    double gain = 0;
    uint64_t splits = 0;
  };
  std::map<uint32_t, Use> uses;
  double all = 0;
  for (const Tree& tree : ensemble.trees) {
    for (const Node& node : tree) {
      if (node.is_leaf()) continue;
      uses[node.feature].gain += node.gain;
      ++uses[node.feature].splits;
      all += node.gain;
    }
  }
  std::vector<std::pair<uint32_t, Use>> ranked(uses.begin(), uses.end());
  std::ranges::stable_sort(ranked, std::greater(), [](auto& entry) { return entry.second.gain; });
  Json importance = Json::array();
  std::vector<std::string> top;
  for (const auto& [feature, use] : ranked) {
    const std::string name = name_of(feature, features);
    const double share = all > 0 ? use.gain / all : 0;
    importance.push_back({{"feature", name}, {"gain", share}, {"splits", use.splits}});
    if (top.size() < kInSummary) top.push_back(fmt::format("{} {:.1f}%", name, 100 * share));
  }
  output.result["importance"] = std::move(importance);
  output.summary += top.empty() ? "No tree has a split: every row gets the same prediction.\n"
                                : fmt::format("Most of the gain: {}\n", fmt::join(top, ", "));
}

void require(bool holds, std::string_view what) {
  if (!holds) refuse("the model's trees are damaged: {}", what);
}

void check_split(const Node& node, const Schema& features) {
  require(node.feature < (features.sparse ? features.sparse_features : features.columns.size()),
          "a split names a feature that the model lacks");
  const Column* column = features.sparse ? nullptr : &features.columns[node.feature];
  const bool is_text = column != nullptr && column->type == Column::Type::kText;
  require(is_text != node.categories.empty(), "a split does not suit the type of its feature");
  require(!node.exact || (!is_text && narrow(*node.exact) == node.value),
          "an exact threshold does not round to its node's value");
  require(!is_text || (std::ranges::is_sorted(node.categories) &&
                       node.categories.back() < column->categories.size()),
          "a split's categories are not those of its feature, in order");
}

void read_shares(const Json& json, size_t classes, Node& node) {
  const std::vector<uint32_t> labels = json.at(0);
  const std::vector<float> values = json.at(1);
  require(node.is_leaf() && labels.size() == values.size() &&
              std::ranges::adjacent_find(labels, std::greater_equal()) == labels.end() &&
              (labels.empty() || labels.back() < classes),
          "`shares` are not those of a leaf's classes, in order");
  std::vector<ClassShare> shares(labels.size());
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = {labels[i], values[i]};
  ClassLeaf::store(shares, node);
}

Tree read_tree(const Json& json, const Schema& features, const Ensemble& ensemble) {
  Tree tree(json.at("left").size());
  require(!tree.empty(), "a tree has no nodes");
  const auto read = [&](const char* name, auto store) {
    const Json& values = json.at(name);
    require(values.is_array() && values.size() == tree.size(), "a tree's arrays differ in length");
    for (size_t id = 0; id < tree.size(); ++id) store(tree[id], values[id]);
  };
  read("left", [](Node& node, const Json& value) { node.left = value; });
  read("feature", [](Node& node, const Json& value) { node.feature = value; });
  read("value", [](Node& node, const Json& value) { node.value = narrow(value); });
  read("missing_left", [](Node& node, const Json& value) { node.missing_left = value != 0; });
  read("gain", [](Node& node, const Json& value) { node.gain = narrow(value); });
  read("cover", [](Node& node, const Json& value) { node.cover = narrow(value); });
  const auto read_by_node = [&](const char* name, auto store) {
    const Json& values = json.at(name);
    for (auto value = values.begin(); value != values.end(); ++value) {
      const size_t id = std::strtoul(value.key().c_str(), nullptr, 10);
      require(id < tree.size(), fmt::format("`{}` names a node that the tree lacks", name));
      store(tree[id], *value);
    }
  };
  read_by_node("categories", [](Node& node, const Json& value) {
    require(!node.is_leaf(), "a leaf has categories");
    value.get_to(node.categories);
  });
  if (ensemble.kind == EnsembleKind::kClassLeaves) {
    read_by_node("shares", [&](Node& node, const Json& value) {
      read_shares(value, ensemble.outputs(), node);
    });
  }
  read_by_node("exact", [](Node& node, const Json& value) { node.exact = value.get<double>(); });
  std::vector<uint32_t> parents(tree.size());
  for (size_t id = 0; id < tree.size(); ++id) {
    const Node& node = tree[id];
    require(parents[id] == (id == 0 ? 0 : 1), "a node has not exactly one parent");
    if (node.is_leaf()) continue;
    require(node.left > id && node.left < tree.size() - 1, "children do not follow their parent");
    ++parents[node.left];
    ++parents[node.left + 1];
    check_split(node, features);
  }
  return tree;
}

}  // namespace

std::string name_of(uint32_t feature, const Schema& features) {
  return features.sparse ? std::to_string(feature + features.index_base)
                         : features.columns[feature].name;
}

void describe(const Ensemble& ensemble, double unit, const Schema& features, Output& output) {
  if (!fits_format_1(ensemble, unit, features)) output.result["format"] = 2;
  output.result["forest"] = ensemble.is_forest();
  output.result["rounds"] = ensemble.rounds();
  output.result[gives_margins(ensemble.kind) ? "base" : "prior"] = ensemble.bases;
  if (unit != 1) output.result["unit"] = unit;
  describe_importance(ensemble, features, output);
  std::string text;
  for (const Tree& tree : ensemble.trees) {
    text.append(text.empty() ? "[\n    " : ",\n    ").append(tree_text(tree, ensemble.kind));
  }
  output.members.emplace_back("trees", std::move(text += "\n  ]"));
}

Ensemble read_ensemble(const Json& result) {
  const Schema features = read_columns(result);
  const Target target = Target::read(result);
  const bool has_prior = target.task != Task::kRegression && result.contains("prior");
  Ensemble ensemble{.bases = result.at(has_prior ? "prior" : "base")};
  if (has_prior) {
    ensemble.kind =
        target.task == Task::kBinary ? EnsembleKind::kMeanProbability : EnsembleKind::kClassLeaves;
  } else if (result.at("forest").get<bool>()) {
    ensemble.kind = EnsembleKind::kMeanMargin;
  }
  require(features.sparse || !features.columns.empty(), "there are no features");
  require(ensemble.outputs() == target.outputs(), "`base` or `prior` does not fit the classes");
  for (const Json& tree : result.at("trees")) {
    ensemble.trees.push_back(read_tree(tree, features, ensemble));
  }
  require(ensemble.trees.size() % ensemble.round_size() == 0, "the last round lacks some classes");
  return ensemble;
}

double read_unit(const Json& result) {
  const double unit = result.value("unit", 1.0);
  require(unit > 0, "`unit` is not above 0");
  return unit;
}

TreeScorer::TreeScorer(const Json& result)
    : task_(Target::read(result).task),
      ensemble_(read_ensemble(result)),
      scale_(read_unit(result) * ensemble_.scale()),
      evaluator_(ensemble_.trees, ensemble_.outputs(), read_columns(result).sparse) {
  signature = Target::read(result).signature(read_columns(result));
  // The evaluator has its own copy of all but class leaves.
  if (ensemble_.kind != EnsembleKind::kClassLeaves) ensemble_.trees = std::vector<Tree>();
}

void TreeScorer::score(Table table, std::span<double> out) const {
  const size_t count = table.rows;
  if (count == 0) return;
  const KeyMatrix rows = KeyMatrix::of(std::move(table), signature.features);
  const EnsembleKind kind = ensemble_.kind;
  const size_t outputs = ensemble_.outputs();
  std::vector<float> sums(sums_per_row(kind, outputs) * rows.padded());
  add_leaves(kind, outputs, evaluator_, ensemble_.trees, rows, sums.data());
  combine_leaves<double>(kind, ensemble_.bases, scale_, sums.data(), rows.padded(), count,
                         out.last(outputs * count).data());
  if (gives_margins(kind)) {
    finish_scores(task_, count, out);
  } else if (task_ == Task::kBinary) {
    for (size_t r = 0; r < count; ++r) out[r] = 1 - out[count + r];
  }
}

}  // namespace bsp::apps::gbdt
