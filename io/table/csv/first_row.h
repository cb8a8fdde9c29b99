// Signs of a header that does not plainly read as one. `first` is its place in the sample.
#pragma once

#include <optional>

#include "io/table/text/file_head.h"

namespace bsp::io {

// Names such as 400,410,420 or, from pandas, 0,1,2.
bool counts_up(const Sample& rows, size_t first);

bool is_year(std::string_view cell);
// How many years the row names, as in country,code,2019,2020. None if it has any other number, or
// if the rows below have such years too.
size_t years_named(const Sample& rows, size_t first);

// Among text alone, a name does not come again in its column, whereas categories do. Nor does it
// hold digits, whereas dates and prices do. One unseen cell may be just a rare category.
// Nothing if that leaves it open.
std::optional<bool> stands_out(const Sample& rows, size_t first);

}  // namespace bsp::io
