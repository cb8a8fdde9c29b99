// The lines and cells of an edge list, in all the forms that people save them in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bsp/detail/graph/edge_list.h"

namespace bsp::detail::graph {

// Counted from 0.
struct Columns {
  uint32_t source = 0;
  uint32_t target = 1;
  std::optional<uint32_t> weight;  // Without --columns, rows need not have it.

  // Throws an InputError.
  static Columns of(const GraphOptions& options);
};

// One line at a time of one file.
class Row {
 public:
  Row(std::string_view path, const GraphOptions& options);

  void read(uint64_t number, std::string_view line);
  void read(const Stretch::Line& line) { read(line.line, line.text); }

  uint64_t number() const { return number_; }
  // Without quotes, blanks, a comment and empty cells at the end: a line that is no row has none.
  std::span<const std::string_view> cells() const { return cells_; }
  char delimiter() const { return delimiter_; }
  const Columns& columns() const { return columns_; }
  bool is_in_vertex_file() const { return is_in_vertex_file_; }
  bool is_vertex() const { return is_in_vertex_file_ || cells_.size() == 1; }
  FirstRow shape() const {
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
  const Columns columns_;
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
std::string no_id(std::string_view cell, const GraphOptions& options);

// Makes `row` the first if there is none yet, and refuses it if it is not like the first.
void check_like(FirstRow& first, const FirstRow& row, std::string_view path);

// Titles and a header. More such lines are rather rows whose ids are names.
inline constexpr size_t kMostHeadings = 5;

}  // namespace bsp::detail::graph
