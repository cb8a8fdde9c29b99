// What a report has below its rows: a row of totals, and notes.
//
// A line alone does not show that it is either. So a partition first reads it like any other, and
// reports how each file ends and what its columns add up to. Where agree() then finds a footer, the
// partitions that have a share of it are read again.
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
// A quick test of a row's first cell, which may have quotes. If it is empty, the next may say so.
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

// Nothing if it can only be a row, good or bad.
std::optional<proto::FileReport::Line::Kind> classify_line(const TextLine& line);

// Follows the lines of one partition's share of one file.
class FooterScanner {
 public:
  // Rows are numbered within the partition.
  FooterScanner(uint32_t file, size_t first_row);

  // A line that is no note. Unless it is bad, it has become that `row`.
  void add_row_line(uint64_t start, std::optional<size_t> row, RowName name);
  void add_trailing_line(uint64_t start, proto::FileReport::Line::Kind kind);
  void add_total_row(size_t row) { total_rows_.push_back(row); }
  void close(size_t end_row, bool is_whole_file);

  // False if a glance at the `columns` shows that a whole file has no totals.
  bool needs_sums(std::span<const std::span<const double>> columns) const;
  // `whole` spares it a pass, if it is the unweighted summary of the same `cells`.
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

// Takes the partitions' reports in order.
class FooterFinder {
 public:
  explicit FooterFinder(const proto::InputPlan& plan) : plan_(plan) {}

  void add(const proto::SurveyReport& report);
  // Adds the footers. Refuses a file with rows that may or may not be totals.
  void conclude(proto::SurveyHints& hints) const;

 private:
  const proto::InputPlan& plan_;
  std::vector<proto::FileReport> files_;
};

// Null if the file has none.
const proto::SurveyHints::Footer* footer_of(const proto::SurveyHints& hints, uint32_t file);
// Whether a partition that was read without the footers has a share of one.
bool has_share_of_footer(const proto::SurveyReport& report, const proto::SurveyHints& hints);

}  // namespace bsp::io
