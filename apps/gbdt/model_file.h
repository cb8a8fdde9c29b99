// The model in result.json, and the scorer that `predict` makes of it.
#pragma once

#include <string>

#include "apps/common/labels.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/tree_evaluator.h"

namespace bsp::apps::gbdt {

// Adds `forest`, `rounds`, `base` or `prior`, `importance` and `trees`, and lines of the summary.
// The leaves are multiples of `unit`.
void describe(const Ensemble& ensemble, double unit, const Schema& features, Output& output);
// Throws an InputError if the trees do not fit together, or with the columns and classes.
Ensemble read_ensemble(const Json& result);
double read_unit(const Json& result);
std::string name_of(uint32_t feature, const Schema& features);

class TreeScorer final : public Scorer {
 public:
  explicit TreeScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  TreeScorer(const Target& target, const Schema& features, Ensemble ensemble, double unit);

  Task task_;
  Ensemble ensemble_;
  double scale_;
  TreeEvaluator walker_;
};

}  // namespace bsp::apps::gbdt
