// Input whose columns are dictated: by a model that scores it, or by the training input that it
// validates. Both are given as the training input's layout.
#pragma once

#include "io/table/input.h"

namespace bsp::io {

// Null unless the plan is for scoring.
const proto::Layout* model_of(const proto::InputPlan& plan);

// What a plan tells of its layout before any row is read. The types are guesses.
proto::Layout guessed_layout(const proto::InputPlan& plan);

proto::ColumnMode mode_for(const proto::Column& column);

// Takes a layout with the columns in file order, and gives it those of the model.
void arrange_like_model(const proto::InputPlan& plan, const proto::Layout& model,
                        proto::Layout& layout);

// A label or weight that the files lack is missing in every row.
void fill_absent_columns(const proto::Layout& layout, Rows& rows);

}  // namespace bsp::io
