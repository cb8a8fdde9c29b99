// What a model can know of the labels without any feature.
#pragma once

#include <span>
#include <vector>

#include "apps/common/objective.h"
#include "bsp/reduce.h"
#include "bsp/table.h"

namespace bsp::apps {

// What to subtract from a regression's labels, so that rounding keeps their differences.
double label_shift(const Schema& schema, Task task);

// A field for a Partial.
struct LabelSums {
  Sum<double> weight;
  SumArray<double> labels;  // The weight of each class, or the weighted sum of the values.

  // T is float or double.
  template <class T>
  void add(const LabelView<T>& outcomes);

  // Each output's score in the best model without features. Throws an InputError at one class.
  std::vector<double> plain_scores(Task task) const;
  // For classes: that model's mean log-loss.
  double entropy() const;
};

}  // namespace bsp::apps
