#include "apps/common/encoding.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace bsp::apps {
namespace {

bool is_text(const Column& column) { return column.type == Column::Type::kText; }

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == ',' || c == '_' || c == '.' || c == '-';
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

void refuse_varied_text(const Schema& schema) {
  std::vector<std::string_view> names;
  for (const Column& column : schema.columns) {
    if (column.role != Column::Role::kFeature || !is_text(column)) continue;
    if (column.too_many_values || too_varied(column.categories.size(), column.count)) {
      names.push_back(column.name);
    }
  }
  if (names.empty()) return;
  throw InputError(
      fmt::format("too many distinct values for categories (names, ids or dates?) in the text of "
                  "{}; leave {} out with --ignore {}",
                  fmt::join(names, ", "), names.size() == 1 ? "it" : "them",
                  shell_word(fmt::to_string(fmt::join(names, ",")))));
}

}  // namespace

bool too_varied(uint64_t distinct, uint64_t cells) { return distinct > 20 && 2 * distinct > cells; }

Encoding::Encoding(const Schema& schema) : schema_(schema), sparse_width_(schema.sparse_features) {
  if (schema.rows == 0) throw InputError("the input has no rows");
  refuse_varied_text(schema);
  for (size_t index = 0; index < schema.columns.size(); ++index) {
    const Column& column = schema.columns[index];
    if (column.role != Column::Role::kFeature) continue;
    if (!is_text(column)) dense_columns_.push_back(index);
    const size_t count = column.categories.size() + (column.missing > 0 ? 1 : 0);
    if (count > 0) indicators_.push_back({index, static_cast<uint32_t>(sparse_width_)});
    sparse_width_ += count;
  }
  if (width() == 0) throw InputError("the input has no column to use as a feature");
}

SparseRows Encoding::take_sparse(Table& table) const {
  if (schema_.sparse) return std::move(table.sparse);
  SparseRows rows;
  if (indicators_.empty()) return rows;
  rows.offsets.reserve(table.rows + 1);
  rows.offsets.push_back(0);
  for (size_t row = 0; row < table.rows; ++row) {
    for (const auto& [index, first] : indicators_) {
      const Column& column = schema_.columns[index];
      if (is_text(column)) {
        const int32_t code = table.codes[index][row];
        rows.indices.push_back(first + (code < 0 ? column.categories.size() : code));
      } else if (std::isnan(table.numbers[index][row])) {
        rows.indices.push_back(first);
      }
    }
    rows.offsets.push_back(rows.indices.size());
  }
  rows.values.assign(rows.indices.size(), 1);
  return rows;
}

std::vector<std::string> Encoding::names() const {
  std::vector<std::string> names;
  names.reserve(width());
  for (const size_t index : dense_columns_) names.push_back(schema_.columns[index].name);
  for (size_t index = 0; index < schema_.sparse_features; ++index) {
    names.push_back(std::to_string(index + schema_.index_base));
  }
  for (const Indicators& indicators : indicators_) {
    const Column& column = schema_.columns[indicators.column];
    for (const std::string& category : column.categories) {
      names.push_back(fmt::format("{}={}", column.name, category));
    }
    if (column.missing > 0) names.push_back(column.name + ":missing");
  }
  return names;
}

void Encoding::describe(Json& result) const {
  Json columns = Json::array();
  for (const Column& column : schema_.columns) {
    if (column.role != Column::Role::kFeature) continue;
    Json& entry = columns.emplace_back(Json{{"name", column.name}});
    if (is_text(column)) {
      entry["categories"] = column.categories;
    } else {
      entry["mean"] = column.mean;
    }
    entry["missing_indicator"] = column.missing > 0;
  }
  result["encoding"] =
      schema_.sparse ? Json{{"index_base", schema_.index_base}} : Json{{"columns", columns}};
  result["features"] = names();
}

std::string Encoding::summary() const {
  std::vector<std::string> texts;
  std::vector<std::string> gaps;
  for (const Indicators& indicators : indicators_) {
    const Column& column = schema_.columns[indicators.column];
    if (is_text(column)) {
      texts.push_back(fmt::format("{} ({})", column.name, column.categories.size()));
    } else {
      gaps.push_back(column.name);
    }
  }
  const auto line = [](std::string_view title, std::vector<std::string>& names) -> std::string {
    constexpr size_t kMostNames = 20;
    if (names.empty()) return "";
    if (names.size() > kMostNames) {
      names[kMostNames] = fmt::format("and {} more", names.size() - kMostNames);
      names.resize(kMostNames + 1);
    }
    return fmt::format("{}: {}\n", title, fmt::join(names, ", "));
  };
  return line("One feature for each category", texts) +
         line("Gaps filled with the mean, plus an indicator", gaps);
}

}  // namespace bsp::apps
