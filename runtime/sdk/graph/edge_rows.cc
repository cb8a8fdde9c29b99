#include "runtime/sdk/graph/edge_rows.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "bsp/detail/cell_text.h"

namespace bsp::detail::graph {
namespace {

constexpr size_t kEnd = std::string_view::npos;
constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kMarks = ",;|";

// Common headers that do not say which way an edge leads, so that either order is allowed.
constexpr auto kNamesOfEnds = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"parent", "child"}, {"follower", "followee"}, {"citing", "cited"}, {"sender", "receiver"}});

// Where the quotes that start a text end, or 0. Within them, a quote is doubled.
size_t past_quotes(std::string_view text) {
  size_t end = 0;
  while (end < text.size() && text[end] == '"') {
    end = text.find('"', end + 1) + 1;
    if (end == 0) break;
  }
  return end;
}

// A tab, unless it only follows a mark; or else the first mark; or else blanks.
std::string_view delimiter_of_words(std::string_view line) {
  std::string_view mark;
  for (size_t at = past_quotes(line); at < line.size();) {
    const std::string_view here = line.substr(at++, 1);
    const bool is_mark = kMarks.find(here) != kEnd;
    if (here == "\t" && (mark.empty() || mark.end() != here.begin())) return here;
    if (here == "\t") return mark;
    if (is_mark && mark.empty()) mark = here;
    if (is_mark || here == " ") at += past_quotes(line.substr(at));
  }
  return mark.empty() ? kBlanks : mark;
}

// What follows a first cell that is a number. One of words may hold blanks.
std::string_view delimiter_of(std::string_view line, bool is_text) {
  const size_t end = line.find_first_of(" \t,;|");
  if (is_text || !is_number(line.substr(0, end))) return delimiter_of_words(line);
  const size_t at = line.find_first_not_of(kBlanks, end);
  if (at != kEnd && kMarks.find(line[at]) != kEnd) return line.substr(at, 1);
  // One tab is a delimiter like any other, but several only line cells up.
  return at != kEnd && line[end] == '\t' && at == end + 1 ? "\t" : kBlanks;
}

bool starts_comment(std::string_view text, std::string_view mark, bool is_text) {
  if (!text.starts_with(mark)) return false;
  const size_t next = text.find_first_not_of(mark);
  return !is_text || next == kEnd || kBlanks.find(text[next]) != kEnd;
}

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_weight(std::string_view cell) {
  const size_t comma = cell.find(',');
  if (comma == kEnd) return parse_all<double>(cell);
  // A decimal comma, unless it could be one between thousands.
  if (cell.size() - comma == 4 && !cell.starts_with('0')) return std::nullopt;
  std::string with_point(cell);
  with_point[comma] = '.';
  return parse_all<double>(with_point);
}

// LDBC's list of vertices, which may have further columns.
bool is_vertex_file(const std::filesystem::path& path) {
  const std::filesystem::path ending = path.extension();
  const bool is_compressed = ending == ".gz" || ending == ".zst" || ending == ".bz2";
  return (is_compressed ? path.stem().extension() : ending) == ".v";
}

bool is_dimacs_edge(std::span<const std::string_view> cells) {
  return ((cells.size() == 4 && cells[0] == "a") || (cells.size() == 3 && cells[0] == "e")) &&
         std::ranges::all_of(cells.subspan(1), is_number);
}

// Without an ending that only says that it is a vertex.
std::string stem_of(std::string_view name) {
  std::string plain = letters_of(name);
  for (const std::string_view ending : {"id", "name", "node", "vertex"}) {
    if (plain.ends_with(ending)) plain.resize(plain.size() - ending.size());
  }
  return plain;
}

}  // namespace

EdgeColumns EdgeColumns::of(const GraphOptions& options) {
  const bool weighted = options.traits.weighted;
  if (!options.columns) return {0, 1, weighted ? std::optional(2U) : std::nullopt};
  std::vector<std::string_view> cells;
  split_line(*options.columns, cells);
  std::vector<uint32_t> places;
  for (const std::string_view cell : cells) {
    const uint32_t number = parse_all<uint32_t>(cell).value_or(0);
    if (number > 0 && std::ranges::count(places, number - 1) == 0) places.push_back(number - 1);
  }
  if (places.size() != cells.size() || places.size() < 2 || places.size() > 3) {
    throw InputError(fmt::format("--columns: {} is not two or three column numbers, such as 2,3",
                                 excerpt(*options.columns)));
  }
  const bool has_weight = (weighted || options.traits.weighted_if_named) && places.size() == 3;
  return {places[0], places[1], has_weight ? std::optional(places[2]) : std::nullopt};
}

EdgeRow::EdgeRow(std::string_view path, const GraphOptions& options)
    : path_(path),
      options_(options),
      columns_(EdgeColumns::of(options)),
      is_in_vertex_file_(is_vertex_file(path)) {}

void EdgeRow::read(uint64_t number, std::string_view line) {
  number_ = number;
  line_ = line;
  delimiter_ = split_line(line, cells_, options_.says_text());
}

std::string_view EdgeRow::cell(uint32_t column) const {
  if (column >= cells_.size())
    refuse(fmt::format("--columns names column {}, which this line lacks", column + 1));
  return cells_[column];
}

uint64_t EdgeRow::id(uint32_t column) const {
  if (const std::optional<uint64_t> id = parse_id(cell(column))) return *id;
  const bool has_index = !options_.columns && cells_.size() > 2 && column == 1 &&
                         !cells_[1].empty() && !is_number(cells_[2]);
  refuse(bad_id_error(cell(column), options_) +
         (has_index ? "; if column 1 only numbers the rows, say --columns 2,3" : ""));
}

std::optional<double> EdgeRow::weight() const {
  if (!columns_.weight || (!options_.columns && cells_.size() == 2)) return std::nullopt;
  const std::string_view text = cell(*columns_.weight);
  const std::optional<double> weight = parse_weight(text);
  if (!weight || !std::isfinite(*weight)) {
    refuse(fmt::format("{} is no weight such as 1234.5; --columns {},{} reads no weights",
                       excerpt(text), columns_.source + 1, columns_.target + 1));
  }
  if (*weight < 0 && (options_.traits.least_first || options_.traits.weighted_if_named))
    refuse(fmt::format("the weight {} is negative, and this app takes none below 0", *weight));
  return weight;
}

// A partition that starts within a DIMACS file does not see the line that declares it.
void EdgeRow::refuse(std::string_view cause) const {
  graph::refuse(path_, number_, number_ > 1 && is_dimacs_edge(cells_) ? kDimacsRefusal : cause);
}

char split_line(std::string_view line, std::vector<std::string_view>& cells, bool is_text) {
  cells.clear();
  line = trim(line);
  if (starts_comment(line, "%", is_text) || starts_comment(line, "//", is_text) ||
      (line.starts_with('"') && starts_comment(line.substr(1), "#", is_text)))
    return ' ';
  const std::string_view delimiter = delimiter_of(line, is_text);
  while (!line.empty() && !starts_comment(line, "#", is_text)) {
    const size_t end = std::min(line.find_first_of(delimiter, past_quotes(line)), line.size());
    std::string_view cell = trim(line.substr(0, end));
    if (!cell.empty() && past_quotes(cell) == cell.size())
      cell = trim(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
    line.remove_prefix(std::min(end + 1, line.size()));
    line.remove_prefix(
        std::min(line.find_first_not_of(delimiter == "\t" ? " " : kBlanks), line.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return delimiter[0];
}

std::optional<uint64_t> parse_id(std::string_view cell) {
  if (const auto id = parse_all<uint64_t>(cell)) return id;
  // pandas and NumPy write 7.0 and 7.000e+00. A double or a spreadsheet must not have rounded it.
  const double number = parse_all<double>(cell).value_or(-1);
  if (!(number >= 0 && number < 0x1p53) || number != std::trunc(number)) return std::nullopt;
  const auto id = static_cast<uint64_t>(number);
  const size_t digits = std::ranges::count_if(cell.substr(0, cell.find_first_of("eE")), is_digit);
  return digits >= std::to_string(id).size() ? std::optional(id) : std::nullopt;
}

bool starts_like_number(std::string_view cell) {
  if (cell.empty()) return false;
  return is_digit(cell[0]) || cell[0] == '+' || cell[0] == '-' || cell[0] == '.';
}

// With any commas, so that 1,234 is not taken for a name.
bool is_number(std::string_view cell) {
  if (!starts_like_number(cell)) return false;
  const auto is_digit_or_comma = [](char c) { return is_digit(c) || c == ','; };
  return std::ranges::all_of(cell, is_digit_or_comma) || parse_weight(cell).has_value();
}

std::string excerpt(std::string_view text) {
  constexpr size_t kShownBytes = 60;
  return fmt::format("{:?}{}", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

void refuse(std::string_view path, uint64_t line, std::string_view cause) {
  throw InputError(fmt::format("{} line {}: {}", path, line, cause));
}

std::string bad_id_error(std::string_view cell, const GraphOptions& options) {
  const bool could_be_name =
      options.allows_text() && !cell.empty() && (!is_number(cell) || cell.starts_with('-'));
  return fmt::format(
      "{} is no vertex id: ids are whole numbers from 0 to 2^64-1, with every digit{}",
      excerpt(cell), could_be_name ? ", unless --ids text makes every id a name" : "");
}

void check_same_shape(RowShape& first, const RowShape& row, std::string_view path) {
  if (first.line == 0) first = row;
  if (first.could_be_header && row.columns == first.columns + 1) {
    refuse(path, first.line,
           "this looks like the header that pandas writes, above rows that start with its index; "
           "say --header yes --columns 2,3, or with a weight 2,3,4");
  }
  if (row.columns != first.columns) {
    refuse(
        path, row.line,
        fmt::format("this line has {} column{}, but line {} has {}; an edge list has one edge on "
                    "each line, and vertices without edges go into a file of their own",
                    row.columns, row.columns == 1 ? "" : "s", first.line, first.columns));
  }
  if (row.delimiter != first.delimiter && row.columns > 1) {
    refuse(path, row.line,
           fmt::format("the cells of this line are parted by {:?}, but those of line {} by {:?}; "
                       "put names that hold either in quotes",
                       row.delimiter, first.line, first.delimiter));
  }
}

std::string letters_of(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) plain += static_cast<char>(std::tolower(c));
  }
  return plain;
}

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

bool names_both_ends(std::span<const std::string_view> cells) {
  return names_column(cells, 0) && names_column(cells, 1);
}

bool is_usual_header(std::span<const std::string_view> cells) {
  if (cells.size() == 1) return !letters_of(cells[0]).empty() && stem_of(cells[0]).empty();
  const auto has = [&](std::string_view stem) {
    return std::ranges::any_of(cells, [&](std::string_view name) { return stem_of(name) == stem; });
  };
  const auto has_both = [&](const auto& pair) { return has(pair.first) && has(pair.second); };
  return names_both_ends(cells) || std::ranges::any_of(kNamesOfEnds, has_both) ||
         (cells.size() > 2 && names_column(cells.subspan(2), 2));
}

bool numbers_the_columns(std::span<const std::string_view> cells) {
  if (cells[0].empty()) cells = cells.subspan(1);
  for (size_t column = 0; column < cells.size(); ++column) {
    if (cells[column] != std::to_string(column)) return false;
  }
  return cells.size() > 1;
}

void NamedRows::add(const EdgeRow& row, FileSummary& summary) {
  RowShape shape = row.shape();
  shape.delimiter = row.delimiter();
  check_same_shape(summary.named, shape, summary.path);
  if (row.is_vertex()) return out_.edges.vertices.push_back(place_of(row, 0));
  const size_t known = out_.names.size();
  out_.edges.sources.push_back(place_of(row, row.columns().source));
  out_.edges.targets.push_back(place_of(row, row.columns().target));
  if (out_.names.size() > known && options_.header != "no" && names_both_ends(row.cells()))
    row.refuse("this header stands below rows; remove it, or say --header no if it is an edge");
  if (const std::optional<double> weight = row.weight()) {
    out_.edges.weights.push_back(*weight);
    summary.has_lengths |= could_be_length(*weight);
  }
}

uint64_t NamedRows::place_of(const EdgeRow& row, uint32_t column) {
  const std::string_view cell = row.cell(column);
  if (const auto found = places_.find(cell); found != places_.end()) return found->second;
  if (cell.empty()) row.refuse("a vertex has no name");
  std::string scratch;
  out_.names.emplace_back(unescape(cell, /*has_backslashes=*/false, scratch));
  return places_.emplace(cell, out_.names.size() - 1).first->second;
}

bool could_be_length(double weight) {
  constexpr double kFirstDate = 1900'01'01;
  constexpr double kLastDate = 2100'12'31;
  constexpr double kSecondsAt1980 = 315'532'800;
  const bool is_date = weight >= kFirstDate && weight <= kLastDate && weight == std::trunc(weight);
  return !is_date && weight < kSecondsAt1980;
}

}  // namespace bsp::detail::graph
