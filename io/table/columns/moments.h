// The summary of a numeric column: made for each partition, then merged in partition order.
#pragma once

#include <span>

#include "proto/survey.pb.h"

namespace bsp::io {

// Sets min, max, mean, stddev and weight. NaN is missing. `weights` are above 0, or there are none.
void summarise_numbers(std::span<const double> cells, std::span<const double> weights,
                       proto::ColumnReport& report);
// Sets the sorted distinct values, or `truncated`.
void list_values(std::span<const double> cells, proto::ColumnReport& report);

void merge_moments(proto::ColumnReport& into, const proto::ColumnReport& next);

}  // namespace bsp::io
