#pragma once

#include <memory>
#include <vector>

#include "bsp/model.h"

namespace bsp::runtime {

// Averages the outputs of several models, which outlive it. Null if they take or give different
// things, or predict no label: the mean of two clusters' numbers means nothing.
std::unique_ptr<Scorer> make_mean_scorer(std::vector<const Scorer*> members);

}  // namespace bsp::runtime
