// Judges by a file's first rows whether its numbers have decimal points or decimal commas.
#pragma once

#include <string>

#include "io/table/text/file_head.h"

namespace bsp::io {

// Refuses numbers such as 1,234 where nothing tells what the mark is.
void settle_decimal_mark(const Sample& rows, const std::string& path, proto::Dialect& dialect);

}  // namespace bsp::io
