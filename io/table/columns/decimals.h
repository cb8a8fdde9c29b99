// Converts many cells to numbers at a time. Their text must lie in a TextWindow, whose padding it
// loads. Every instruction set gives the same results.
#pragma once

#include "io/table/columns/scan.h"

namespace bsp::io {

// Converts the cells that are short plain decimals, to the very bits that parse_number() gives.
// The others become NaN. Returns false if there are any.
bool parse_short_decimals(const CellRun& cells, char point, double* out);

}  // namespace bsp::io
