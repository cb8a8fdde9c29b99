// What the job's summary says about its input.
#pragma once

#include <span>
#include <string>

#include "io/table/column_total.h"

namespace bsp::io {

// The advice that follows the error for a bad row. It suggests skipping rows only if no flag would
// make them readable.
std::string bad_row_advice(const proto::InputPlan& plan, const proto::SurveyReport& total,
                           uint64_t good_rows, const proto::ReportedLine& row);

// Notes the columns' types, with any warnings. The layout has the columns already.
void note_columns(const proto::InputPlan& plan, std::span<const ColumnTotal> columns,
                  proto::Layout& layout);
// The lines that were passed over.
void note_lines(const proto::InputPlan& plan, const proto::SurveyReport& total,
                proto::Layout& layout);

}  // namespace bsp::io
