// The lines and cells of an edge list, in all the forms that people save them in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bsp/detail/graph/edge_list.h"

namespace bsp::detail::graph {

inline constexpr std::string_view kDimacsRefusal =
    "this is a DIMACS file, and no edge list; make one of it with: "
    R"(awk '$1 == "a" || $1 == "e" {print $2, $3, $4}' FILE)";

inline constexpr std::string_view kEdgeOrHeader =
    "this line could be an edge, or the header in which pandas numbers the columns; say "
    "--header no or --header yes";

// Counted from 0.
struct EdgeColumns {
  uint32_t source = 0;
  uint32_t target = 1;
  std::optional<uint32_t> weight;  // Without --columns, rows need not have it.

  // Throws an InputError.
  static EdgeColumns of(const GraphOptions& options);
};

// One line at a time of one file.
class EdgeRow {
 public:
  EdgeRow(std::string_view path, const GraphOptions& options);

  void read(uint64_t number, std::string_view line);
  void read(const FileSummary::Line& line) { read(line.line, line.text); }

  uint64_t number() const { return number_; }
  // Without quotes, blanks, a comment and empty cells at the end: a line that is no row has none.
  std::span<const std::string_view> cells() const { return cells_; }
  char delimiter() const { return delimiter_; }
  const EdgeColumns& columns() const { return columns_; }
  bool is_in_vertex_file() const { return is_in_vertex_file_; }
  bool is_vertex() const { return is_in_vertex_file_ || cells_.size() == 1; }
  RowShape shape() const {
    return {number_, is_vertex() ? 1U : static_cast<uint32_t>(cells_.size())};
  }

  // These refuse the line if it lacks the cell, or if that is not what it should be.
  std::string_view cell(uint32_t column) const;
  uint64_t id(uint32_t column) const;
  std::optional<double> weight() const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string_view path_;
  const GraphOptions& options_;
  const EdgeColumns columns_;
  const bool is_in_vertex_file_;
  uint64_t number_ = 0;
  std::string_view line_;
  std::vector<std::string_view> cells_;
  char delimiter_ = ' ';
};

// Returns the delimiter. Where ids are text, a comment's mark must be followed by a blank.
char split_line(std::string_view line, std::vector<std::string_view>& cells, bool is_text = false);

std::optional<uint64_t> parse_id(std::string_view cell);
bool starts_like_number(std::string_view cell);
bool is_number(std::string_view cell);

// The start of a text, in quotes and safe to print.
std::string excerpt(std::string_view text);
[[noreturn]] void refuse(std::string_view path, uint64_t line, std::string_view cause);
std::string bad_id_error(std::string_view cell, const GraphOptions& options);

// Makes `row` the first if there is none yet, and refuses it if it is not like the first.
void check_same_shape(RowShape& first, const RowShape& row, std::string_view path);

// Of titles and header. If more lines than these hold only words, they are rows with text ids.
inline constexpr size_t kMaxTopLines = 5;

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

// Collects the rows whose ids are text.
class NamedRows {
 public:
  NamedRows(const GraphOptions& options, NamedEdges& out) : options_(options), out_(out) {}

  // Also notes the row's shape in the summary of its file.
  void add(const EdgeRow& row, FileSummary& summary);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  uint64_t place_of(const EdgeRow& row, uint32_t column);

  const GraphOptions& options_;
  NamedEdges& out_;
  std::unordered_map<std::string, uint64_t, Hash, std::equal_to<>> places_;
};

// False for a weight that looks like a date or a Unix time.
bool could_be_length(double weight);

}  // namespace bsp::detail::graph
