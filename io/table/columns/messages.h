// Pieces of the messages with which input is refused.
#pragma once

#include <string>
#include <string_view>

#include "io/base/error.h"

namespace bsp::io {

// The start of some text from a file, in quotes and safe to print.
std::string excerpt(std::string_view text);

// "1 cell", "2 cells".
std::string counted(uint64_t count, std::string_view noun);

// Adds to a list that commas separate.
void append_item(std::string& list, std::string_view item);

}  // namespace bsp::io
