// Checks what no partition can tell alone: whether ids are numbers or text, which
// lines are titles and headers, and whether the rows of each file are alike. A file that could be
// read in two ways is refused, with the option that decides it.
#include <fmt/format.h>

#include <set>
#include <utility>

#include "bsp/archive.h"
#include "io/table/edges/edge_builder.h"

namespace bsp::io::edges {
namespace {

using Cells = std::vector<std::string_view>;

Cells cells_of(const proto::ReportedLine& line, const Options& options) {
  Cells cells;
  split_line(line.text(), cells, options.says_text());
  return cells;
}

// The lowest line of words, or the names of a table's columns. It has no text if there is neither.
const proto::ReportedLine& header_of(const FileReport& file) {
  return file.word_lines().empty() ? file.declared_names() : *file.word_lines().rbegin();
}

const RowShape& shape_of(const FileReport& file) {
  return file.numbered().line() != 0 ? file.numbered() : file.named();
}

// Makes `row` the first if there is none yet, and refuses it if it is not like the first.
void check_same_shape(RowShape& first, const RowShape& row, std::string_view path) {
  if (row.line() == 0) return;
  if (first.line() == 0) first = row;
  if (first.could_be_header() && row.columns() == first.columns() + 1) {
    throw BadLine(
        path, first.line(),
        "this looks like the header that pandas writes, above rows that start with its index; "
        "say --header yes --columns 2,3, or with a weight 2,3,4");
  }
  if (row.columns() != first.columns()) {
    throw BadLine(path, row.line(),
                  fmt::format("this line has {}, but line {} has {}; an edge list has one edge on "
                              "each line, and vertices without edges go into a file of their own",
                              counted(row.columns(), "column"), first.line(), first.columns()));
  }
  if (row.delimiter() != first.delimiter() && row.columns() > 1) {
    throw BadLine(
        path, row.line(),
        fmt::format("the cells of this line are parted by {:?}, but those of line {} by {:?}; "
                    "put names that hold either in quotes",
                    static_cast<char>(row.delimiter()), first.line(),
                    static_cast<char>(first.delimiter())));
  }
}

std::string_view source_in(const Cells& cells, const EdgeColumns& columns) {
  return cells[columns.source < cells.size() ? columns.source : 0];
}

// Whether a column of this name describes the edge, and not one of its ends.
bool names_no_vertex(std::string_view name) {
  const std::string plain = letters_of(name);
  return plain == "id" || plain == "index" || plain == "row" || plain == "unnamed" ||
         plain.starts_with("edge") || plain.starts_with("time") || plain.ends_with("time") ||
         plain.ends_with("date");
}

[[noreturn]] void ask_for_header(const FileReport& file, uint64_t line, std::string_view text) {
  throw BadLine(
      file.path(), line,
      fmt::format("{} could be a row or a header; say --header no or --header yes", excerpt(text)));
}

// In published graphs that begin with the edge from 0 to 1, the second edge touches one of those
// vertices or starts at 2.
bool continues_from(const FileReport::Edge& first, const FileReport::Edge& second) {
  if (second.source() == first.source() && second.target() == first.target()) return false;
  const auto is_near = [&](uint64_t id) { return id == first.source() || id == first.target(); };
  return is_near(second.source()) || is_near(second.target()) ||
         second.source() == first.target() + 1;
}

// A path's sources rise by one too, but each of its edges leads to the next.
bool could_have_index(const FileReport& file, uint64_t least_edges, uint64_t last_start) {
  return file.could_be_index() && file.numbered().columns() > 2 && file.edges() >= least_edges &&
         file.first_edges(0).source() <= last_start && 2 * file.edges_to_next() < file.edges();
}

bool fits_the_columns(const FileReport& file, const Cells& names, uint32_t columns, bool weighted) {
  if (names[0].empty()) return false;
  // R and pandas write row names, and no name for them.
  if (names.size() + 1 == columns && names.size() > 1)
    return header_of(file).text().find_first_of("\"\t ") != 0 && !could_have_index(file, 1, 1);
  if (names.size() != columns) return true;
  if (names.size() > 2 && names_no_vertex(names[0]) && letters_of(names[0]) != letters_of(names[1]))
    return false;
  for (size_t column = 0; column < names.size(); ++column) {
    const std::optional<size_t> usual = usual_column(names[column]);
    if (usual && *usual != column && (weighted || std::min(*usual, column) < 2)) return false;
  }
  return true;
}

// Where ids are numbers: refuses a title that could be an edge, or a first edge that could be a
// header.
void check_top(const FileReport& file, const Options& options) {
  if (file.numbered().could_be_header() && file.edges() > 1 &&
      !continues_from(file.first_edges(0), file.first_edges(1))) {
    throw BadLine(file.path(), 1, kEdgeOrHeader);
  }
  const EdgeColumns columns = EdgeColumns::of(options);
  // Upwards, since only the lowest line that is shaped like an edge can be the header.
  std::optional<std::pair<uint64_t, Cells>> header;
  for (int place = file.word_lines().size(); place-- > 0;) {
    const proto::ReportedLine& word_line = file.word_lines(place);
    if (word_line.line() == 1 && options.header() == "yes") continue;
    const Cells cells = cells_of(word_line, options);
    if (numbers_the_columns(cells) && options.header() != "no") continue;
    const std::string_view source = source_in(cells, columns);
    if (options.header() == "no" || starts_like_number(source))
      throw BadLine(file.path(), word_line.line(), bad_id_error(source, options));
    const bool is_shaped = file.numbered().line() == 0 || cells.size() == file.numbered().columns();
    if (!is_shaped || source.empty() || options.header() == "yes") continue;
    if (header && is_usual_header(header->second)) continue;
    const bool is_second = header.has_value();
    if (!is_second || !is_usual_header(cells)) header = {word_line.line(), cells};
    if (is_second || std::ranges::any_of(cells, is_number)) {
      throw BadLine(file.path(), header->first,
                    bad_id_error(source_in(header->second, columns), options) +
                        "; if this line is a title, start it with #");
    }
  }
}

// Where ids are text: how many of the `word_lines` are titles or a header.
int count_top_lines(const FileReport& file, const Options& options) {
  if (file.word_lines().empty() || options.header() == "no") return 0;
  std::vector<Cells> lines;
  lines.reserve(file.word_lines().size());
  for (const proto::ReportedLine& word_line : file.word_lines())
    lines.push_back(cells_of(word_line, options));
  const Cells& first = lines[0];
  if (is_usual_header(first) || numbers_the_columns(first)) {
    if (options.header() == "yes" || !is_number(first[0])) return 1;
    ask_for_header(file, file.word_lines(0).line(), file.word_lines(0).text());
  }
  // A title is unlike the header below it.
  for (size_t i = 1; i < lines.size() && lines[i - 1].size() != lines.back().size(); ++i) {
    if (lines[i].size() > 1 && is_usual_header(lines[i])) return static_cast<int>(i) + 1;
  }
  if (options.header() == "yes" || first[0].empty()) return 1;

  const EdgeRow row(file.path(), options);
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
  ask_for_header(file, file.word_lines(0).line(), file.word_lines(0).text());
}

// Without --columns: they must not show themselves to be other than source, target and weight.
void check_columns(const FileReport& file, const Options& options) {
  constexpr uint64_t kEdgesThatShowAnIndex = 10;
  const bool weighted = options.weighted();
  const RowShape& rows = shape_of(file);
  const std::string remedy = fmt::format("say which columns are source{}, as in --columns {}",
                                         weighted ? ", target and weight" : " and target",
                                         weighted && rows.columns() > 3 ? "2,3,4" : "2,3");
  const Cells names = cells_of(header_of(file), options);
  if (!names.empty() && !fits_the_columns(file, names, rows.columns(), weighted)) {
    throw BadLine(file.path(), header_of(file).line(),
                  fmt::format("by the header {}, the rows do not start with an edge; {}",
                              excerpt(header_of(file).text()), remedy));
  }
  if (!names_both_ends(names) && could_have_index(file, kEdgesThatShowAnIndex, 0))
    throw BadLine(file.path(), rows.line(),
                  "column 1 numbers the rows, as pandas' index does; " + remedy +
                      (weighted ? ", or 1,2,3" : ", or 1,2") + " if each vertex has just one edge");
  if (!weighted || rows.columns() < 3 || names_column(names, 2)) return;
  if (file.counts_repeats() || !file.has_lengths()) {
    throw BadLine(
        file.path(), rows.line(),
        fmt::format("column 3 {}; say --columns 1,2 to read no weights, or --columns 1,2,3 if "
                    "it is the weight",
                    file.counts_repeats() ? "of this KONECT file counts how often an edge occurs"
                                          : "looks like dates or Unix times"));
  }
}

void join_edges(FileReport& file, const FileReport& next) {
  if (next.edges() == 0) return;
  file.set_could_be_index(next.could_be_index() &&
                          (file.edges() == 0 || (file.could_be_index() &&
                                                 next.first_edges(0).source() ==
                                                     file.first_edges(0).source() + file.edges())));
  for (const FileReport::Edge& edge : next.first_edges()) {
    if (file.first_edges_size() < 2) *file.add_first_edges() = edge;
  }
  file.set_edges(file.edges() + next.edges());
  file.set_edges_to_next(file.edges_to_next() + next.edges_to_next());
}

[[noreturn]] void refuse_words(const FileReport& file, const proto::ReportedLine& line,
                               const Options& options) {
  EdgeRow row(file.path(), options);
  row.read(line);
  const uint32_t source = row.columns().source;
  row.refuse(bad_id_error(row.cell(source < row.cells().size() ? source : 0), options));
}

// Merges the reports of each file into one.
std::vector<FileReport> join(const proto::SurveyReport& total, const Options& options) {
  std::vector<FileReport> files;
  for (const FileReport& next : total.edge_files()) {
    const bool is_new = files.empty() || files.back().path() != next.path();
    FileReport& file = is_new ? files.emplace_back(next) : files.back();
    if (!is_new) {
      if (file.numbered().line() != 0 && !next.word_lines().empty())
        refuse_words(file, next.word_lines(0), options);
      file.mutable_word_lines()->MergeFrom(next.word_lines());
      check_same_shape(*file.mutable_numbered(), next.numbered(), file.path());
      check_same_shape(*file.mutable_named(), next.named(), file.path());
      if (!file.has_ambiguous_comment() && next.has_ambiguous_comment())
        *file.mutable_ambiguous_comment() = next.ambiguous_comment();
      if (next.has_lengths()) file.set_has_lengths(true);
      join_edges(file, next);
    }
    check_same_shape(next.has_numbered() ? *file.mutable_numbered() : *file.mutable_named(),
                     next.unlike(), file.path());
  }
  return files;
}

void check_numbers(const std::vector<FileReport>& files, const Options& options) {
  std::set<std::string_view> headers;
  for (const FileReport& file : files) {
    if (file.word_lines().size() > kMaxTopLines) refuse_words(file, file.word_lines(0), options);
    check_top(file, options);
    if (file.numbered().line() != 0 && !file.word_lines().empty())
      headers.insert(header_of(file).text());
  }
  // The one line of a file without rows may be an edge between names.
  for (const FileReport& file : files) {
    if (file.numbered().line() != 0 || file.word_lines().empty() || options.header() == "yes")
      continue;
    EdgeRow row(file.path(), options);
    row.read(file.word_lines(0));
    if (!row.is_vertex() && !names_both_ends(row.cells()) &&
        !headers.contains(file.word_lines(0).text()))
      refuse_words(file, file.word_lines(0), options);
  }
}

// As in triples of subject, relation and object. NetworkX ends a row with its attributes in braces.
void check_for_third_name(const EdgeRow& row) {
  if (row.is_vertex() || row.cells().size() < 3) return;
  const std::string_view third = row.cells()[2];
  if (is_number(third) || third.starts_with('{')) return;
  row.refuse(
      "more than two columns hold text; say which are source and target, as in --columns 1,3, and "
      "put names that hold blanks in quotes");
}

// Each line is cut at its own first mark, which may be part of a name such as auth0|a1.
void check_delimiter(const EdgeRow& row, const EdgeRow& header) {
  const auto mark_of = [](const EdgeRow& line) {
    return line.delimiter() == '\t' ? ' ' : line.delimiter();
  };
  if (row.is_vertex() || mark_of(row) == mark_of(header)) return;
  row.refuse(
      fmt::format("this line has {:?} where the header has {:?} between its cells; put names that "
                  "hold either in quotes",
                  row.delimiter(), header.delimiter()));
}

// Adds the `word_lines` that are rows, and leaves the titles and the header.
void read_names(FileReport& file, const Options& options, EdgeBuilder& rows) {
  EdgeRow row(file.path(), options);
  if (file.has_ambiguous_comment()) {
    throw BadLine(
        file.path(), file.ambiguous_comment().line(),
        fmt::format("{} could be a comment or an edge; say --ids text if it is an edge, or else "
                    "put a blank after its first sign",
                    excerpt(file.ambiguous_comment().text())));
  }
  const int word_lines = count_top_lines(file, options);
  const RowShape below = std::exchange(*file.mutable_named(), {});
  EdgeRow header(file.path(), options);
  if (word_lines > 0) header.read(file.word_lines(word_lines - 1));
  for (int i = word_lines; i < file.word_lines().size(); ++i) {
    row.read(file.word_lines(i));
    if (i == word_lines) {
      if (names_both_ends(header.cells())) check_delimiter(row, header);
      if (!options.has_columns() && row.cells().size() > header.cells().size())
        check_for_third_name(row);
    }
    check_same_shape(*file.mutable_named(), row.shape(/*is_named=*/true), file.path());
    rows.add_names(row, file);
  }
  check_same_shape(*file.mutable_named(), below, file.path());
  file.mutable_word_lines()->DeleteSubrange(word_lines, file.word_lines_size() - word_lines);
}

// Returns the first file that has edges.
const FileReport& check_edge_files(const std::vector<FileReport>& files, const Options& options) {
  const FileReport* first = nullptr;
  for (const FileReport& file : files) {
    const RowShape& rows = shape_of(file);
    if (rows.columns() < 2) continue;
    if (first == nullptr) first = &file;
    const auto refuse_unlike = [&](std::string_view difference) {
      throw BadLine(file.path(), rows.line(),
                    fmt::format("of this file and {}, only one {}", first->path(), difference));
    };
    if (file.is_symmetric() != first->is_symmetric() && !options.leads_both_ways())
      refuse_unlike("starts with % sym; --undirected makes the edges of both lead both ways");
    if (options.has_columns()) continue;
    check_columns(file, options);
    if (options.weighted() && (rows.columns() > 2) != (shape_of(*first).columns() > 2))
      refuse_unlike("has weights; --columns 1,2 reads none");
  }
  if (first == nullptr) refuse("the input has no edges: lines with a source's id and a target's");
  return *first;
}

std::string describe_columns(const Options& options, uint32_t most, bool is_symmetric) {
  const EdgeColumns columns = EdgeColumns::of(options);
  const bool has_weight = columns.weight && *columns.weight < most;
  std::string text =
      fmt::format("edges lead from column {} to column {}{}", columns.source + 1,
                  columns.target + 1, is_symmetric ? " and back, as % sym says" : "");
  if (has_weight) text += fmt::format(", and column {} is their weight", *columns.weight + 1);
  if (most > (has_weight ? 3 : 2)) text += "; the other columns are not read";
  return text + "\n";
}

std::string describe(const std::vector<FileReport>& files, const FileReport& first,
                     const Options& options) {
  uint32_t most_columns = 0;
  size_t vertex_files = 0;
  std::set<std::string_view> word_lines;
  for (const FileReport& file : files) {
    for (const proto::ReportedLine& word_line : file.word_lines())
      word_lines.insert(word_line.text());
    most_columns = std::max(most_columns, shape_of(file).columns());
    vertex_files += shape_of(file).columns() == 1 ? 1 : 0;
  }
  std::string notes = describe_columns(options, most_columns, first.is_symmetric());
  if (first.named().line() != 0) notes += "ids are read as text\n";
  if (!word_lines.empty()) {
    constexpr size_t kShownBytes = 60;
    const std::string_view shown = *word_lines.begin();
    notes += fmt::format("passed over at the top of a file: {:?}{}", shown.substr(0, kShownBytes),
                         shown.size() > kShownBytes ? "..." : "");
    notes += word_lines.size() > 1 ? fmt::format(" and {} more\n", word_lines.size() - 1) : "\n";
  }
  if (std::ranges::any_of(files, [](auto& file) { return file.numbered().could_be_header(); }))
    notes += "a first line from 0 to 1 was read as an edge; if it is a header, say --header yes\n";
  if (vertex_files > 0) {
    notes += fmt::format("files read as lists of vertices: {}\n", vertex_files);
  } else if (first.path().ends_with(".e")) {
    notes += "vertices without edges count only if the .v file is an --input too\n";
  }
  return notes;
}

}  // namespace

void add_lines_before(FileReport& file, uint64_t lines) {
  const auto shift = [lines](auto& placed) { placed.set_line(placed.line() + lines); };
  std::ranges::for_each(*file.mutable_word_lines(), shift);
  if (file.has_ambiguous_comment()) shift(*file.mutable_ambiguous_comment());
  if (file.has_numbered()) shift(*file.mutable_numbered());
  if (file.has_named()) shift(*file.mutable_named());
  if (file.has_unlike()) shift(*file.mutable_unlike());
}

std::string agree_on_format(const proto::SurveyReport& total, const Options& options) {
  std::vector<FileReport> files = join(total, options);
  detail::graph::EdgeFormat format;
  const auto has_numbers = [](const FileReport& file) { return file.numbered().line() != 0; };
  if (options.allows_text() && std::ranges::none_of(files, has_numbers)) {
    EdgeBuilder rows(options);
    for (FileReport& file : files) read_names(file, options, rows);
    rows.finish();
    format.top_rows = rows.move_out().named;
  } else {
    check_numbers(files, options);
  }
  const FileReport& first = check_edge_files(files, options);
  format.is_symmetric = first.is_symmetric();
  format.notes = describe(files, first, options);
  struct Stored final : detail::Writer {
    void write(const void* from, size_t size) override {
      bytes.append(static_cast<const char*>(from), size);
    }
    std::string bytes;
  } stored;
  detail::save(stored, format);
  return std::move(stored.bytes);
}

}  // namespace bsp::io::edges
