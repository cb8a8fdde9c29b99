// Judges by a file's first lines how it is written.
#pragma once

#include <string>

#include "io/table/text/file_head.h"

namespace bsp::io {

// `dialect` has what the user said about comments.
std::string sniff_delimiter(const FileHead& head, proto::Dialect dialect);

// Without the lines at the end that may be a footer, as they have no say in how the rows are read.
Sample without_footer(Sample rows);

// The most frequent number of cells.
size_t usual_width(const Sample& rows);

}  // namespace bsp::io
