// What the job's summary says about its input.
#pragma once

#include <span>
#include <string>

#include "io/table/column_total.h"

namespace bsp::io {

// "a.csv line 7".
std::string place_of(const proto::InputPlan& plan, const proto::LineRemark& remark);

// What follows the complaint about a bad row. It offers to skip rows only if no flag reads them.
std::string bad_row_advice(const proto::InputPlan& plan, const proto::SurveyReport& total,
                           uint64_t good_rows, const proto::LineRemark& row);

// The types, and what is doubtful about them. The layout has the columns already.
void note_columns(const proto::InputPlan& plan, std::span<const ColumnTotal> columns,
                  proto::Layout& layout);
// The lines that were passed over.
void note_lines(const proto::InputPlan& plan, const proto::SurveyReport& total,
                proto::Layout& layout);

}  // namespace bsp::io
