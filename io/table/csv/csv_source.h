// The two halves of the source for delimited text.
#pragma once

#include <memory>

#include "io/table/source/table_source.h"

namespace bsp::io {

// Finds the dialect and the columns in the first lines, and then where each file's rows start.
void plan_csv(PlanContext& context);
std::unique_ptr<Parser> make_csv_parser(const ParserSetup& setup);

}  // namespace bsp::io
