// What no partition can tell alone: whether ids are numbers or text, whether words stand at the top
// of their file, and whether rows are alike throughout.
#include <fmt/format.h>

#include <set>
#include <utility>

#include "headers.h"
#include "named_rows.h"

namespace bsp::detail::graph {
namespace {

void join_edges(Stretch& file, const Stretch& next) {
  if (next.edges == 0) return;
  file.could_number_rows &=
      next.could_number_rows &&
      (file.edges == 0 || next.first_edges[0].source == file.first_edges[0].source + file.edges);
  for (const Stretch::Edge& edge : next.first_edges) {
    if (file.first_edges.size() < 2) file.first_edges.push_back(edge);
  }
  file.edges += next.edges;
  file.edges_to_next += next.edges_to_next;
}

[[noreturn]] void refuse_words(const Stretch& file, const Stretch::Line& line,
                               const GraphOptions& options) {
  Row row(file.path, options);
  row.read(line);
  const uint32_t source = row.columns().source;
  row.refuse(no_id(row.cell(source < row.cells().size() ? source : 0), options));
}

// One for each file, with all the headings of its stretches.
std::vector<Stretch> join(const std::vector<Stretch>& stretches, const GraphOptions& options) {
  std::vector<Stretch> files;
  for (const Stretch& next : stretches) {
    if (files.empty() || files.back().path != next.path) files.push_back({next.path});
    Stretch& file = files.back();
    if (file.numbered.line != 0 && !next.headings.empty())
      refuse_words(file, next.headings[0], options);
    file.headings.insert(file.headings.end(), next.headings.begin(), next.headings.end());
    if (next.numbered.line != 0) check_like(file.numbered, next.numbered, file.path);
    if (next.named.line != 0) check_like(file.named, next.named, file.path);
    if (!file.hashtag) file.hashtag = next.hashtag;
    file.is_symmetric |= next.is_symmetric;
    file.counts_repeats |= next.counts_repeats;
    file.has_lengths |= next.has_lengths;
    join_edges(file, next);
  }
  return files;
}

void check_numbers(const std::vector<Stretch>& files, const GraphOptions& options) {
  std::set<std::string_view> headers;
  for (const Stretch& file : files) {
    if (file.headings.size() > kMostHeadings) refuse_words(file, file.headings[0], options);
    check_top(file, options);
    if (file.numbered.line != 0 && !file.headings.empty())
      headers.insert(file.headings.back().text);
  }
  // The one line of a file without rows may be an edge between names.
  for (const Stretch& file : files) {
    if (file.numbered.line != 0 || file.headings.empty() || options.header == "yes") continue;
    Row row(file.path, options);
    row.read(file.headings[0]);
    if (!row.is_vertex() && !names_both_ends(row.cells()) &&
        !headers.contains(file.headings[0].text))
      refuse_words(file, file.headings[0], options);
  }
}

// As in triples of subject, relation and object. NetworkX ends a row with its attributes in braces.
void check_for_third_name(const Row& row) {
  if (row.is_vertex() || row.cells().size() < 3) return;
  const std::string_view third = row.cells()[2];
  if (is_number(third) || third.starts_with('{')) return;
  row.refuse(
      "more than two columns hold text; say which are source and target, as in --columns 1,3, and "
      "put names that hold blanks in quotes");
}

// Each line is cut at its own first mark, which may be part of a name such as auth0|a1.
void check_delimiter(const Row& row, const Row& header) {
  const auto mark_of = [](const Row& line) {
    return line.delimiter() == '\t' ? ' ' : line.delimiter();
  };
  if (row.is_vertex() || mark_of(row) == mark_of(header)) return;
  row.refuse(
      fmt::format("this line has {:?} where the header has {:?} between its cells; put names that "
                  "hold either in quotes",
                  row.delimiter(), header.delimiter()));
}

// Reads the headings that are rows, and leaves the others.
void read_names(Stretch& file, const GraphOptions& options, NamedRows& rows) {
  Row row(file.path, options);
  if (file.hashtag) {
    refuse(file.path, file.hashtag->line,
           fmt::format("{} could be a comment or an edge; say --ids text if it is an edge, or else "
                       "put a blank after its first sign",
                       excerpt(file.hashtag->text)));
  }
  const size_t headings = count_headings(file, options);
  const FirstRow below = std::exchange(file.named, {});
  Row header(file.path, options);
  if (headings > 0) header.read(file.headings[headings - 1]);
  for (size_t i = headings; i < file.headings.size(); ++i) {
    row.read(file.headings[i]);
    if (i == headings) {
      if (names_both_ends(header.cells())) check_delimiter(row, header);
      if (!options.columns && row.cells().size() > header.cells().size()) check_for_third_name(row);
    }
    rows.add(row, file);
  }
  if (below.line != 0) check_like(file.named, below, file.path);
  file.headings.resize(headings);
}

const FirstRow& rows_of(const Stretch& file) {
  return file.numbered.line != 0 ? file.numbered : file.named;
}

// Returns the first file that has edges.
const Stretch& check_edge_files(const std::vector<Stretch>& files, const GraphOptions& options) {
  const Stretch* first = nullptr;
  for (const Stretch& file : files) {
    const FirstRow& rows = rows_of(file);
    if (rows.columns < 2) continue;
    if (first == nullptr) first = &file;
    const auto refuse_unlike = [&](std::string_view difference) {
      refuse(file.path, rows.line,
             fmt::format("of this file and {}, only one {}", first->path, difference));
    };
    if (file.is_symmetric != first->is_symmetric && !options.leads_both_ways())
      refuse_unlike("starts with % sym; --undirected makes the edges of both lead both ways");
    if (options.columns) continue;
    check_columns(file, options);
    if (options.traits.weighted && (rows.columns > 2) != (rows_of(*first).columns > 2))
      refuse_unlike("has weights; --columns 1,2 reads none");
  }
  if (first == nullptr)
    throw InputError("the input has no edges: lines with a source's id and a target's");
  return *first;
}

std::string describe_columns(const GraphOptions& options, uint32_t most, bool is_symmetric) {
  const Columns columns = Columns::of(options);
  const bool has_weight = columns.weight && *columns.weight < most;
  std::string text =
      fmt::format("edges lead from column {} to column {}{}", columns.source + 1,
                  columns.target + 1, is_symmetric ? " and back, as % sym says" : "");
  if (has_weight) text += fmt::format(", and column {} is their weight", *columns.weight + 1);
  if (most > (has_weight ? 3 : 2)) text += "; the other columns are not read";
  return text + "\n";
}

std::string describe(const std::vector<Stretch>& files, const Stretch& first,
                     const GraphOptions& options) {
  uint32_t most_columns = 0;
  size_t vertex_files = 0;
  std::set<std::string_view> headings;
  for (const Stretch& file : files) {
    for (const Stretch::Line& heading : file.headings) headings.insert(heading.text);
    most_columns = std::max(most_columns, rows_of(file).columns);
    vertex_files += rows_of(file).columns == 1 ? 1 : 0;
  }
  std::string notes = describe_columns(options, most_columns, first.is_symmetric);
  if (first.named.line != 0) notes += "ids are read as text\n";
  if (!headings.empty()) {
    notes += fmt::format("passed over at the top of a file: {}", excerpt(*headings.begin()));
    notes += headings.size() > 1 ? fmt::format(" and {} more\n", headings.size() - 1) : "\n";
  }
  if (std::ranges::any_of(files, [](auto& file) { return file.numbered.could_be_header; }))
    notes += "a first line from 0 to 1 was read as an edge; if it is a header, say --header yes\n";
  if (vertex_files > 0) {
    notes += fmt::format("files read as lists of vertices: {}\n", vertex_files);
  } else if (first.path.ends_with(".e")) {
    notes += "vertices without edges count only if the .v file is an --input too\n";
  }
  return notes;
}

}  // namespace

Reading check_stretches(const std::vector<Stretch>& stretches, const GraphOptions& options) {
  std::vector<Stretch> files = join(stretches, options);
  Reading reading;
  const auto has_numbers = [](const Stretch& file) { return file.numbered.line != 0; };
  if (options.allows_text() && std::ranges::none_of(files, has_numbers)) {
    NamedRows rows(options, reading.named.emplace());
    for (Stretch& file : files) read_names(file, options, rows);
    reading.named->edges.trim();
  } else {
    check_numbers(files, options);
  }
  const Stretch& first = check_edge_files(files, options);
  reading.is_symmetric = first.is_symmetric;
  reading.notes = describe(files, first, options);
  return reading;
}

}  // namespace bsp::detail::graph
