// Footers: the row of totals and the notes that a spreadsheet may have below its rows.
//
// One line does not show whether it is a footer. So a partition first reads it like any other, and
// reports how each file ends and what its columns add up to. Where merge_surveys() then finds a
// footer, the partitions that have a share of it are read again.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "proto/input.pb.h"
#include "proto/survey.pb.h"

namespace bsp::io {

using RowName = proto::FileReport::RowName;

// Whether the cell is a word for totals, in one of several languages.
RowName row_name_in(std::string_view cell);
inline bool says_total(RowName name) { return name >= proto::FileReport::SUMMARY; }
// A fast test of a row's first cell, with its quotes. True for an empty one, as the word for totals
// may be in the next.
bool may_say_total(std::string_view raw);

// As in "Source:" or "* estimated".
bool starts_like_note(std::string_view word);

// A line whose first filled cell is a word.
struct TextLine {
  std::string_view word;
  size_t filled_cells = 0;
  size_t width = 0;  // Of the table.
  bool has_that_width = false;
  bool has_numbers = false;
  bool is_in_text_column = false;  // The word is.
};

// Returns nothing if the line can only be a row, good or bad.
std::optional<proto::FileReport::Line::Kind> classify_line(const TextLine& line);

// Follows the lines of one partition's share of one file.
class FooterScanner {
 public:
  // Rows are numbered within the partition.
  FooterScanner(uint32_t file, size_t first_row);

  // For a line that is no note. `row` is its number, or nothing if it was bad.
  void add_row_line(uint64_t start, std::optional<size_t> row, RowName name);
  void add_trailing_line(uint64_t start, proto::FileReport::Line::Kind kind);
  void add_total_row(size_t row) { total_rows_.push_back(row); }
  void close(size_t end_row, bool is_whole_file);

  // False if a few cells of the `columns` already show that a whole file has no totals.
  bool needs_sums(std::span<const std::span<const double>> columns) const;
  // `whole` is the unweighted summary of all `cells`, which saves a pass, or null.
  void add_column(std::span<const double> cells, const proto::ColumnReport* whole);
  // Adds nothing for a whole file that has no footer.
  void write(const proto::InputPlan& plan, proto::SurveyReport& report);

 private:
  proto::FileReport report_;
  size_t first_row_;
  std::optional<size_t> last_row_;
  std::vector<size_t> total_rows_;
  bool is_whole_file_ = false;
};

// Takes the partitions' reports in order, and leaves one FileReport for each file in `total`.
void merge_file_reports(const proto::SurveyReport& next, proto::SurveyReport& total);
// Refuses a file with rows that may or may not be totals.
void add_footers(const proto::InputPlan& plan, const proto::SurveyReport& total,
                 proto::SurveyHints& hints);

}  // namespace bsp::io
