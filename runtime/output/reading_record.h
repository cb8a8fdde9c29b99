// What a result.json says of how the input was read, so that new rows are read alike.
#pragma once

#include "bsp/output.h"
#include "proto/input.pb.h"

namespace bsp::runtime {

// Records the words for missing cells and the notations of times, with a model.
void record_reading(const proto::Layout& layout, Json& result);
// Adds `unseen_cells`, if cells of a scored or a validation input were.
void record_unseen(const proto::Layout& layout, Json& result);

// For scoring: `model` has the columns that the scorer takes.
void recall_reading(const Json& result, proto::Layout& model);
// For a warm start, whose rows may span too little to get these parts unasked.
void recall_time_parts(const Json& result, proto::InputOptions& input);

}  // namespace bsp::runtime
