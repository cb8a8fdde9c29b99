// Row weights for the apps that train in mini-batches. Their optimisers even out the sizes of
// gradients, so a row of weight 100 that comes once in an epoch would not act as 100 rows do. Such
// a row is therefore repeated, as far as that is cheap.
#pragma once

#include "apps/common/training.h"

namespace bsp::apps {

// How many rows of the input one row of a batch stands for: 1, unless the total weight is large.
double weight_unit(const Schema& schema);

// Repeats the heavy training rows, and shares each one's weight among its copies. All weights are
// then counted in weight_unit(). Where that is 1, whole numbers give exactly the repeated rows.
void repeat_heavy_rows(TrainingSplit& split, const Schema& schema);

}  // namespace bsp::apps
