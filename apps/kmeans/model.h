// Centers as result.json holds them, and as `predict` assigns rows to them.
#pragma once

#include <span>

#include "apps/kmeans/nearest.h"
#include "bsp/model.h"

namespace bsp::apps {

// Adds `encoding`, `features` and `centers`.
void describe_centers(const Points& centers, const Schema& schema, Output& output);
// Throws an InputError unless they fit the features.
Points read_centers(const Json& result);
// Moves the centers of a model with the columns `before` to the same places in the units of `now`.
void convert_units(const Schema& before, const Schema& now, Points& centers);

// Predicts the number of the nearest center, and gives the distance to it.
class ClusterScorer final : public Scorer {
 public:
  explicit ClusterScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  Centers centers_;
};

}  // namespace bsp::apps
