#include "apps/linear/model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "apps/common/labels.h"

namespace bsp::apps {

std::vector<TextFeatures> text_features(const Schema& schema) {
  std::vector<TextFeatures> texts;
  size_t first = Encoding(schema).dense_columns().size();
  for (const Column& column : schema.columns) {
    if (!is_feature(column, schema)) continue;
    const size_t end = first + column.categories.size() + (column.missing > 0 ? 1 : 0);
    if (column.type == Column::Type::kText) texts.push_back({column.name, first, end});
    first = end;
  }
  return texts;
}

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
    throw InputError("the model's features are no list of names");
  }
  const size_t width = names.size();
  if (model.weights.size() != outputs || model.intercepts.size() != outputs ||
      std::ranges::any_of(model.weights, [&](const auto& own) { return own.size() != width; })) {
    throw InputError("the model's weights do not match its features and classes");
  }
  return model;
}

void LinearModel::describe(Output& output) const {
  const bool is_nested = weights.size() > 1;
  output.result["intercept"] = is_nested ? Json(intercepts) : Json(intercepts[0]);
  std::string text;
  constexpr size_t kLongestNumber =
      25;  // Untouched room is free, and growing leaves copies behind.
  text.reserve(weights.size() * weights[0].size() * kLongestNumber);
  for (const std::vector<double>& own : weights) {
    if (is_nested) text += text.empty() ? "[\n    " : ",\n    ";
    append_json(text, own);
  }
  if (is_nested) text += "\n  ]";
  output.members.emplace_back("weights", std::move(text));
}

void LinearModel::score(const Table& table, const SparseRows& sparse, const Schema& schema,
                        double* out) const {
  const Encoding encoding(schema);
  for (size_t k = 0; k < weights.size(); ++k, out += table.rows) {
    std::fill_n(out, table.rows, intercepts[k]);
    const double* weight = weights[k].data();
    for (const size_t index : encoding.dense_columns()) {
      const double* cells = table.numbers[index].data();
      const double factor = *weight++;
      const double mean = schema.columns[index].mean;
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
  if (Encoding(signature.features).width() != model_.weights[0].size()) {
    throw InputError("the model's weights do not match its encoding");
  }
  const Json unseen = result.value("unseen", Json::object());
  for (const TextFeatures& text : text_features(signature.features)) {
    model_.fold_in(text, unseen.value(text.column, 0.0));
  }
}

void LinearScorer::score(Table table, std::span<double> out) const {
  const SparseRows sparse = Encoding(signature.features).take_sparse(table);
  model_.score(table, sparse, signature.features,
               out.last(model_.weights.size() * table.rows).data());
  finish_scores(Target::of(signature).task, table.rows, out);
}

}  // namespace bsp::apps
