#include "apps/common/encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "bsp/detail/equal_categories.h"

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

}  // namespace

// A model's schema has no rows, and has passed this test before.
void refuse_varied_text(const Schema& schema) {
  const auto weight = schema.find(Column::Role::kWeight);
  const double repeats = weight ? schema.columns[*weight].mean : 1;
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
  throw InputError(
      fmt::format("too many distinct values for categories (names or ids?) in the text of "
                  "{}; leave {} out with --ignore {}",
                  fmt::join(names, ", "), names.size() == 1 ? "it" : "them",
                  shell_word(fmt::to_string(fmt::join(names, ",")))));
}

bool is_feature(const Column& column, const Schema& schema) {
  return column.role == Column::Role::kFeature && (schema.rows == 0 || column.count > 0);
}

bool too_varied(uint64_t distinct, uint64_t cells) { return distinct > 20 && 2 * distinct > cells; }

// A mean within the spread costs at most a bit where it is. It may also be the work of one wild
// value, and subtracting that would round away all the others.
double shift_for(const Column& column) {
  return std::abs(column.mean) > column.stddev ? std::clamp(column.mean, column.min, column.max)
                                               : 0;
}

std::string listing(std::string_view title, std::vector<std::string> names) {
  constexpr size_t kMostNames = 20;
  if (names.empty()) return "";
  if (names.size() > kMostNames) {
    names[kMostNames] = fmt::format("and {} more", names.size() - kMostNames);
    names.resize(kMostNames + 1);
  }
  return fmt::format("{}: {}\n", title, fmt::join(names, ", "));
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
      throw InputError(fmt::format("the categories of '{}' are not sorted", column.name));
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
  if (feature < dense_columns_.size()) return schema_.columns[dense_columns_[feature]].name;
  feature -= dense_columns_.size();
  if (schema_.sparse) return std::to_string(feature + schema_.index_base);
  const auto [index, first] =
      *std::prev(std::ranges::upper_bound(indicators_, feature, {}, &Indicators::first));
  const Column& column = schema_.columns[index];
  if (feature - first == column.categories.size()) return column.name + ":missing";
  return fmt::format("{}={}", column.name, column.categories[feature - first]);
}

void Encoding::describe(Output& output) const {
  describe_columns(schema_, output.result);
  std::string names;
  for (size_t feature = 0; feature < width(); ++feature) {
    names += feature == 0 ? '[' : ',';
    append_json(names, name(feature));
  }
  output.members.emplace_back("features", std::move(names += ']'));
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
  std::vector<std::string> empty;
  for (const Column& column : schema_.columns) {
    if (column.role == Column::Role::kFeature && !is_feature(column, schema_))
      empty.push_back(column.name);
  }
  return listing("Left out, as they have no values", empty) +
         listing("One feature for each category", texts) +
         listing("Gaps filled with the mean, plus an indicator", gaps);
}

}  // namespace bsp::apps
