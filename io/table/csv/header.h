// Finds the header of a table, and the titles above it, in the first lines of a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/table/columns/cells.h"
#include "io/table/plan/fields.h"
#include "io/table/text/file_head.h"

namespace bsp::io {

inline constexpr size_t kTopLines = 64;  // Titles and header must lie within them.

bool is_year(std::string_view cell);

class HeaderFinder {
 public:
  // Learns from the rows of one file how wide the table is and which columns hold numbers.
  HeaderFinder(const Sample& rows, const proto::Dialect& dialect);

  size_t width() const { return numeric_.size(); }

  // The index of the header in `rows`, if there is one. `has_header` means --header yes, and
  // `hints` are the column names in the user's flags. Refuses a file for which this is unclear.
  std::optional<size_t> find(const Sample& rows, bool has_header, const Names& hints,
                             const std::string& path) const;
  // The index of a header with these names, in any order.
  std::optional<size_t> find_names(const Sample& rows, const Names& names) const;

  // The index of the first row that is no comment.
  size_t skip_comments(const Sample& rows) const;
  // True if it has words where the table has numbers, and no numbers there.
  bool reads_as_names(const SampleRow& row) const;
  bool has_numeric_columns() const;
  bool could_be_title(const SampleRow& row) const;
  // R's write.table quotes its names, and gives none to the row names that come first.
  bool heads_row_names(const Sample& rows, size_t place) const;

  // Distinct and not empty.
  Names names_in(const SampleRow& row) const;
  // Whether every row from `first` on ends with an empty cell.
  bool last_cells_are_empty(const Sample& rows, size_t first) const;

 private:
  struct Evidence {
    size_t words = 0;
    size_t numbers = 0;
  };
  Evidence in_numeric_columns(const SampleRow& row) const;
  bool all_words(const SampleRow& row) const;
  bool has_only_categories(const Sample& rows, size_t place) const;
  bool has_missing_numbers(const Sample& rows, size_t place) const;
  bool is_comment(const SampleRow& row) const;
  std::optional<size_t> find_below_titles(const Sample& rows, size_t first, bool has_header) const;
  std::optional<size_t> find_years(const Sample& rows, size_t first) const;
  std::optional<bool> is_first_row_a_header(const Sample& rows, size_t first) const;

  CellReader reader_;
  std::vector<bool> numeric_;
};

}  // namespace bsp::io
