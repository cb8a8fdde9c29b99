// Signs of a header that does not plainly read as one. `first` is its place in the sample.
#pragma once

#include <optional>

#include "io/input/sample.h"

namespace bsp::io {

// Names such as 2019,2020 or 400,410,420 or, from pandas, 0,1,2.
bool counts_up(const Sample& rows, size_t first);

// Among text alone, a name does not come again in its column, whereas categories do. Nor does it
// hold digits, whereas dates and prices do. One unseen cell may be just a rare category.
// Nothing if that leaves it open.
std::optional<bool> stands_out(const Sample& rows, size_t first);

}  // namespace bsp::io
