// Files of graphs that say what they are, and whose lines could pass for a plain edge list's.
#pragma once

#include "cells.h"

namespace bsp::detail::graph {

inline constexpr std::string_view kDimacsRefusal =
    "this is a DIMACS file, and no edge list; make one of it with: "
    R"(awk '$1 == "a" || $1 == "e" {print $2, $3, $4}' FILE)";

bool is_dimacs_edge(std::span<const std::string_view> cells);
// If the lines are comments and then a problem, such as "p sp 9 20".
void refuse_dimacs(const Lines::Piece& piece);

// Refuses a line that declares a format which is not read, and notes what KONECT's declares.
void read_declaration(const Row& row, std::string_view line, Stretch& stretch);

}  // namespace bsp::detail::graph
