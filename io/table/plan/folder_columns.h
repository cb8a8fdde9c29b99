// Hive, Spark and pandas take a column out of the files, and name their folders COLUMN=VALUE.
#pragma once

#include "proto/input.pb.h"

namespace bsp::io {

// Appends a field for each such column that the files do not have themselves. Returns those that
// have one value, in the very path that the user gave: they say where the input is, no more.
std::vector<proto::InputPlan::Field*> add_folder_fields(proto::InputPlan& plan);

// The fields that are cells of a row. They come first.
inline int cells_in_a_row(const proto::InputPlan& plan) {
  int cells = plan.fields_size();
  while (cells > 0 && !plan.fields(cells - 1).folder_cells().empty()) --cells;
  return cells;
}

}  // namespace bsp::io
