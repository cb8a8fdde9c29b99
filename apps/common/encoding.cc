#include "apps/common/encoding.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <unordered_map>

#include "bsp/detail/equal_categories.h"

namespace bsp::apps {
namespace {

constexpr const char* kNoFeatures = "the input has no column to use as a feature";

size_t count_indicators(const Column& column) {
  return column.categories.size() + (column.missing > 0 ? 1 : 0);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == ',' || c == '_' || c == '.' || c == '-';
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// Returns the names of the columns that it has changed. Ids have no units.
std::vector<std::string> adopt_new_units(const Schema& input, const Model& model, Schema& columns) {
  std::unordered_map<std::string_view, Column*> known;
  for (Column& column : columns.columns) known[column.name] = &column;
  for (const auto& id : model.result().value("ids", std::vector<std::string>())) known.erase(id);
  std::vector<std::string> names;
  for (const Column& now : input.columns) {
    const auto found = known.find(now.name);
    if (found == known.end() || is_constant(now)) continue;
    Column& old = *found->second;
    if (!has_new_units({old.mean, old.stddev}, {now.mean, now.stddev})) continue;
    old.min = old.max = old.mean = now.mean;
    old.stddev = now.stddev;
    names.push_back(now.name);
  }
  return names;
}

}  // namespace

// A model's schema has no rows, and passed this check when the model was trained.
void refuse_varied_text(const Schema& schema) {
  const double repeats = mean_weight(schema);
  std::vector<std::string_view> names;
  for (const Column& column : schema.columns) {
    if (column.role != Column::Role::kFeature || !is_text(column)) continue;
    if (column.time == Column::Time::kPart) continue;
    const double cells = std::min(repeats * static_cast<double>(column.count), 1e18);
    if (column.too_many_values ||
        (schema.rows > 0 && too_varied(column.categories.size(), static_cast<uint64_t>(cells)))) {
      names.push_back(column.name);
    }
  }
  if (names.empty()) return;
  refuse(
      "too many distinct values for categories (names or ids?) in the text of "
      "{}; leave {} out with --ignore {}",
      fmt::join(names, ", "), names.size() == 1 ? "it" : "them",
      shell_word(fmt::to_string(fmt::join(names, ","))));
}

bool is_feature(const Column& column, const Schema& schema) {
  return column.role == Column::Role::kFeature && (schema.rows == 0 || column.count > 0);
}

bool too_varied(uint64_t distinct, uint64_t cells) { return distinct > 20 && 2 * distinct > cells; }

Schema only_features(Schema schema) {
  std::erase_if(schema.columns, [&](const Column& column) { return !is_feature(column, schema); });
  if (schema.columns.empty() && schema.sparse_features == 0) throw InputError(kNoFeatures);
  return schema;
}

void level_constants(Table& table, const Schema& schema) {
  for (size_t place = 0; place < table.numbers.size(); ++place) {
    const Column& column = schema.columns[place];
    if (column.role != Column::Role::kFeature) continue;
    if (column.min == column.max || !is_constant(column)) continue;
    const double level = std::clamp(column.mean, column.min, column.max);
    for (double& cell : table.numbers[place]) cell = std::isnan(cell) ? cell : level;
  }
}

std::string list_columns(std::string_view title, const Schema& schema,
                         const std::function<bool(size_t place)>& is_chosen) {
  std::vector<std::string> names;
  for (size_t place = 0; place < schema.columns.size(); ++place) {
    if (!is_chosen(place)) continue;
    const Column& column = schema.columns[place];
    std::string& name = names.emplace_back(column.name);
    if (!column.categories.empty()) name += fmt::format(" ({})", column.categories.size());
  }
  return listing(title, std::move(names));
}

void describe_columns(const Schema& schema, Json& result) {
  if (schema.sparse) {
    result["encoding"] = {{"index_base", schema.index_base}, {"width", schema.sparse_features}};
    return;
  }
  Json columns = Json::array();
  for (const Column& column : schema.columns) {
    if (!is_feature(column, schema)) continue;
    Json& entry = columns.emplace_back(Json{{"name", column.name}});
    if (is_text(column)) {
      entry["categories"] = column.categories;
    } else {
      entry["mean"] = column.mean;
      entry["stddev"] = column.stddev;
    }
    entry["missing_indicator"] = column.missing > 0;
  }
  result["encoding"]["columns"] = std::move(columns);
}

Schema read_columns(const Json& result) {
  const Json& encoding = result.at("encoding");
  if (!encoding.contains("columns")) {
    return {.sparse = true,
            .sparse_features = encoding.at("width"),
            .index_base = encoding.at("index_base")};
  }
  Schema schema;
  for (const Json& entry : encoding.at("columns")) {
    Column& column = schema.columns.emplace_back(Column{.name = entry.at("name")});
    column.missing = entry.at("missing_indicator").get<bool>() ? 1 : 0;
    if (entry.contains("categories")) {
      column.type = Column::Type::kText;
      entry.at("categories").get_to(column.categories);
    } else {
      column.min = column.max = column.mean = entry.at("mean");
      column.stddev = entry.at("stddev");
    }
    if (!std::ranges::is_sorted(column.categories)) {
      refuse("the categories of '{}' are not sorted", column.name);
    }
  }
  return schema;
}

std::vector<std::string> new_categories(const Column& input, const Column& model) {
  std::vector<std::string> categories;
  std::ranges::set_difference(input.categories, model.categories, std::back_inserter(categories));
  const detail::EqualCategories equal(model.categories);
  std::erase_if(categories, [&](const std::string& category) {
    const auto value = detail::EqualCategories::value_of(category);
    return value && equal.find(*value);
  });
  return categories;
}

Schema continued_columns(const Schema& input, const Model& model) {
  Schema columns = read_columns(model.result());
  adopt_new_units(input, model, columns);
  return columns;
}

std::string list_new_units(const Schema& input, const Model& model) {
  Schema columns = read_columns(model.result());
  return listing("Scaled anew, as their values are far from those that --model knows",
                 adopt_new_units(input, model, columns));
}

std::string unknown_to_model(const Schema& input, const Schema& model) {
  std::unordered_map<std::string_view, const Column*> known;
  for (const Column& column : model.columns) known[column.name] = &column;
  std::vector<std::string> columns;
  std::vector<std::string> categories;
  for (const Column& column : input.columns) {
    if (!is_feature(column, input)) continue;
    const auto twin = known.find(column.name);
    if (twin == known.end()) {
      columns.push_back(column.name);
      continue;
    }
    const size_t count = new_categories(column, *twin->second).size();
    if (count > 0) categories.push_back(fmt::format("{} ({})", column.name, count));
  }
  std::vector<std::string> indices;
  if (input.index_base < model.index_base) indices.emplace_back("0");
  const uint64_t end = uint64_t{model.index_base} + model.sparse_features;
  if (uint64_t{input.index_base} + input.sparse_features > end) {
    indices.push_back(fmt::format("{} and above", end));
  }
  return listing("Columns that --model lacks, and so left out", columns) +
         listing("Categories that --model lacks, and so not learnt", categories) +
         listing("Features that --model lacks, and so left out", indices);
}

Encoding::Encoding(const Schema& schema) : schema_(schema), sparse_width_(schema.sparse_features) {
  refuse_varied_text(schema);
  for (size_t index = 0; index < schema.columns.size(); ++index) {
    const Column& column = schema.columns[index];
    if (!is_feature(column, schema)) continue;
    if (!is_text(column)) dense_columns_.push_back(index);
    const size_t count = count_indicators(column);
    if (count > 0) indicators_.push_back({index, static_cast<uint32_t>(sparse_width_)});
    sparse_width_ += count;
  }
  if (width() == 0) throw InputError(kNoFeatures);
}

std::vector<TextFeatures> Encoding::text_features() const {
  std::vector<TextFeatures> texts;
  for (const auto& [index, first] : indicators_) {
    const Column& column = schema_.columns[index];
    const size_t start = dense_width() + first;
    if (is_text(column)) texts.push_back({column.name, start, start + count_indicators(column)});
  }
  return texts;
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
      const int32_t code = is_text(column)                         ? table.codes[index][row]
                           : std::isnan(table.numbers[index][row]) ? kMissing
                                                                   : kUnseen;
      if (code >= 0) {
        rows.indices.push_back(first + code);
      } else if (code == kMissing && column.missing > 0) {
        rows.indices.push_back(first + column.categories.size());
      }
    }
    rows.offsets.push_back(rows.indices.size());
  }
  rows.values.assign(rows.indices.size(), 1);
  return rows;
}

std::string Encoding::name(size_t feature) const {
  if (feature < dense_width()) return column(feature).name;
  feature -= dense_width();
  if (schema_.sparse) return std::to_string(feature + schema_.index_base);
  const auto [index, first] =
      *std::prev(std::ranges::upper_bound(indicators_, feature, {}, &Indicators::first));
  const Column& column = schema_.columns[index];
  if (feature - first == column.categories.size()) return column.name + ":missing";
  return fmt::format("{}={}", column.name, column.categories[feature - first]);
}

void Encoding::describe(Output& output) const {
  describe_columns(schema_, output.result);
  const auto name_of = [this](size_t feature) { return name(feature); };
  output.members.emplace_back("features",
                              json_array(std::views::iota(size_t{0}, width()), name_of));
}

std::string Encoding::summary() const {
  const auto list = [this](std::string_view title, const auto& is_chosen) {
    return list_columns(title, schema_, [&](size_t place) {
      const Column& own = schema_.columns[place];
      return own.role == Column::Role::kFeature && is_chosen(own);
    });
  };
  const auto is_empty = [this](const Column& own) { return !is_feature(own, schema_); };
  return list("Left out, as they have no values", is_empty) +
         list("One feature for each category",
              [&](const Column& own) { return !is_empty(own) && is_text(own); }) +
         list("Gaps filled with the mean, plus an indicator", [&](const Column& own) {
           return !is_empty(own) && !is_text(own) && own.missing > 0;
         });
}

}  // namespace bsp::apps
