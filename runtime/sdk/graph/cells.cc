#include "cells.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "other_formats.h"

namespace bsp::detail::graph {
namespace {

constexpr size_t kEnd = std::string_view::npos;
constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kMarks = ",;|";

std::string_view trimmed(std::string_view text, std::string_view blanks = kBlanks) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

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

}  // namespace

Columns Columns::of(const GraphOptions& options) {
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

Row::Row(std::string_view path, const GraphOptions& options)
    : path_(path),
      options_(options),
      columns_(Columns::of(options)),
      is_in_vertex_file_(is_vertex_file(path)) {}

void Row::read(uint64_t number, std::string_view line) {
  number_ = number;
  line_ = line;
  delimiter_ = split_line(line, cells_, options_.says_text());
}

std::string_view Row::cell(uint32_t column) const {
  if (column >= cells_.size())
    refuse(fmt::format("--columns names column {}, which this line lacks", column + 1));
  return cells_[column];
}

uint64_t Row::id(uint32_t column) const {
  if (const std::optional<uint64_t> id = parse_id(cell(column))) return *id;
  const bool has_index = !options_.columns && cells_.size() > 2 && column == 1 &&
                         !cells_[1].empty() && !is_number(cells_[2]);
  refuse(no_id(cell(column), options_) +
         (has_index ? "; if column 1 only numbers the rows, say --columns 2,3" : ""));
}

std::optional<double> Row::weight() const {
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
void Row::refuse(std::string_view cause) const {
  graph::refuse(path_, number_, number_ > 1 && is_dimacs_edge(cells_) ? kDimacsRefusal : cause);
}

char split_line(std::string_view line, std::vector<std::string_view>& cells, bool is_text) {
  cells.clear();
  line = trimmed(line);
  if (starts_comment(line, "%", is_text) || starts_comment(line, "//", is_text) ||
      (line.starts_with('"') && starts_comment(line.substr(1), "#", is_text)))
    return ' ';
  const std::string_view delimiter = delimiter_of(line, is_text);
  while (!line.empty() && !starts_comment(line, "#", is_text)) {
    const size_t end = std::min(line.find_first_of(delimiter, past_quotes(line)), line.size());
    std::string_view cell = trimmed(line.substr(0, end));
    if (!cell.empty() && past_quotes(cell) == cell.size())
      cell = trimmed(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
    line = trimmed(line.substr(std::min(end + 1, line.size())), delimiter == "\t" ? " " : kBlanks);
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
  const size_t digits = std::ranges::count_if(cell.substr(0, cell.find_first_of("eE")),
                                              [](char c) { return c >= '0' && c <= '9'; });
  return digits >= std::to_string(id).size() ? std::optional(id) : std::nullopt;
}

bool starts_like_number(std::string_view cell) {
  if (cell.empty()) return false;
  return (cell[0] >= '0' && cell[0] <= '9') || cell[0] == '+' || cell[0] == '-' || cell[0] == '.';
}

// With any commas, so that 1,234 is not taken for a name.
bool is_number(std::string_view cell) {
  if (!starts_like_number(cell)) return false;
  const auto is_digit_or_comma = [](char c) { return (c >= '0' && c <= '9') || c == ','; };
  return std::ranges::all_of(cell, is_digit_or_comma) || parse_weight(cell).has_value();
}

std::string excerpt(std::string_view text) {
  constexpr size_t kShownBytes = 60;
  return fmt::format("{:?}{}", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

void refuse(std::string_view path, uint64_t line, std::string_view cause) {
  throw InputError(fmt::format("{} line {}: {}", path, line, cause));
}

std::string no_id(std::string_view cell, const GraphOptions& options) {
  const bool could_be_name =
      options.allows_text() && !cell.empty() && (!is_number(cell) || cell.starts_with('-'));
  return fmt::format(
      "{} is no vertex id: ids are whole numbers from 0 to 2^64-1, with every digit{}",
      excerpt(cell), could_be_name ? ", unless --ids text makes every id a name" : "");
}

void check_like(FirstRow& first, const FirstRow& row, std::string_view path) {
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

}  // namespace bsp::detail::graph
