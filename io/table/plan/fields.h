// The fields of a plan: the columns that the input has, and what the user wants done with each.
//
// A "model" is the layout of a training input. It dictates the columns of an input that is scored,
// and of one that is used for validation.
#pragma once

#include <string>
#include <vector>

#include "io/table/plan/plan_context.h"

namespace bsp::io {

using Names = std::vector<std::string>;

// Gives the plan a dialect, with what the flags and the model say about how cells are spelled.
proto::Dialect& start_dialect(PlanContext& context);
// Adds a field for each name, and for each folder named COLUMN=VALUE. Then applies the flags that
// name columns, or matches the fields to the model's columns.
void name_fields(const Names& names, PlanContext& context);

bool holds_ids(const proto::InputPlan& plan, const proto::InputPlan::Field& field);
// The fields that become columns of the layout.
std::vector<const proto::InputPlan::Field*> kept_fields(const proto::InputPlan& plan);
// The number of fields that are stored in the files. Those from the folders' names follow them.
int cells_in_a_row(const proto::InputPlan& plan);

// Null unless the plan is for scoring.
const proto::Layout* model_of(const proto::InputPlan& plan);
// How to read a column that the model has.
proto::ColumnMode mode_for(const proto::Column& column);

}  // namespace bsp::io
