// The lines and cells of an edge list, in all the forms that people save them in.
#pragma once

#include <span>

#include "bsp/detail/partition_input.h"
#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "proto/survey.pb.h"

namespace bsp::io::edges {

using detail::graph::parse_id;
using Options = proto::EdgeOptions;
using FileReport = proto::EdgeFileReport;
using RowShape = FileReport::Shape;

inline constexpr std::string_view kDimacsRefusal =
    "this is a DIMACS file, and no edge list; make one of it with: "
    R"(awk '$1 == "a" || $1 == "e" {print $2, $3, $4}' FILE)";

inline constexpr std::string_view kEdgeOrHeader =
    "this line could be an edge, or the header in which pandas numbers the columns; say "
    "--header no or --header yes";

// A partition that starts in mid-file does not know its lines' numbers, so it catches this and
// reports the parts.
struct BadLine : Error {
  BadLine(std::string_view path, uint64_t number, std::string_view text)
      : Error(Status::kBadInput, "{} line {}: {}", path, number, text), line(number), cause(text) {}

  uint64_t line;
  std::string cause;
};

// Counted from 0.
struct EdgeColumns {
  uint32_t source = 0;
  uint32_t target = 1;
  std::optional<uint32_t> weight;  // Without --columns, rows need not have it.

  static EdgeColumns of(const Options& options);
};

// One row at a time of one file or table.
class EdgeRow {
 public:
  // With `continues`, the rows are numbered from a place in mid-file.
  EdgeRow(std::string_view path, const Options& options, bool continues = false);

  void read(uint64_t number, std::string_view line);
  void read(const proto::ReportedLine& line) { read(line.line(), line.text()); }
  // For a table, whose cells need no splitting and have no quotes.
  void set_cells(uint64_t number, std::span<const std::string> cells);

  bool is_first_line() const { return number_ == 1 && !continues_ && !is_from_table_; }
  // Whether it could be the header in which pandas numbers the columns.
  bool could_be_header() const;
  // Without quotes, blanks, a comment and empty cells at the end: a line that is no row has none.
  std::span<const std::string_view> cells() const { return cells_; }
  char delimiter() const { return delimiter_; }
  const EdgeColumns& columns() const { return columns_; }
  bool is_in_vertex_file() const { return is_in_vertex_file_; }
  bool is_vertex() const { return is_in_vertex_file_ || cells_.size() == 1; }
  RowShape shape(bool is_named) const;

  // These refuse the line if it lacks the cell, or if that is not what it should be.
  std::string_view cell(uint32_t column) const;
  uint64_t id(uint32_t column) const;
  std::string_view name(uint32_t column, std::string& scratch) const;
  std::optional<double> weight() const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string_view path_;
  const Options& options_;
  const EdgeColumns columns_;
  const bool is_in_vertex_file_;
  const bool continues_;
  bool is_from_table_ = false;
  uint64_t number_ = 0;
  std::vector<std::string_view> cells_;
  char delimiter_ = ' ';
};

// Returns the delimiter. Where ids are text, a comment's mark must be followed by a blank.
char split_line(std::string_view line, std::vector<std::string_view>& cells, bool is_text = false);

bool starts_like_number(std::string_view cell);
bool is_number(std::string_view cell);
std::string bad_id_error(std::string_view cell, const Options& options);

// Of titles and header. If more lines than these hold only words, they are rows with text ids.
inline constexpr int kMaxTopLines = 5;

// The letters of a column's name, in lower case.
std::string letters_of(std::string_view name);
// The column that a name usually stands for: 0 for the source, 1 for the target, 2 for the weight.
std::optional<size_t> usual_column(std::string_view name);
bool names_column(std::span<const std::string_view> cells, size_t column);
// Whether the cells include the likes of both "source" and "target".
bool names_both_ends(std::span<const std::string_view> cells);
// Whether the cells are names that headers commonly have, so that the line is surely no edge.
bool is_usual_header(std::span<const std::string_view> cells);
// pandas calls unnamed columns 0, 1 and so on, and leaves an empty cell above its index.
bool numbers_the_columns(std::span<const std::string_view> cells);

}  // namespace bsp::io::edges
