#include "apps/kmeans/options.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace bsp::apps {
namespace {

// Of all centers together. Each process holds several copies, and result.json spells them out.
constexpr uint64_t kMostCells = 50'000'000;
// Fewer cells take too little memory to round them for.
constexpr uint64_t kLeastNarrowedCells = 1'000'000;
constexpr double kHeaviest = 1e15;  // Times a squared distance, it must not overflow.

// Features are not scaled, so a time in seconds would decide the clusters alone.
void refuse_times(const Schema& schema) {
  for (const Column& column : schema.columns) {
    const bool is_time =
        column.time == Column::Time::kDate || column.time == Column::Time::kTimeOfDay;
    if (!is_time || !is_feature(column, schema)) continue;
    throw InputError(
        fmt::format("'{}' holds dates or times, whose seconds would outweigh all other columns; "
                    "leave it out with --ignore, or make categories of it with --categorical",
                    column.name));
  }
}

}  // namespace

void KmeansOptions::declare(Flags& flags) {
  flags.add("k", k, "Number of clusters (default: 8)").between(1, 1'000'000);
  flags.add("iterations", iterations, "Most rounds of Lloyd's algorithm in a run").limits_length();
  flags.add("restarts", restarts, "Runs, each seeded anew; the least inertia wins").at_least(1);
  flags.add("tolerance", tolerance, "Share of the inertia that a round must gain").between(0, 1);
  training.declare(flags, "rounds");
  flags.load_ignores({"iterations", "restarts", "tolerance", "early-stopping"});
}

void KmeansOptions::check(const Schema& schema) const {
  training.check(schema, "kmeans");
  if (k.value_or(clusters()) != clusters()) {
    throw InputError(fmt::format("--k {} differs from the {} centers of --model", *k, clusters()));
  }
  if (const Column* weight = weight_column(schema); weight && weight->max > kHeaviest) {
    throw InputError(
        fmt::format("the weights in '{}' are above {:g}; rescale them", weight->name, kHeaviest));
  }
  const Schema own = training.features(schema);
  refuse_times(own);
  const Points shape = Points::none(Encoding(own));
  if (shape.width > kMostCells) {
    throw InputError(
        fmt::format("the input has {} features, over the limit of {}; hash them into fewer",
                    shape.width, kMostCells));
  }
  const size_t width = own.sparse ? shape.dense_width : shape.width;
  if (clusters() * width > kMostCells) {
    throw InputError(fmt::format("{} centers of {} features are more than {} numbers; lower --k",
                                 clusters(), width, kMostCells));
  }
}

uint64_t KmeansOptions::clusters() const {
  return training.model ? training.model.result().at("centers").size() : k.value_or(8);
}

WeightedPoints WeightedPoints::encode(Table table, const Schema& schema,
                                      const KmeansOptions& options) {
  const Schema own = options.training.features(schema);
  WeightedPoints rows;
  if (table.rows > 0) {
    rows.weights = row_weights(table, schema);
    if (options.training.model) table = conform(std::move(table), schema, own);
  }
  rows.points = Points::encode(table, own);
  table = {};
  if (schema.rows * rows.points.dense_width >= kLeastNarrowedCells) {
    rows.points.narrow_if_harmless(options.clusters());
  }
  return rows;
}

}  // namespace bsp::apps
