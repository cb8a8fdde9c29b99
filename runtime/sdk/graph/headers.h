// Tells titles and a header from rows, and checks what they say of the columns. Each function takes
// the Stretch of a whole file, and throws an InputError where that could be read in two ways.
#pragma once

#include "cells.h"

namespace bsp::detail::graph {

inline constexpr std::string_view kEdgeOrHeader =
    "this line could be an edge, or the header in which pandas numbers the columns; say "
    "--header no or --header yes";

// Whether the cells include the likes of both "source" and "target".
bool names_both_ends(std::span<const std::string_view> cells);
// pandas calls the columns that have no names 0, 1 and so on, and leaves a gap above its index.
bool numbers_the_columns(std::span<const std::string_view> cells);

// Where ids are numbers: no heading may be an edge, and the first edge no header.
void check_top(const Stretch& file, const GraphOptions& options);
// Where ids are text: how many of the headings are titles or a header.
size_t count_headings(const Stretch& file, const GraphOptions& options);

// Without --columns: they must not show themselves to be other than source, target and weight.
void check_columns(const Stretch& file, const GraphOptions& options);

}  // namespace bsp::detail::graph
