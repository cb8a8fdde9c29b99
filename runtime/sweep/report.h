#pragma once

#include "bsp/output.h"
#include "runtime/sweep/sweep_state.h"

namespace bsp::runtime::sweep {

// Ranks the settings, in result.json and in the summary.
void report(const Plan& plan, const SweepState& sweep_state, Output& output);

// The trials that such a result.json has folders for.
std::vector<size_t> finished_trials(const std::string& result);

}  // namespace bsp::runtime::sweep
