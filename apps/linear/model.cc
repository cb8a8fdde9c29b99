#include "apps/linear/model.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

namespace bsp::apps {

void LinearModel::fold_in(const TextFeatures& text, double unseen) {
  intercepts[0] += unseen;
  for (size_t j = text.first; j < text.end; ++j) weights[0][j] -= unseen;
}

LinearModel LinearModel::read(const Json& result) {
  LinearModel model;
  if (result.at("intercept").is_array()) {
    result.at("weights").get_to(model.weights);
    result.at("intercept").get_to(model.intercepts);
  } else {
    result.at("weights").get_to(model.weights.emplace_back());
    result.at("intercept").get_to(model.intercepts.emplace_back());
  }
  const size_t outputs = Target::read(result).outputs();
  const Json& names = result.at("features");
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) {
    refuse("the model's features are no list of names");
  }
  const size_t width = names.size();
  if (model.weights.size() != outputs || model.intercepts.size() != outputs ||
      std::ranges::any_of(model.weights, [&](const auto& own) { return own.size() != width; })) {
    refuse("the model's weights do not match its features and classes");
  }
  return model;
}

void LinearModel::describe(Output& output) const {
  const bool is_nested = weights.size() > 1;
  output.result["intercept"] = is_nested ? Json(intercepts) : Json(intercepts[0]);
  std::string text;
  // Reserved pages that stay untouched cost nothing, whereas growing would leave copies behind.
  constexpr size_t kLongestNumber = 25;
  text.reserve(weights.size() * weights[0].size() * kLongestNumber);
  for (const std::vector<double>& own : weights) {
    if (is_nested) text += text.empty() ? "[\n    " : ",\n    ";
    append_json(text, own);
  }
  if (is_nested) text += "\n  ]";
  output.members.emplace_back("weights", std::move(text));
}

void LinearModel::score(const Table& table, const SparseRows& sparse, const Encoding& encoding,
                        double* out) const {
  for (size_t k = 0; k < weights.size(); ++k, out += table.rows) {
    std::fill_n(out, table.rows, intercepts[k]);
    const double* weight = weights[k].data();
    for (size_t j = 0; j < encoding.dense_width(); ++j) {
      const double* cells = encoding.cells(table, j).data();
      const double factor = *weight++;
      const double mean = encoding.column(j).mean;
      for (size_t r = 0; r < table.rows; ++r)
        out[r] += factor * (std::isnan(cells[r]) ? mean : cells[r]);
    }
    for (size_t r = 0; r + 1 < sparse.offsets.size(); ++r) {
      double sum = 0;
      for (size_t i = sparse.offsets[r]; i < sparse.offsets[r + 1]; ++i) {
        sum += weight[sparse.indices[i]] * sparse.values[i];
      }
      out[r] += sum;
    }
  }
}

LinearScorer::LinearScorer(const Json& result) : model_(LinearModel::read(result)) {
  signature = Target::read(result).signature(read_columns(result));
  const Encoding encoding(signature.features);
  if (encoding.width() != model_.weights[0].size()) {
    refuse("the model's weights do not match its encoding");
  }
  const Json unseen = result.value("unseen", Json::object());
  for (const TextFeatures& text : encoding.text_features()) {
    model_.fold_in(text, unseen.value(text.column, 0.0));
  }
}

void LinearScorer::score(Table table, std::span<double> out) const {
  const Encoding encoding(signature.features);
  const SparseRows sparse = encoding.take_sparse(table);
  model_.score(table, sparse, encoding, out.last(model_.weights.size() * table.rows).data());
  finish_scores(Target::of(signature).task, table.rows, out);
}

size_t copy_earlier_model(const Json& result, const Target& target, const Schema& schema,
                          std::span<double> point) {
  const LinearModel model = LinearModel::read(result);
  const Target earlier = Target::read(result);
  if (earlier.task != target.task ||
      (target.task == Task::kBinary && earlier.classes != target.classes)) {
    refuse("--model predicts {}, but this job {}", earlier.text(), target.text());
  }
  std::unordered_map<std::string_view, size_t> places(model.weights[0].size());
  size_t place = 0;
  for (const Json& name : result.at("features"))
    places[name.get_ref<const std::string&>()] = place++;

  const Encoding encoding(schema);
  const size_t width = encoding.width();
  std::vector<std::pair<size_t, size_t>> shared;
  for (size_t feature = 0; feature < width; ++feature) {
    const auto found = places.find(encoding.name(feature));
    if (found != places.end()) shared.emplace_back(feature, found->second);
  }
  if (shared.empty()) refuse("--model has none of the input's features");

  for (size_t k = 0; k < target.outputs(); ++k) {
    const size_t from =
        target.outputs() == 1
            ? 0
            : std::ranges::find(earlier.classes, target.classes[k]) - earlier.classes.begin();
    if (from == model.weights.size()) continue;
    double* own = &point[k * (width + 1)];
    for (const auto& [ours, theirs] : shared) own[ours] = model.weights[from][theirs];
    own[width] = model.intercepts[from];
  }
  return shared.size();
}

}  // namespace bsp::apps
