// Columns of ids, which may have more values than a dictionary holds and more digits than a double.
#pragma once

#include <string_view>

#include "io/table/columns/cells.h"
#include "io/table/columns/scan.h"
#include "proto/input.pb.h"

namespace bsp::io {

// No user gives this flag to the reader: it is an app's, or its model's.
inline constexpr std::string_view kIdsFlag = "ids";

bool holds_ids(const proto::InputPlan& plan, const proto::InputPlan::Field& field);

// A whole number of up to 13 digits stands for itself, and any other text for a greater one, by
// its hash. One that has lost digits becomes a fraction, for the app to refuse.
// `ids` comes with the cells that are plain numbers, and NaN elsewhere.
void read_ids(const CellRun& cells, const CellReader& reader, double* ids);

}  // namespace bsp::io
