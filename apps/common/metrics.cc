#include "apps/common/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "apps/common/kernel.h"

namespace bsp::apps {
namespace {

using Bucket = AucSketch::Bucket;

constexpr size_t kMostBuckets = 32768;
constexpr double kBucketsOfAClass = 8192;

void absorb(Bucket& into, const Bucket& next) {
  into.positive += next.positive;
  into.negative += next.negative;
}

Bucket total_of(std::span<const Bucket> buckets) {
  Bucket total{};
  for (const Bucket& bucket : buckets) absorb(total, bucket);
  return total;
}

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

// Adds all but the loss. These sums are the same for scores and for predictions. Class 1 is
// predicted where the value is above `even`.
template <class T>
void add_order(const LabelView<T>& view, const T* values, double even, MetricSums::Extent extent,
               MetricSums& out) {
  const size_t rows = view.rows;
  double weight = 0;
  for (size_t r = 0; r < rows; ++r) weight += view.weight(r);
  out.rows += rows;
  out.weight += weight;
  if (view.task == Task::kRegression) return;

  double hits = 0;
  for (size_t r = 0; r < rows; ++r) {
    size_t best = 0;
    for (size_t k = 1; k < view.outputs; ++k) {
      if (values[k * rows + r] > values[best * rows + r]) best = k;
    }
    if (view.task == Task::kBinary) best = values[r] > even;
    hits += view.weight(r) * (static_cast<T>(best) == view.labels[r]);
  }
  out.hits += hits;
  if (view.task != Task::kBinary || extent != MetricSums::Extent::kAll) return;

  std::vector<AucSketch::Bucket> buckets(rows);
  for (size_t r = 0; r < rows; ++r) {
    const double positive = view.weight(r) * view.labels[r];
    buckets[r] = {values[r], positive, view.weight(r) - positive};
  }
  out.auc_sketch.add(std::move(buckets));
}

}  // namespace

void AucSketch::add(std::vector<Bucket> rows) {
  std::erase_if(rows, [](const Bucket& row) { return std::isnan(row.score); });
  std::ranges::sort(rows, {}, &Bucket::score);
  merge(rows);
}

void AucSketch::merge(const std::vector<Bucket>& sorted) {
  if (sorted.empty()) return;
  std::vector<Bucket> all(buckets_.size() + sorted.size());
  std::ranges::merge(buckets_, sorted, all.begin(), {}, &Bucket::score, &Bucket::score);
  size_t last = 0;
  for (const Bucket& bucket : std::span(all).subspan(1)) {
    if (all[last].score == bucket.score) {
      absorb(all[last], bucket);
    } else {
      all[++last] = bucket;
    }
  }
  all.resize(last + 1);
  buckets_ = std::move(all);
  if (buckets_.size() <= kMostBuckets) return;
  pool();
  buckets_.shrink_to_fit();  // Partials are kept between steps, and a sweep has many.
}

void AucSketch::pool() {
  const Bucket total = total_of(buckets_);
  const double most_positive = total.positive / kBucketsOfAClass;
  const double most_negative = total.negative / kBucketsOfAClass;
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < buckets_.size(); first = end) {
    Bucket pooled = buckets_[end++];
    while (end < buckets_.size() && pooled.positive + buckets_[end].positive <= most_positive &&
           pooled.negative + buckets_[end].negative <= most_negative) {
      absorb(pooled, buckets_[end++]);
    }
    // The bucket takes the median score, so that pooling favours neither class.
    const size_t count = end - first;
    pooled.score =
        std::midpoint(buckets_[first + (count - 1) / 2].score, buckets_[first + count / 2].score);
    buckets_[kept++] = pooled;
  }
  buckets_.resize(kept);
}

double AucSketch::auc() const {
  Bucket below{};
  double area = 0;
  for (const Bucket& bucket : buckets_) {
    area += bucket.positive * (below.negative + bucket.negative / 2);
    absorb(below, bucket);
  }
  return area / (below.positive * below.negative);
}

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
void MetricSums::add_scores(const LabelView<T>& view, const T* scores, Extent extent) {
  thread_local Scratch<T> scratch;
  T* copy = scratch.take(view.outputs * view.rows);
  std::copy_n(scores, view.outputs * view.rows, copy);
  loss += activate(view, copy);
  add_order(view, scores, 0, extent, *this);
}

template <class T>
void MetricSums::add_predictions(const LabelView<T>& view, const T* predictions, Extent extent) {
  if (view.task == Task::kRegression) return add_scores(view, predictions, extent);
  double sum = 0;
  for (size_t r = 0; r < view.rows; ++r) {
    const auto label = static_cast<size_t>(view.labels[r]);
    const double own = view.task == Task::kMulticlass ? predictions[label * view.rows + r]
                       : label == 1                   ? predictions[r]
                                                      : 1.0 - predictions[r];
    sum -= view.weight(r) * std::log(std::max(own, kLeastProbability));
  }
  loss += sum;
  add_order(view, predictions, 0.5, extent, *this);
}

template void MetricSums::add_scores(const LabelView<float>&, const float*, Extent);
template void MetricSums::add_scores(const LabelView<double>&, const double*, Extent);
template void MetricSums::add_predictions(const LabelView<float>&, const float*, Extent);
template void MetricSums::add_predictions(const LabelView<double>&, const double*, Extent);

Metrics MetricSums::metrics(Task task) const {
  if (weight == 0) return {.rows = rows};
  if (task == Task::kRegression) return {.rows = rows, .rmse = std::sqrt(2 * loss / weight)};
  return {
      .rows = rows, .auc = auc_sketch.auc(), .logloss = loss / weight, .accuracy = hits / weight};
}

}  // namespace bsp::apps
