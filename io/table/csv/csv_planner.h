// Plans the reading of delimited text.
#pragma once

#include "io/table/plan/source.h"

namespace bsp::io {

// Settles dialect and columns by the head, and then finds where the rows of every file start.
void plan_csv(PlanContext& context);

}  // namespace bsp::io
