// Gives a plan its fields: the user's roles for them, and a guess at their types.
#pragma once

#include <span>

#include "io/table/csv/header.h"
#include "io/table/plan/source.h"

namespace bsp::io {

void name_fields(const Names& names, PlanContext& context);

// A wrong guess costs a second survey, and changes no result.
void guess_types(std::span<const SampleRow> rows, const proto::Layout* model,
                 proto::InputPlan& plan);

}  // namespace bsp::io
