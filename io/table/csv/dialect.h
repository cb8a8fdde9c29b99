// Settles how a table is written: its comments, delimiter and decimal mark.
#pragma once

#include <string>

#include "io/table/plan/plan_context.h"
#include "io/table/text/file_head.h"

namespace bsp::io {

// Guesses the delimiter. `dialect` has what the user said about comments.
std::string sniff_delimiter(const FileHead& head, proto::Dialect dialect);
// Fills in the plan's dialect, and returns the first rows as that splits them.
Sample settle_dialect(PlanContext& context);

// For the summary.
std::string describe_dialect(const proto::Dialect& dialect);

}  // namespace bsp::io
