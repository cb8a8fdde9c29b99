#include "apps/common/training.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/common/encoding.h"

namespace bsp::apps {
namespace {

// No step has this number, so the draws are unrelated to any of the app's.
constexpr uint64_t kHoldoutStream = UINT64_MAX;

bool is_held_out(uint64_t row, double fraction, uint64_t seed) {
  return Random(seed, kHoldoutStream, row).uniform() < fraction;
}

[[noreturn]] void refuse_label(const LabelledRows& rows, size_t row, const Schema& schema,
                               std::string_view whose) {
  const size_t place = schema.find(Column::Role::kLabel).value();
  const Column& column = schema.columns[place];
  const auto& codes = rows.table.codes[place];
  const auto& numbers = rows.table.numbers[place];
  const std::string value = !numbers.empty()                    ? fmt::format("{}", numbers[row])
                            : !codes.empty() && codes[row] >= 0 ? column.categories[codes[row]]
                                                                : "a value";
  refuse("the label '{}' has {} in {} rows, which is none of the model's classes", column.name,
         value, whose);
}

LabelledRows with_labels(Table table, const Target& target, const Schema& schema,
                         std::string_view whose) {
  LabelledRows rows{{}, target.labels(table, schema), row_weights(table, schema)};
  rows.table = std::move(table);
  const auto stray = std::ranges::find_if(rows.labels, [](double y) { return std::isnan(y); });
  if (stray != rows.labels.end()) refuse_label(rows, stray - rows.labels.begin(), schema, whose);
  return rows;
}

// A small input may grow to so many rows and cells.
constexpr double kMostRows = 32768;
constexpr double kMostCells = 4e6;
// A copy in a large input has at least this many mean weights, which adds at most a quarter.
constexpr double kHeavy = 4;
constexpr double kLightest = 1e-15;  // The apps sum weights in floats, and divide by the sums.

// The weight of a copy, at which the whole input would have as many rows as it may grow to.
double affordable_weight(const Schema& schema) {
  const double rows = std::min(kMostRows, kMostCells / static_cast<double>(schema.columns.size()));
  return mean_weight(schema) * (static_cast<double>(schema.rows) / rows);
}

}  // namespace

void TrainingOptions::declare(Flags& flags, std::string_view rounds) {
  flags.add("holdout", holdout, "Share of the rows to validate on, and not to train on")
      .between(0, 0.9);
  flags.add("early-stopping", patience,
            fmt::format("Stop after so many {} with no better validation loss, and keep the best "
                        "model; 0 never does",
                        rounds));
  flags.add("model", model, "An earlier output of this app to start from");
}

void TrainingOptions::check(const Schema& schema, std::string_view app) const {
  if (holdout > 0 && schema.validation_rows > 0) {
    refuse(
        "--holdout cannot go with --validation, --folds or --bags, which bring their own rows to "
        "validate on");
  }
  if (patience > 0 && !validates(schema)) {
    refuse("--early-stopping needs rows to judge by: add --validation, --holdout or --folds");
  }
  if (model && model.result().at("app") != app) {
    refuse("--model: {} cannot start from a model of {}", app,
           model.result().at("app").get<std::string>());
  }
}

void TrainingOptions::hold_out(Table& training, Table& validation, uint64_t seed) const {
  if (holdout == 0) return;
  std::vector<uint32_t> kept;
  std::vector<uint32_t> held;
  for (uint32_t row = 0; row < training.rows; ++row) {
    (is_held_out(training.first_row + row, holdout, seed) ? held : kept).push_back(row);
  }
  validation = select_rows(training, held);
  training = select_rows(training, kept);
}

uint64_t TrainingOptions::training_rows(const Schema& schema, uint64_t seed) const {
  if (holdout == 0) return schema.rows;
  uint64_t held = 0;
  for (uint64_t row = 0; row < schema.rows; ++row) held += is_held_out(row, holdout, seed);
  if (held == 0 || held == schema.rows) {
    refuse("--holdout {} of {} rows leaves none to {} on", holdout, schema.rows,
           held == 0 ? "validate" : "train");
  }
  return schema.rows - held;
}

TrainingSplit split_rows(Table training, Table validation, const Target& target,
                         const TrainingOptions& options, const Context& context) {
  options.hold_out(training, validation, context.seed);
  level_constants(training, context.schema);
  return {with_labels(std::move(training), target, context.schema, "training"),
          with_labels(std::move(validation), target, context.schema, "validation")};
}

Target continued_target(const Schema& schema, const LabelOptions& labels, Learns learns,
                        const Model& model) {
  if (!model) return Target::choose(schema, labels, learns);
  Target target = Target::read(model.result());
  if (labels.task && model.result().value("task", Json()) != *labels.task) {
    refuse("--task {} is not the task of --model", *labels.task);
  }
  if (labels.positive && Target::choose(schema, labels, learns).classes != target.classes) {
    refuse("--model sets {}, unlike --positive", target.text());
  }
  const Column* weight = weight_column(schema);
  target.weight = weight ? weight->name : "";
  const Column& label = label_column(schema);
  target.label = label.name;
  if (target.task == Task::kRegression && is_text(label)) {
    refuse("--model predicts a number, but '{}' is text", label.name);
  }
  return target;
}

bool EarlyStopping::observe(double loss, uint32_t patience) {
  ++rounds_;
  if (patience > 0 && best_ > 0 && !(loss < least_)) return false;
  best_ = rounds_;
  least_ = loss;
  return true;
}

void report_validation(const Metrics& metrics, Output& output) {
  if (metrics.rows == 0) return;
  output.result["validation"] = metrics.json();
  output.summary += fmt::format("Validation on {} rows: {}\n", metrics.rows, metrics.text());
}

void report_ending(std::string_view limit, Output& output, bool seeks_convergence) {
  if (output.stopped == Next::kConverged) {
    output.summary += "Converged.\n";
  } else if (output.stopped == Next::kEarly) {
    output.summary +=
        "Stopped early: the validation loss no longer fell. This is the best model.\n";
  } else if (!seeks_convergence) {
    output.summary += fmt::format("Ran as long as {} and --steps allow.\n", limit);
  } else {
    output.summary +=
        fmt::format("Did not converge within the limit: raise {} or --steps.\n", limit);
  }
}

double weight_unit(const Schema& schema) {
  return std::max(1.0, std::min(affordable_weight(schema), mean_weight(schema)));
}

void repeat_heavy_rows(TrainingSplit& split, const Schema& schema) {
  const double unit = weight_unit(schema);
  for (double& weight : split.validation.weights) weight /= unit;
  LabelledRows& rows = split.training;
  if (rows.weights.empty()) return;

  const double of_copy =
      std::max(1.0, std::min(affordable_weight(schema), kHeavy * mean_weight(schema)));
  std::vector<uint32_t> order;
  LabelledRows repeated;
  for (uint32_t row = 0; row < rows.table.rows; ++row) {
    const auto copies = static_cast<size_t>(std::max(1.0, rows.weights[row] / of_copy));
    const double weight = rows.weights[row] / static_cast<double>(copies) / unit;
    order.insert(order.end(), copies, row);
    repeated.labels.insert(repeated.labels.end(), copies, rows.labels[row]);
    repeated.weights.insert(repeated.weights.end(), copies, std::max(weight, kLightest));
  }
  repeated.table =
      order.size() == rows.table.rows ? std::move(rows.table) : select_rows(rows.table, order);
  rows = std::move(repeated);
}

}  // namespace bsp::apps
