// Settles how a table is written: its comments, delimiter and decimal mark.
#pragma once

#include <string>

#include "io/table/plan/source.h"

namespace bsp::io {

// Fills in the plan's dialect, and returns the first rows as that splits them.
Sample settle_dialect(PlanContext& context);

// For the summary.
std::string describe_dialect(const proto::Dialect& dialect);

}  // namespace bsp::io
