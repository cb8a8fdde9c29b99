#include "apps/common/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace bsp::apps {
namespace {

constexpr size_t kMostUnaskedClasses = 100;
constexpr double kNoLabel = std::numeric_limits<double>::quiet_NaN();
constexpr std::array<const char*, 3> kTaskNames = {"binary", "multiclass", "regression"};

bool is_whole(double value) { return value == std::trunc(value) && std::abs(value) < 0x1p53; }

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Task task_for(size_t classes) {
  return classes == 0 ? Task::kRegression : classes == 2 ? Task::kBinary : Task::kMulticlass;
}

class LabelColumn {
 public:
  LabelColumn(const Column& column, double mean_weight)
      : column_(column),
        rows_(static_cast<uint64_t>(std::min(mean_weight * column.count, 1e18))),
        values_(column.categories) {
    for (const double value : column.values) values_.push_back(fmt::to_string(value + 0.0));
  }

  bool is_for_regression(const LabelOptions& options, Learns learns) const {
    if (learns == Learns::kNumbers || options.task == "regression") {
      if (learns == Learns::kClasses) {
        refuse("--task regression does not suit this app, which predicts classes");
      }
      if (options.positive) refuse("--positive rules out --task regression");
      if (is_text(column_)) reject("is text ({}), but regression needs numbers", list());
      return true;
    }
    return learns == Learns::kBoth && is_left_to_the_values(options) && has_amounts();
  }

  void ask_if_open(const LabelOptions& options) const {
    if (!is_left_to_the_values(options) || has_amounts() || looks_like_codes()) return;
    reject(
        "has {} whole numbers ({}); add --task regression if they are amounts, such as "
        "counts or ratings, or --task multiclass if they are codes of classes",
        values_.size(), list());
  }

  void choose_classes(const LabelOptions& options, Target& target) const {
    if (column_.too_many_values) {
      reject("has too many distinct values to be classes; is it continuous, or the wrong column?");
    }
    if (values_.size() < 2) {
      reject("has only one class ({}); training needs two or more", list());
    }
    target.classes = values_;
    if (options.positive) {
      if (options.task == "multiclass") refuse("--positive rules out --task multiclass");
      const size_t positive = find(*options.positive);
      target.one_against_rest = values_.size() > 2;
      target.classes = {
          target.one_against_rest ? "not " + values_[positive] : values_[1 - positive],
          values_[positive]};
    } else if (values_.size() > 2 && options.task == "binary") {
      reject("has {} values ({}); set one against the rest with --positive", values_.size(),
             list());
    } else if (values_.size() > 2 && !options.task && looks_continuous()) {
      reject("looks continuous, with {} values ({}); if they are classes, add --task multiclass",
             values_.size(), list());
    }
  }

 private:
  bool is_left_to_the_values(const LabelOptions& options) const {
    return !options.task && !options.positive && !is_text(column_);
  }

  bool has_amounts() const {
    return column_.too_many_values || (values_.size() != 2 && looks_continuous());
  }

  bool looks_continuous() const {
    return values_.size() > kMostUnaskedClasses || too_varied(values_.size(), rows_) ||
           !std::ranges::all_of(column_.values, is_whole);
  }

  // Codes of classes are numbered from 0 or 1 and about equally common, whereas counts and ratings
  // get rarer towards one end. Codes of unequal classes look like counts, so the user is asked.
  bool looks_like_codes() const {
    constexpr size_t kTooFewForAmounts = 3;
    constexpr size_t kMostCodes = 10;
    if (values_.size() <= kTooFewForAmounts) return true;
    const auto count = static_cast<double>(values_.size());
    const double first = column_.values.front();
    const bool are_numbered =
        (first == 0 || first == 1) && column_.values.back() == first + count - 1;
    const double even_stddev = std::sqrt((count * count - 1) / 12);
    const bool are_even = std::abs(column_.mean - first - (count - 1) / 2) <= 0.2 * even_stddev &&
                          std::abs(column_.stddev - even_stddev) <= 0.1 * even_stddev;
    return values_.size() <= kMostCodes && are_numbered && are_even;
  }

  std::string list() const {
    constexpr size_t kShown = 5;
    return fmt::format("{}{}",
                       fmt::join(std::span(values_).first(std::min(values_.size(), kShown)), ", "),
                       values_.size() > kShown || column_.too_many_values ? ", ..." : "");
  }

  size_t find(const std::string& text) const {
    const std::optional<double> number = parse_number(text);
    for (size_t value = 0; value < values_.size(); ++value) {
      if (is_text(column_) ? values_[value] == text : column_.values[value] == number) return value;
    }
    refuse("--positive {} is no value of the label '{}', which has {}", text, column_.name, list());
  }

  template <class... Arguments>
  [[noreturn]] void reject(fmt::format_string<Arguments...> why, Arguments&&... arguments) const {
    refuse("the label '{}' {}", column_.name,
           fmt::format(why, std::forward<Arguments>(arguments)...));
  }

  const Column& column_;
  uint64_t rows_;  // The number of rows that the weights stand for.
  std::vector<std::string> values_;
};

}  // namespace

void LabelOptions::declare(Flags& flags, Learns learns) {
  Flag& flag = flags.add("task", task, "What the labels are, where they leave it open");
  if (learns == Learns::kNumbers) {
    flag.one_of({"regression"});
    return;
  }
  flag.one_of({kTaskNames.begin(), kTaskNames.end()});
  flags.add("positive", positive, "The positive label (default: the greater of two)");
}

void LabelOptions::check(const Schema& schema, const Model& earlier) const {
  if (!earlier) LabelColumn(label_column(schema), mean_weight(schema)).ask_if_open(*this);
}

Target Target::choose(const Schema& schema, const LabelOptions& options, Learns learns) {
  const auto place = schema.find(Column::Role::kLabel);
  if (!place) refuse("name the column to predict with --label");
  const Column& column = schema.columns[*place];
  Target target{.label = column.name, .label_type = column.type};
  const LabelColumn label(column, mean_weight(schema));
  if (!label.is_for_regression(options, learns)) label.choose_classes(options, target);
  target.task = task_for(target.classes.size());
  if (const Column* weight = weight_column(schema)) target.weight = weight->name;
  return target;
}

Target Target::read(const Json& result) {
  Target target{.label = result.at("label"),
                .weight = result.value("weight", ""),
                .one_against_rest = result.value("one_against_rest", false)};
  for (const Json& name : result.value("classes", Json::array())) {
    target.label_type = name.is_string() ? Column::Type::kText : Column::Type::kNumber;
    target.classes.push_back(name.is_string() ? name.get<std::string>()
                                              : fmt::to_string(name.get<double>()));
  }
  if (target.classes.size() == 1) refuse("the model has only one class");
  target.task = task_for(target.classes.size());
  return target;
}

Target Target::of(const Signature& signature) {
  return {task_for(signature.classes.size()),
          signature.label,
          signature.label_type,
          signature.weight,
          signature.classes,
          signature.one_against_rest};
}

Signature Target::signature(Schema features) const {
  return {std::move(features), label, label_type, weight, classes, one_against_rest};
}

std::vector<double> Target::labels(const Table& table, const Schema& schema) const {
  const size_t place = schema.find(Column::Role::kLabel).value();
  if (task == Task::kRegression) return table.numbers[place];
  const double of_others = one_against_rest ? 0 : kNoLabel;
  std::map<std::string_view, double> by_text;
  std::map<double, double> by_number;
  for (size_t k = one_against_rest ? 1 : 0; k < classes.size(); ++k) {
    by_text[classes[k]] = static_cast<double>(k);
    if (const auto number = parse_number(classes[k]); number && !std::isnan(*number)) {
      by_number[*number] = static_cast<double>(k);
    }
  }
  const auto look_up = [of_others](const auto& known, const auto& value) {
    const auto found = known.find(value);
    return found == known.end() ? of_others : found->second;
  };
  std::vector<double> of_code;
  for (const std::string& text : schema.columns[place].categories) {
    of_code.push_back(look_up(by_text, text));
  }
  std::vector<double> out;
  out.reserve(table.rows);
  for (const int32_t code : table.codes[place]) {
    out.push_back(code >= 0 ? of_code[code] : code == kUnseen ? of_others : kNoLabel);
  }
  for (const double value : table.numbers[place]) {
    out.push_back(std::isnan(value) ? kNoLabel : look_up(by_number, value));
  }
  out.resize(table.rows, kNoLabel);
  return out;
}

void Target::describe(Json& result) const {
  result["task"] = kTaskNames.at(static_cast<size_t>(task));
  result["label"] = label;
  if (!weight.empty()) result["weight"] = weight;
  for (const std::string& name : classes) {
    const auto number = label_type == Column::Type::kNumber ? parse_number(name) : std::nullopt;
    result["classes"].push_back(!number             ? Json(name)
                                : is_whole(*number) ? Json(static_cast<int64_t>(*number))
                                                    : Json(*number));
  }
  if (one_against_rest) result["one_against_rest"] = true;
}

std::string Target::text() const {
  if (task == Task::kRegression) return label;
  if (task == Task::kBinary) return fmt::format("{} against {}", classes[1], classes[0]);
  return fmt::format("{} classes of {}", classes.size(), label);
}

void finish_scores(Task task, size_t rows, std::span<double> out) {
  if (task == Task::kMulticlass) activate<double>({task, out.size() / rows, rows}, out.data());
  if (task != Task::kBinary) return;
  // Computing 1 minus the other probability would lose the digits of a small one.
  for (size_t row = 0; row < rows; ++row) out[row] = -out[rows + row];
  activate<double>({task, 1, 2 * rows}, out.data());
}

std::vector<double> row_weights(const Table& table, const Schema& schema) {
  const auto place = schema.find(Column::Role::kWeight);
  return place ? table.numbers[*place] : std::vector<double>();
}

double label_shift(const Schema& schema, Task task) {
  return task == Task::kRegression ? shift_for(label_column(schema)) : 0;
}

Scale label_scale(const Schema& schema, Task task) {
  if (task != Task::kRegression) return {};
  const Column& label = label_column(schema);
  if (!std::isfinite(label.stddev)) refuse("the label is too large to square; rescale it");
  return {label.mean, label.stddev > 0 ? label.stddev : 1};
}

template <class T>
void LabelSums::add(const LabelView<T>& view) {
  const bool has_classes = view.task != Task::kRegression;
  labels.resize(view.task == Task::kBinary ? 2 : view.outputs);
  for (size_t row = 0; row < view.rows; ++row) {
    const double own = view.weight(row);
    const double label = view.labels[row];
    weight += own;
    labels[has_classes ? static_cast<size_t>(label) : 0] += has_classes ? own : own * label;
  }
}

template void LabelSums::add(const LabelView<float>&);
template void LabelSums::add(const LabelView<double>&);

std::vector<double> LabelSums::plain_scores(Task task) const {
  if (task == Task::kRegression) return {labels[0] / weight};
  if (std::ranges::count_if(labels, [](double own) { return own > 0; }) < 2) {
    refuse("among the rows to train on, there is only one class");
  }
  constexpr double kLeastShare = 1e-9;  // One of many classes may still have none.
  std::vector<double> logs;
  for (const double own : labels) logs.push_back(std::log(std::max(own / weight, kLeastShare)));
  if (task == Task::kBinary) return {logs[1] - logs[0]};
  return logs;
}

double LabelSums::entropy() const {
  double sum = 0;
  for (const double own : labels) sum -= own > 0 ? own / weight * std::log(own / weight) : 0;
  return sum;
}

}  // namespace bsp::apps
