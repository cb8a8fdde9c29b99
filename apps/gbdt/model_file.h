// The model in result.json and in xgboost.json, and the scorer that `predict` makes of it.
#pragma once

#include <string>

#include "apps/common/labels.h"
#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/spec.h"
#include "apps/gbdt/tree_evaluator.h"

namespace bsp::apps::gbdt {

// Adds `forest`, `rounds`, `base` or `prior`, `importance` and `trees`, and lines of the summary.
// The leaves are multiples of `unit`.
void describe(const Ensemble& ensemble, double unit, const Schema& features, Output& output);
// Throws an InputError if the trees do not fit together, or with the columns and classes.
Ensemble read_ensemble(const Json& result);
double read_unit(const Json& result);
std::string name_of(uint32_t feature, const Schema& features);

// Adds xgboost.json, the same model in XGBoost's format. If XGBoost would predict differently, the
// result and the summary say why there is no such file.
void export_xgboost(const Ensemble& ensemble, const GbdtSpec& spec, Output& output);

class TreeScorer final : public Scorer {
 public:
  explicit TreeScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  Task task_;
  Ensemble ensemble_;
  double scale_;
  TreeEvaluator evaluator_;
};

}  // namespace bsp::apps::gbdt
