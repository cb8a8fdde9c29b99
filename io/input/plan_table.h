// Plans the reading of delimited text.
#pragma once

#include "io/input/flags.h"
#include "io/input/sample.h"

namespace bsp::io {

// Settles dialect and columns by `head`, which is that of the file `model`, and then finds where
// the rows of every file start.
void plan_table(Storage& storage, const ReaderFlags& flags, const Head& head, int model,
                proto::InputPlan& plan);

}  // namespace bsp::io
