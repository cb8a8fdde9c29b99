#include "io/table/edges/edge_row.h"

#include <fmt/format.h>

#include <array>
#include <filesystem>

namespace bsp::io::edges {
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

std::optional<double> parse_weight(std::string_view cell) {
  const size_t comma = cell.find(',');
  if (comma == kEnd) return parse_number(cell);
  // A decimal comma, unless it could be one between thousands.
  if (cell.size() - comma == 4 && !cell.starts_with('0')) return std::nullopt;
  return parse_number(cell, ',');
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

EdgeColumns EdgeColumns::of(const Options& options) {
  const bool weighted = options.weighted();
  if (!options.has_columns()) return {0, 1, weighted ? std::optional(2U) : std::nullopt};
  std::vector<std::string_view> cells;
  split_line(options.columns(), cells);
  std::vector<uint32_t> places;
  for (const std::string_view cell : cells) {
    const uint64_t number = parse_id(cell).value_or(0);
    if (number > 0 && number <= UINT32_MAX && std::ranges::count(places, number - 1) == 0)
      places.push_back(number - 1);
  }
  if (places.size() != cells.size() || places.size() < 2 || places.size() > 3) {
    refuse("--columns: {} is not two or three column numbers, such as 2,3",
           excerpt(options.columns()));
  }
  const bool has_weight = (weighted || options.weighted_if_named()) && places.size() == 3;
  return {places[0], places[1], has_weight ? std::optional(places[2]) : std::nullopt};
}

EdgeRow::EdgeRow(std::string_view path, const Options& options, bool continues)
    : path_(path),
      options_(options),
      columns_(EdgeColumns::of(options)),
      is_in_vertex_file_(is_vertex_file(path)),
      continues_(continues) {}

void EdgeRow::read(uint64_t number, std::string_view line) {
  number_ = number;
  delimiter_ = split_line(line, cells_, options_.says_text());
}

void EdgeRow::set_cells(uint64_t number, std::span<const std::string> cells) {
  is_from_table_ = true;
  number_ = number;
  cells_.assign(cells.begin(), cells.end());
}

bool EdgeRow::could_be_header() const {
  return is_first_line() && !options_.has_header() && !is_in_vertex_file_ &&
         numbers_the_columns(cells_);
}

RowShape EdgeRow::shape(bool is_named) const {
  RowShape shape;
  shape.set_line(number_);
  shape.set_columns(is_vertex() ? 1 : cells_.size());
  is_named ? shape.set_delimiter(delimiter_) : shape.set_could_be_header(could_be_header());
  return shape;
}

std::string_view EdgeRow::cell(uint32_t column) const {
  if (column >= cells_.size())
    refuse(fmt::format("--columns names column {}, which this line lacks", column + 1));
  return cells_[column];
}

uint64_t EdgeRow::id(uint32_t column) const {
  if (const std::optional<uint64_t> id = parse_id(cell(column))) return *id;
  const bool has_index = !options_.has_columns() && cells_.size() > 2 && column == 1 &&
                         !cells_[1].empty() && !is_number(cells_[2]);
  refuse(bad_id_error(cell(column), options_) +
         (has_index ? "; if column 1 only numbers the rows, say --columns 2,3" : ""));
}

std::string_view EdgeRow::name(uint32_t column, std::string& scratch) const {
  const std::string_view text = cell(column);
  if (text.empty()) refuse("a vertex has no name");
  return is_from_table_ ? text : unescape(text, /*has_backslashes=*/false, scratch);
}

std::optional<double> EdgeRow::weight() const {
  if (!columns_.weight || (!options_.has_columns() && cells_.size() == 2)) return std::nullopt;
  const std::string_view text = cell(*columns_.weight);
  const std::optional<double> weight = parse_weight(text);
  if (!weight) {
    refuse(fmt::format("{} is no weight such as 1234.5; --columns {},{} reads no weights",
                       excerpt(text), columns_.source + 1, columns_.target + 1));
  }
  if (*weight < 0 && options_.refuses_negative())
    refuse(fmt::format("the weight {} is negative, and this app takes none below 0", *weight));
  return weight;
}

// A partition that starts within a DIMACS file does not see the line that declares it.
void EdgeRow::refuse(std::string_view cause) const {
  throw BadLine(path_, number_,
                !is_first_line() && is_dimacs_edge(cells_) ? kDimacsRefusal : cause);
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

std::string bad_id_error(std::string_view cell, const Options& options) {
  const bool could_be_name =
      options.allows_text() && !cell.empty() && (!is_number(cell) || cell.starts_with('-'));
  return fmt::format(
      "{} is no vertex id: ids are whole numbers from 0 to 2^64-1, with every digit{}",
      excerpt(cell), could_be_name ? ", unless --ids text makes every id a name" : "");
}

std::string letters_of(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    if (is_letter(c)) plain += static_cast<char>(c | 0x20);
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

}  // namespace bsp::io::edges
