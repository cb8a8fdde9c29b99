// What the label and weight columns mean to a model.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/common/objective.h"
#include "bsp/flags.h"
#include "bsp/model.h"

namespace bsp::apps {

// What an app can learn.
enum class Learns { kClasses, kNumbers, kBoth };

struct LabelOptions {
  std::optional<std::string> task;
  std::optional<std::string> positive;

  void declare(Flags& flags, Learns learns);
  // For init(), in an app that learns both: asks for --task if the labels could be classes or
  // amounts. A job that is past init(), as in a checkpoint, goes on with them as classes.
  void check(const Schema& schema, const Model& earlier) const;
};

// What a model predicts. Classes are numbered from 0, and of two, class 1 is the positive one.
struct Target {
  Task task = Task::kRegression;
  std::string label;
  Column::Type label_type = Column::Type::kNumber;
  std::string weight;
  std::vector<std::string> classes;
  bool one_against_rest = false;

  // Throws an InputError unless the label suits the app and the options.
  static Target choose(const Schema& schema, const LabelOptions& options, Learns learns);
  // From what describe() wrote.
  static Target read(const Json& result);
  static Target of(const Signature& signature);

  size_t outputs() const { return task == Task::kMulticlass ? classes.size() : 1; }
  // Each row's class number or value. NaN where the label is missing, or none of the classes.
  std::vector<double> labels(const Table& table, const Schema& schema) const;

  // Adds `task`, `label`, and where they apply `weight` and `classes`.
  void describe(Json& result) const;
  // "yes against no", "3 classes of species" or "price".
  std::string text() const;
  Signature signature(Schema features) const;
};

// For a Scorer: turns the scores at the end of `out` into all that Scorer::score() is to give.
void finish_scores(Task task, size_t rows, std::span<double> out);

// Empty without a weight column. The reader leaves only weights above 0.
std::vector<double> row_weights(const Table& table, const Schema& schema);
// How many rows a row stands for, on average. The reader makes it at least 1.
double mean_weight(const Schema& schema);

}  // namespace bsp::apps
