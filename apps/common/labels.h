// What the label and weight columns mean to a model.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/common/encoding.h"
#include "apps/common/objective.h"
#include "bsp/flags.h"
#include "bsp/model.h"
#include "bsp/reduce.h"
#include "bsp/table.h"

namespace bsp::apps {

// What an app can learn.
enum class Learns { kClasses, kNumbers, kBoth };

struct LabelOptions {
  std::optional<std::string> task;
  std::optional<std::string> positive;

  void declare(Flags& flags, Learns learns);
  // For init(), in an app that learns both: asks for --task if the labels could be classes or
  // amounts. A job that is past init(), such as one from a checkpoint, treats them as classes.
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

// For a Scorer: turns the raw scores at the end of `out` into the outputs of Scorer::score().
void finish_scores(Task task, size_t rows, std::span<double> out);

// Empty without a weight column. The reader leaves only weights above 0.
std::vector<double> row_weights(const Table& table, const Schema& schema);

// What to subtract from a regression's labels, so that rounding keeps their differences.
double label_shift(const Schema& schema, Task task);
// A regression that is trained by gradient descent learns standardised labels, so that one learning
// rate suits all units.
Scale label_scale(const Schema& schema, Task task);

// A field for a Partial: what a model can know of the labels without any feature.
struct LabelSums {
  Sum<double> weight;
  SumArray<double> labels;  // The weight of each class, or the weighted sum of the values.

  // T is float or double.
  template <class T>
  void add(const LabelView<T>& view);

  // Each output's score in the best model without features. Throws if there is only one class.
  std::vector<double> plain_scores(Task task) const;
  // For classes: that model's mean log-loss.
  double entropy() const;
};

}  // namespace bsp::apps
