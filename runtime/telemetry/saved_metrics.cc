#include "runtime/telemetry/saved_metrics.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/telemetry/telemetry.h"

namespace bsp::runtime {
namespace {

constexpr std::string_view kValidation = "validation_";
constexpr std::array<std::string_view, 4> kLosses{"validation_logloss", "validation_rmse",
                                                  "validation_inertia", "validation_loss"};

auto find_in(auto& values, std::string_view name) {
  return std::ranges::find(values, name, [](const auto& each) -> auto& { return each.first; });
}

void put(SavedMetrics& metrics, std::string_view name, double value) {
  if (const auto found = find_in(metrics.values, name); found != metrics.values.end()) {
    found->second = value;
  } else if (metrics.values.size() < kMostNames) {
    metrics.values.emplace_back(name, value);
  }
}

// An app may measure its saved model once more, and then round differently.
bool is_near(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); }

}  // namespace

void MetricHistory::add(uint64_t step, const proto::StepNote& note) {
  std::optional<double> loss;
  for (const auto& metric : note.metrics()) {
    if (metric.name() != "progress") put(newest_, metric.name(), metric.value());
    if (loss_name_.empty() && std::ranges::count(kLosses, metric.name()) > 0 &&
        newest_.values.size() < kMostNames)
      loss_name_ = metric.name();
    if (!loss_name_.empty() && metric.name() == loss_name_) loss = metric.value();
  }
  if (!loss) return;
  newest_.step = step;
  if (best_.step > 0 && !(*loss < least_loss_)) return;
  best_ = newest_;
  least_loss_ = *loss;
}

std::optional<SavedMetrics> MetricHistory::of_saved_model(
    const std::map<std::string, double>& figures) const {
  SavedMetrics saved{0, newest_.values};
  // A leader that took over after the last round has seen no loss.
  bool differs = loss_name_.empty() && figures.contains("validation_rows");
  if (const auto loss = figures.find(loss_name_); best_.step > 0 && loss != figures.end()) {
    const double last = find_in(newest_.values, loss_name_)->second;
    const bool is_last_nearer =
        std::abs(last - loss->second) < std::abs(least_loss_ - loss->second);
    if (best_.step < newest_.step && is_near(least_loss_, loss->second) && !is_last_nearer) {
      saved = best_;
      differs = true;
    } else if (!is_near(last, loss->second)) {
      saved.values.clear();  // An earlier leader has seen that model's round.
    }
  }
  for (const auto& [name, value] : figures) {
    const auto last = find_in(newest_.values, name);
    const bool is_metric = last != newest_.values.end();
    differs |= is_metric && !is_near(last->second, value);
    if (is_metric || (name.starts_with(kValidation) && name != "validation_rows"))
      put(saved, name, value);
  }
  return differs ? std::optional(std::move(saved)) : std::nullopt;
}

}  // namespace bsp::runtime
