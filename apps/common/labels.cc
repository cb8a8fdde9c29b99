#include "apps/common/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "apps/common/encoding.h"

namespace bsp::apps {
namespace {

constexpr size_t kMostUnaskedClasses = 100;

bool is_whole(double value) { return value == std::trunc(value) && std::abs(value) < 0x1p53; }

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

size_t find_label(const Schema& schema) {
  if (const auto column = schema.find(Column::Role::kLabel)) return *column;
  throw InputError("name the column to predict with --label");
}

}  // namespace

void LabelOptions::declare(Flags& flags) {
  flags.add("task", task, "What the labels are, where they leave it open")
      .one_of({"binary", "multiclass", "regression"})
      .shapes_loading();
  flags.add("positive", positive, "The positive label (default: the greater of two)")
      .shapes_loading();
}

Classes::Classes(const Schema& schema, const LabelOptions& options)
    : column_(find_label(schema)), label_(schema.columns[column_]) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("the label '{}' {}", label_.name, why));
  };
  if (options.task == "regression") {
    throw InputError("--task regression does not suit this app, which predicts classes");
  }
  if (label_.too_many_values) {
    refuse("has too many distinct values to be classes; is it continuous, or the wrong column?");
  }
  if (distinct() < 2) {
    refuse(fmt::format("has only one class ({}); training needs two or more", list_values()));
  }
  if (options.positive) {
    if (options.task == "multiclass") throw InputError("--positive rules out --task multiclass");
    positive_ = find(*options.positive);
  } else if (distinct() == 2) {
    positive_ = 1;
  } else if (options.task == "binary") {
    refuse(fmt::format("has {} values ({}); set one against the rest with --positive", distinct(),
                       list_values()));
  } else if (!options.task && looks_continuous()) {
    refuse(
        fmt::format("looks continuous, with {} values ({}); if they are classes, add --task "
                    "multiclass",
                    distinct(), list_values()));
  }
}

bool Classes::looks_continuous() const {
  return distinct() > kMostUnaskedClasses || too_varied(distinct(), label_.count) ||
         !std::ranges::all_of(label_.values, is_whole);
}

std::string Classes::spell(size_t value) const {
  return is_text() ? label_.categories[value] : fmt::to_string(label_.values[value]);
}

std::string Classes::list_values() const {
  constexpr size_t kShown = 5;
  std::vector<std::string> shown;
  for (size_t value = 0; value < std::min(distinct(), kShown); ++value) {
    shown.push_back(spell(value));
  }
  if (distinct() > kShown) shown.emplace_back("...");
  return fmt::to_string(fmt::join(shown, ", "));
}

size_t Classes::find(const std::string& text) const {
  const std::optional<double> number = parse_number(text);
  for (size_t value = 0; value < distinct(); ++value) {
    if (is_text() ? label_.categories[value] == text : label_.values[value] == number) return value;
  }
  throw InputError(fmt::format("--positive {} is no value of the label '{}', which has {}", text,
                               label_.name, list_values()));
}

std::vector<int32_t> Classes::of_rows(const Table& table) const {
  std::vector<int32_t> classes(table.rows);
  for (size_t row = 0; row < table.rows; ++row) {
    const size_t value =
        is_text() ? table.codes[column_][row]
                  : std::ranges::lower_bound(label_.values, table.numbers[column_][row]) -
                        label_.values.begin();
    classes[row] = static_cast<int32_t>(positive_ ? value == *positive_ : value);
  }
  return classes;
}

Json Classes::names() const {
  const auto name = [&](size_t value) -> Json {
    if (is_text()) return label_.categories[value];
    const double number = label_.values[value];
    return is_whole(number) ? Json(static_cast<int64_t>(number)) : Json(number);
  };
  if (positive_) {
    const Json negative = distinct() == 2 ? name(1 - *positive_) : Json("not " + spell(*positive_));
    return Json::array({negative, name(*positive_)});
  }
  Json names = Json::array();
  for (size_t value = 0; value < distinct(); ++value) names.push_back(name(value));
  return names;
}

double total_weight(const Schema& schema) {
  const auto index = schema.find(Column::Role::kWeight);
  if (!index) return static_cast<double>(schema.rows);
  const Column& column = schema.columns[*index];
  if (column.type != Column::Type::kNumber || column.missing > 0 || column.min < 0 ||
      column.max == 0) {
    throw InputError(fmt::format(
        "the weight '{}' must be a number of at least 0 in every row, and above 0 in some",
        column.name));
  }
  return column.mean * static_cast<double>(column.count);
}

}  // namespace bsp::apps
