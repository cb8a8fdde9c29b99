// The columns that the reader derives from one of dates or times: its weekday, month and hour.
#pragma once

#include <span>

#include "bsp/table.h"
#include "proto/input.pb.h"

namespace bsp::io {

// The set of calendar values that these times have. NaN is missing.
uint64_t calendar_values_in(std::span<const double> times);

// Appends the parts that are worth learning from, or that a warm start's model has.
void add_time_parts(const proto::InputOptions& options, int time_column, uint64_t calendar_values,
                    proto::Layout& layout);

// `layout` has the categories.
void fill_time_parts(const proto::Layout& layout, Table& table);

}  // namespace bsp::io
