#include "io/table/plan/folder_columns.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "io/table/columns/cells.h"

namespace bsp::io {
namespace {

// Hive writes %2F for a slash, and so on.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_code = text[at] == '%' && at + 2 < text.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_code ? static_cast<char>(byte) : text[at];
    at += is_code ? 2 : 0;
  }
  return decoded;
}

// The value as the files would have it in a cell.
std::string cell_for(std::string value, const proto::Dialect& dialect) {
  if (value == "__HIVE_DEFAULT_PARTITION__") return "";
  if (value == "NA" && dialect.quotes() != proto::Dialect::NONE) return "\"NA\"";
  if (dialect.decimal_comma() && parse_number(value)) std::ranges::replace(value, '.', ',');
  return value;
}

// Whether the user has spelled out this folder.
bool is_in_given_path(std::string_view folder, const proto::InputPlan& plan) {
  return std::ranges::any_of(plan.options().paths(), [&](std::string_view path) {
    return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
  });
}

struct FolderColumn {
  std::string name;
  std::vector<std::string> cells;  // For each folder.
  bool is_given = true;
};

std::vector<FolderColumn> find_folder_columns(const proto::InputPlan& plan) {
  std::vector<FolderColumn> columns;
  std::map<std::string, size_t> places;
  for (int folder = 0; folder < plan.folders_size(); ++folder) {
    const std::string_view path = plan.folders(folder);
    for (size_t from = 0, to = 0; (to = path.find('/', from)) != path.npos; from = to + 1) {
      const std::string_view name = path.substr(from, to - from);
      const size_t equals = name.find('=');
      if (equals == 0 || equals == name.npos) continue;
      if (find_non_text(percent_decoded(name)) != name.npos) continue;
      const auto [place, is_new] =
          places.try_emplace(percent_decoded(name.substr(0, equals)), columns.size());
      if (is_new) columns.push_back({place->first, std::vector<std::string>(plan.folders_size())});
      FolderColumn& column = columns[place->second];
      column.cells[folder] = cell_for(percent_decoded(name.substr(equals + 1)), plan.dialect());
      column.is_given = column.is_given && is_in_given_path(path.substr(0, to), plan);
    }
  }
  return columns;
}

}  // namespace

std::vector<proto::InputPlan::Field*> add_folder_fields(proto::InputPlan& plan) {
  std::vector<proto::InputPlan::Field*> constant;
  for (const FolderColumn& column : find_folder_columns(plan)) {
    const auto has_its_name = [&](const proto::InputPlan::Field& field) {
      return strcasecmp(field.name().c_str(), column.name.c_str()) == 0;
    };
    if (std::ranges::any_of(plan.fields(), has_its_name)) continue;
    proto::InputPlan::Field& field = *plan.add_fields();
    field.set_name(column.name);
    field.mutable_folder_cells()->Assign(column.cells.begin(), column.cells.end());
    const bool varies =
        std::ranges::adjacent_find(column.cells, std::not_equal_to()) != column.cells.end();
    if (column.is_given && !varies) constant.push_back(&field);
  }
  return constant;
}

}  // namespace bsp::io
