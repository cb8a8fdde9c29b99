// Settles what only a whole column can: the order of its dates, and whether one reading fits all
// its numbers. Each function refuses a column that leaves that open.
#pragma once

#include <span>

#include "io/table/column_total.h"

namespace bsp::io {

// For one of the `columns` that was read as dates.
proto::Notation settle_date_order(const proto::InputPlan& plan, const ColumnTotal& column,
                                  std::span<const ColumnTotal> columns);

// For a column that was read as numbers.
void check_number_formats(const proto::InputPlan& plan, const ColumnTotal& column);

// The one order that these signs leave, or else DATES.
proto::Notation proven_date_order(uint32_t signs);

}  // namespace bsp::io
