// The distinct texts of one column of one partition, as its report carries them.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "io/table/columns/dictionary.h"
#include "proto/input.pb.h"
#include "proto/survey.pb.h"

namespace bsp::io {

// Lists these entries of the dictionary.
void list_texts(const Dictionary& dictionary, std::span<const uint32_t> entries,
                proto::ColumnReport& report);

// Adds the report's categories for as long as there is room.
void merge_categories(const proto::ColumnReport& report, Dictionary& all,
                      const std::function<bool()>& is_full);

// The category's code, or kUnseenCategory.
int32_t code_of(const proto::Column& column, std::string_view category);
// The same for each text of the report, with -1 for those that mean missing.
std::vector<int32_t> codes_of(const proto::Column& column, const proto::ColumnReport& report);

}  // namespace bsp::io
