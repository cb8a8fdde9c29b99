#include "apps/common/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/common/scratch.h"

namespace bsp::apps {
namespace {

// As in scikit-learn, so that one certain and wrong prediction leaves the log-loss finite.
constexpr double kLeastProbability = std::numeric_limits<double>::epsilon();

template <class Visit>
void visit_known(const Metrics& metrics, Visit visit) {
  for (const auto& [name, value] : {std::pair{"auc", metrics.auc},
                                    {"logloss", metrics.logloss},
                                    {"accuracy", metrics.accuracy},
                                    {"rmse", metrics.rmse}}) {
    if (!std::isnan(value)) visit(name, value);
  }
}

template <class T>
double weight_of(const LabelView<T>& outcomes, size_t row) {
  return outcomes.weights ? outcomes.weights[row] : 1;
}

// All but the loss, which is the same for scores and for predictions. Above `even`, class 1 wins.
template <class T>
void add_order(const LabelView<T>& outcomes, const T* values, double even,
               MetricSums::Extent extent, MetricSums& out) {
  const size_t rows = outcomes.rows;
  double weight = 0;
  for (size_t r = 0; r < rows; ++r) weight += weight_of(outcomes, r);
  out.rows += rows;
  out.weight += weight;
  if (outcomes.task == Task::kRegression) return;

  double hits = 0;
  for (size_t r = 0; r < rows; ++r) {
    size_t best = 0;
    for (size_t k = 1; k < outcomes.outputs; ++k) {
      if (values[k * rows + r] > values[best * rows + r]) best = k;
    }
    if (outcomes.task == Task::kBinary) best = values[r] > even;
    hits += weight_of(outcomes, r) * (static_cast<T>(best) == outcomes.labels[r]);
  }
  out.hits += hits;
  if (outcomes.task != Task::kBinary || extent != MetricSums::Extent::kAll) return;

  std::vector<AucSketch::Bucket> runs(rows);
  for (size_t r = 0; r < rows; ++r) {
    const double positive = weight_of(outcomes, r) * outcomes.labels[r];
    runs[r] = {values[r], positive, weight_of(outcomes, r) - positive};
  }
  out.ranking.add(std::move(runs));
}

}  // namespace

double Metrics::loss() const { return std::isnan(rmse) ? logloss : rmse; }

Json Metrics::json() const {
  Json json{{"rows", rows}};
  visit_known(*this, [&](const char* name, double value) { json[name] = value; });
  return json;
}

std::string Metrics::text() const {
  std::string text;
  visit_known(*this, [&](const char* name, double value) {
    text += fmt::format("{}{} {:.6g}", text.empty() ? "" : ", ", name, value);
  });
  return text;
}

void Metrics::record(const Context& context, std::string_view prefix) const {
  visit_known(*this, [&](const char* name, double value) {
    context.metric(fmt::format("{}{}", prefix, name), value);
  });
}

template <class T>
void MetricSums::add_scores(const LabelView<T>& outcomes, const T* scores, Extent extent) {
  thread_local Scratch<T> scratch;
  T* copy = scratch.take(outcomes.outputs * outcomes.rows);
  std::copy_n(scores, outcomes.outputs * outcomes.rows, copy);
  loss += activate(outcomes, copy);
  add_order(outcomes, scores, 0, extent, *this);
}

template <class T>
void MetricSums::add_predictions(const LabelView<T>& outcomes, const T* predictions,
                                 Extent extent) {
  if (outcomes.task == Task::kRegression) return add_scores(outcomes, predictions, extent);
  double sum = 0;
  for (size_t r = 0; r < outcomes.rows; ++r) {
    const auto label = static_cast<size_t>(outcomes.labels[r]);
    const double own = outcomes.task == Task::kMulticlass ? predictions[label * outcomes.rows + r]
                       : label == 1                       ? predictions[r]
                                                          : 1.0 - predictions[r];
    sum -= weight_of(outcomes, r) * std::log(std::max(own, kLeastProbability));
  }
  loss += sum;
  add_order(outcomes, predictions, 0.5, extent, *this);
}

template void MetricSums::add_scores(const LabelView<float>&, const float*, Extent);
template void MetricSums::add_scores(const LabelView<double>&, const double*, Extent);
template void MetricSums::add_predictions(const LabelView<float>&, const float*, Extent);
template void MetricSums::add_predictions(const LabelView<double>&, const double*, Extent);

Metrics MetricSums::metrics(Task task) const {
  if (weight == 0) return {.rows = rows};
  if (task == Task::kRegression) return {.rows = rows, .rmse = std::sqrt(2 * loss / weight)};
  return {.rows = rows, .auc = ranking.auc(), .logloss = loss / weight, .accuracy = hits / weight};
}

}  // namespace bsp::apps
