#include "apps/common/label_sums.h"

#include <algorithm>
#include <cmath>

#include "apps/common/encoding.h"

namespace bsp::apps {

double label_shift(const Schema& schema, Task task) {
  if (task != Task::kRegression) return 0;
  return shift_for(schema.columns[schema.find(Column::Role::kLabel).value()]);
}

template <class T>
void LabelSums::add(const LabelView<T>& outcomes) {
  const bool has_classes = outcomes.task != Task::kRegression;
  labels.resize(outcomes.task == Task::kBinary ? 2 : outcomes.outputs);
  for (size_t row = 0; row < outcomes.rows; ++row) {
    const double own = outcomes.weights ? outcomes.weights[row] : 1;
    const double label = outcomes.labels[row];
    weight += own;
    labels[has_classes ? static_cast<size_t>(label) : 0] += has_classes ? own : own * label;
  }
}

template void LabelSums::add(const LabelView<float>&);
template void LabelSums::add(const LabelView<double>&);

std::vector<double> LabelSums::plain_scores(Task task) const {
  if (task == Task::kRegression) return {labels[0] / weight};
  if (std::ranges::count_if(labels, [](double own) { return own > 0; }) < 2) {
    throw InputError("among the rows to train on, there is only one class");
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
