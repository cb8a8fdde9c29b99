#include "headers.h"

#include <fmt/format.h>

#include <cctype>

namespace bsp::detail::graph {
namespace {

using Cells = std::vector<std::string_view>;

Cells cells_of(const Stretch::Line& line, const GraphOptions& options) {
  Cells cells;
  split_line(line.text, cells, options.says_text());
  return cells;
}

std::string_view source_in(const Cells& cells, const Columns& columns) {
  return cells[columns.source < cells.size() ? columns.source : 0];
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

// Without an ending that only says that it is a vertex.
std::string stem_of(std::string_view name) {
  std::string plain = letters_of(name);
  for (const std::string_view ending : {"id", "name", "node", "vertex"}) {
    if (plain.ends_with(ending)) plain.resize(plain.size() - ending.size());
  }
  return plain;
}

// The column that a name usually stands for, from 0.
std::optional<size_t> usual_column(std::string_view name) {
  const std::string plain = stem_of(name);
  if (plain == "source" || plain == "src" || plain == "from") return 0;
  if (plain == "target" || plain == "dst" || plain == "destination" || plain == "to") return 1;
  if (plain == "weight") return 2;
  return std::nullopt;
}

bool names_column(std::span<const std::string_view> cells, size_t column) {
  return std::ranges::any_of(cells, [&](auto name) { return usual_column(name) == column; });
}

bool is_usual_header(const Cells& cells) {
  if (cells.size() == 1) return !letters_of(cells[0]).empty() && stem_of(cells[0]).empty();
  return names_both_ends(cells) ||
         (cells.size() > 2 && names_column(std::span(cells).subspan(2), 2));
}

[[noreturn]] void ask_for_header(const Stretch& file, uint64_t line, std::string_view text) {
  refuse(
      file.path, line,
      fmt::format("{} could be a row or a header; say --header no or --header yes", excerpt(text)));
}

// Published graphs that begin with the edge from 0 to 1 go on from there, or with the next id.
bool goes_on(const Stretch::Edge& first, const Stretch::Edge& second) {
  if (second.source == first.source && second.target == first.target) return false;
  const auto is_near = [&](uint64_t id) { return id == first.source || id == first.target; };
  return is_near(second.source) || is_near(second.target) || second.source == first.target + 1;
}

// A path's sources rise by one too, but each of its edges leads to the next.
bool could_have_index(const Stretch& file, uint64_t least_edges, uint64_t last_start) {
  return file.could_number_rows && file.numbered.columns > 2 && file.edges >= least_edges &&
         file.first_edges[0].source <= last_start && 2 * file.edges_to_next < file.edges;
}

bool fits_the_columns(const Stretch& file, const Cells& names, uint32_t columns, bool weighted) {
  if (names[0].empty()) return false;
  // R and pandas write row names, and no name for them.
  if (names.size() + 1 == columns && names.size() > 1)
    return file.headings.back().text.find_first_of("\"\t ") != 0 && !could_have_index(file, 1, 1);
  if (names.size() != columns) return true;
  if (names.size() > 2 && names_no_vertex(names[0]) && letters_of(names[0]) != letters_of(names[1]))
    return false;
  for (size_t column = 0; column < names.size(); ++column) {
    const std::optional<size_t> usual = usual_column(names[column]);
    if (usual && *usual != column && (weighted || std::min(*usual, column) < 2)) return false;
  }
  return true;
}

}  // namespace

bool names_both_ends(std::span<const std::string_view> cells) {
  return names_column(cells, 0) && names_column(cells, 1);
}

bool numbers_the_columns(std::span<const std::string_view> cells) {
  if (cells[0].empty()) cells = cells.subspan(1);
  for (size_t column = 0; column < cells.size(); ++column) {
    if (cells[column] != std::to_string(column)) return false;
  }
  return cells.size() > 1;
}

void check_top(const Stretch& file, const GraphOptions& options) {
  if (file.numbered.could_be_header && file.edges > 1 &&
      !goes_on(file.first_edges[0], file.first_edges[1])) {
    refuse(file.path, 1, kEdgeOrHeader);
  }
  const Columns columns = Columns::of(options);
  // Upwards, since only the lowest line that is shaped like an edge can be the header.
  std::optional<std::pair<uint64_t, Cells>> header;
  for (size_t place = file.headings.size(); place-- > 0;) {
    const Stretch::Line& heading = file.headings[place];
    if (heading.line == 1 && options.header == "yes") continue;
    const Cells cells = cells_of(heading, options);
    if (numbers_the_columns(cells) && options.header != "no") continue;
    const std::string_view source = source_in(cells, columns);
    if (options.header == "no" || starts_like_number(source))
      refuse(file.path, heading.line, no_id(source, options));
    const bool is_shaped = file.numbered.line == 0 || cells.size() == file.numbered.columns;
    if (!is_shaped || source.empty() || options.header == "yes") continue;
    if (header && is_usual_header(header->second)) continue;
    const bool is_second = header.has_value();
    if (!is_second || !is_usual_header(cells)) header = {heading.line, cells};
    if (is_second || std::ranges::any_of(cells, is_number)) {
      refuse(file.path, header->first,
             no_id(source_in(header->second, columns), options) +
                 "; if this line is a title, start it with #");
    }
  }
}

size_t count_headings(const Stretch& file, const GraphOptions& options) {
  if (file.headings.empty() || options.header == "no") return 0;
  std::vector<Cells> lines;
  lines.reserve(file.headings.size());
  for (const Stretch::Line& heading : file.headings) lines.push_back(cells_of(heading, options));
  const Cells& first = lines[0];
  if (is_usual_header(first) || numbers_the_columns(first)) {
    if (options.header == "yes" || !is_number(first[0])) return 1;
    ask_for_header(file, file.headings[0].line, file.headings[0].text);
  }
  // A title is unlike the header below it.
  for (size_t i = 1; i < lines.size() && lines[i - 1].size() != lines.back().size(); ++i) {
    if (lines[i].size() > 1 && is_usual_header(lines[i])) return i + 1;
  }
  if (options.header == "yes" || first[0].empty()) return 1;

  const Row row(file.path, options);
  const auto ends_of = [columns = row.columns()](const Cells& cells) {
    Cells ends;
    for (const uint32_t column : {columns.source, columns.target}) {
      if (column < cells.size()) ends.push_back(cells[column]);
    }
    return ends;
  };
  const Cells ends = ends_of(first);
  const auto shares_an_end = [&](const Cells& cells) {
    const Cells others = ends_of(cells);
    return std::ranges::find_first_of(ends, others) != ends.end();
  };
  if (row.is_in_vertex_file() || std::ranges::any_of(first, is_number) ||
      std::any_of(lines.begin() + 1, lines.end(), shares_an_end))
    return 0;
  ask_for_header(file, file.headings[0].line, file.headings[0].text);
}

void check_columns(const Stretch& file, const GraphOptions& options) {
  constexpr uint64_t kEdgesThatShowAnIndex = 10;
  const bool weighted = options.traits.weighted;
  const FirstRow& rows = file.numbered.line != 0 ? file.numbered : file.named;
  const std::string remedy = fmt::format("say which columns are source{}, as in --columns {}",
                                         weighted ? ", target and weight" : " and target",
                                         weighted && rows.columns > 3 ? "2,3,4" : "2,3");
  const Cells names = file.headings.empty() ? Cells() : cells_of(file.headings.back(), options);
  if (!names.empty() && !fits_the_columns(file, names, rows.columns, weighted)) {
    refuse(file.path, file.headings.back().line,
           fmt::format("by the header {}, the rows do not start with an edge; {}",
                       excerpt(file.headings.back().text), remedy));
  }
  if (!names_both_ends(names) && could_have_index(file, kEdgesThatShowAnIndex, 0))
    refuse(file.path, rows.line,
           "column 1 numbers the rows, as pandas' index does; " + remedy +
               (weighted ? ", or 1,2,3" : ", or 1,2") + " if each vertex has just one edge");
  if (!weighted || rows.columns < 3 || names_column(names, 2)) return;
  if (file.counts_repeats || !file.has_lengths) {
    refuse(file.path, rows.line,
           fmt::format("column 3 {}; say --columns 1,2 to read no weights, or --columns 1,2,3 if "
                       "it is the weight",
                       file.counts_repeats ? "of this KONECT file counts how often an edge occurs"
                                           : "looks like dates or Unix times"));
  }
}

}  // namespace bsp::detail::graph
