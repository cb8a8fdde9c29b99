// What no partition can tell alone: whether words stand at the top of their file, and whether rows
// are alike throughout.
#include <fmt/format.h>

#include <cctype>
#include <set>

#include "cells.h"

namespace bsp::detail::graph {
namespace {

// One for each file.
std::vector<Stretch> join(const std::vector<Stretch>& stretches, const Columns& columns) {
  std::vector<Stretch> files;
  std::vector<std::string_view> cells;
  for (const Stretch& next : stretches) {
    if (files.empty() || files.back().path != next.path) files.push_back({next.path});
    Stretch& file = files.back();
    for (const Stretch::Heading& heading : next.headings) {
      file.headings.push_back(heading);
      if (file.first_row == 0 && file.headings.size() <= kMostHeadings) continue;
      split_line(heading.text, cells);
      refuse(file.path, heading.line,
             no_id(cells[columns.source < cells.size() ? columns.source : 0]));
    }
    file.could_have_header |= next.could_have_header;
    if (next.first_row == 0) continue;
    if (file.first_row == 0) {
      file.first_row = next.first_row;
      file.columns = next.columns;
    }
    if (next.columns != file.columns)
      refuse(file.path, next.first_row, other_columns(next.columns, file));
  }
  return files;
}

std::string letters_of(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) plain += static_cast<char>(std::tolower(c));
  }
  return plain;
}

// Such a column tells of the edge, and not of either of its ends.
bool names_no_vertex(std::string_view name) {
  const std::string plain = letters_of(name);
  return plain == "id" || plain == "index" || plain == "row" || plain == "unnamed" ||
         plain.starts_with("edge") || plain.starts_with("time") || plain.ends_with("time") ||
         plain.ends_with("date");
}

// The column that a name usually stands for, from 0.
std::optional<size_t> usual_column(std::string_view name) {
  std::string plain = letters_of(name);
  for (const std::string_view ending : {"id", "node", "vertex"}) {
    if (plain.ends_with(ending)) plain.resize(plain.size() - ending.size());
  }
  if (plain == "source" || plain == "src" || plain == "from") return 0;
  if (plain == "target" || plain == "dst" || plain == "destination" || plain == "to") return 1;
  if (plain == "weight") return 2;
  return std::nullopt;
}

// Refuses one that shows the columns not to be source, target and weight.
void check_header(const Stretch& file, bool weighted) {
  const Stretch::Heading& header = file.headings.back();
  std::vector<std::string_view> names;
  split_line(header.text, names);
  bool fits = !names[0].empty();
  // R and pandas write row names, and no name for them.
  if (names.size() + 1 == file.columns && names.size() > 1 &&
      header.text.find_first_of("\"\t") == 0)
    fits = false;
  if (names.size() > 2 && names.size() == file.columns && names_no_vertex(names[0]) &&
      letters_of(names[0]) != letters_of(names[1]))
    fits = false;
  for (size_t column = 0; column < names.size() && names.size() == file.columns; ++column) {
    const std::optional<size_t> usual = usual_column(names[column]);
    if (usual && *usual != column && (weighted || std::min(*usual, column) < 2)) fits = false;
  }
  if (fits) return;
  refuse(file.path, header.line,
         fmt::format("by the header {}, the rows do not start with source{}; say which columns "
                     "those are, as in --columns {}",
                     excerpt(header.text), weighted ? ", target and weight" : " and target",
                     weighted ? "2,3,4" : "2,3"));
}

std::string describe_columns(const Columns& columns, uint32_t most) {
  const bool has_weight = columns.weight && *columns.weight < most;
  std::string text =
      fmt::format("edges lead from column {} to column {}", columns.source + 1, columns.target + 1);
  if (has_weight) text += fmt::format(", and column {} is their weight", *columns.weight + 1);
  if (most > (has_weight ? 3 : 2)) text += "; the other columns are not read";
  return text + "\n";
}

}  // namespace

std::string check_stretches(const std::vector<Stretch>& stretches, const GraphOptions& options) {
  const Columns columns = Columns::of(options);
  const std::vector<Stretch> files = join(stretches, columns);
  const Stretch* first = nullptr;
  uint32_t most_columns = 0;
  size_t vertex_files = 0;
  std::set<std::string_view> headings;
  for (const Stretch& file : files) {
    for (const Stretch::Heading& heading : file.headings) headings.insert(heading.text);
    if (file.first_row == 0 && file.headings.size() > 1)
      refuse(file.path, file.headings[1].line, no_id(file.headings[1].text));
    vertex_files += file.columns == 1 ? 1 : 0;
    if (file.columns < 2) continue;
    most_columns = std::max(most_columns, file.columns);
    if (first == nullptr) first = &file;
    if (options.columns) continue;
    if (!file.headings.empty()) check_header(file, options.traits.weighted);
    if (options.traits.weighted && (file.columns > 2) != (first->columns > 2)) {
      refuse(file.path, file.first_row,
             fmt::format("of this file and {}, only one has weights; --columns 1,2 reads none",
                         first->path));
    }
  }
  if (first == nullptr)
    throw InputError("the input has no edges: lines with a source's id and a target's");

  std::string notes = describe_columns(columns, most_columns);
  if (!headings.empty()) {
    notes += fmt::format("passed over at the top of a file: {}", excerpt(*headings.begin()));
    notes += headings.size() > 1 ? fmt::format(" and {} more\n", headings.size() - 1) : "\n";
  }
  if (std::ranges::any_of(files, &Stretch::could_have_header))
    notes += "a first line from 0 to 1 was read as an edge; if it is a header, say --header yes\n";
  if (vertex_files > 0) {
    notes += fmt::format("files read as lists of vertices: {}\n", vertex_files);
  } else if (first->path.ends_with(".e")) {
    notes += "vertices without edges count only if the .v file is an --input too\n";
  }
  return notes;
}

}  // namespace bsp::detail::graph
