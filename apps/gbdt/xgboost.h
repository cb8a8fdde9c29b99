#pragma once

#include "apps/gbdt/ensemble.h"
#include "apps/gbdt/spec.h"
#include "bsp/output.h"

namespace bsp::apps::gbdt {

// Adds xgboost.json, the same model in XGBoost's format. If XGBoost would predict differently, the
// result and the summary say why there is no such file.
void export_xgboost(const Ensemble& ensemble, const GbdtSpec& problem, Output& output);

}  // namespace bsp::apps::gbdt
