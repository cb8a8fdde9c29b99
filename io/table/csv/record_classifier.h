// What one record of delimited text is: a row, good or bad, or a comment, a header or a note.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "io/table/plan/table_builder.h"
#include "io/table/text/splitter.h"

namespace bsp::io {

struct RowError {
  proto::LineRemark::Cause cause;
  std::string text;
};

class RecordClassifier {
 public:
  // The records lie in `batch`, which its owner fills anew.
  RecordClassifier(const ParserSetup& setup, const CellReader& reader, const Batch& batch);

  // Of a batch of plain rows: how many of the first start before `end` and are surely good rows.
  size_t count_plain_rows(size_t rows, uint64_t end);

  // The other functions speak of the record whose cells start here.
  void look_at(const uint32_t* starts) { row_ = starts; }
  // Enough to tell the user how many cells a ragged row has.
  size_t most_cells() const { return 2 * width_ + 1000; }
  std::string_view first_line() const;

  bool has_full_width(const Record& record) const;
  bool is_comment(const Record& record);
  bool is_empty(const Record& record);
  // By its first cell that is filled, or else by its first of text.
  RowName row_name(const Record& record);
  // Whether that first cell is a word where a row has none.
  bool starts_with_stray(const Record& record);
  // What the line would be at the end of its file; nothing if it can only be a row.
  std::optional<proto::FileReport::Line::Kind> note_kind(const Record& record);
  // Nothing if the row is good. A file of bad rows need not cost a text for each.
  std::optional<RowError> row_complaint(const Record& record, bool wants_text);

  // These three are for a record of full width.
  bool holds_only_names();
  bool has_names_in_order();
  bool is_weightless();

 private:
  // A field whose cell can make a row bad.
  struct Check {
    uint32_t field;
    bool required;
    bool strict;
    proto::Notation notation;
  };

  std::string_view raw_cell(uint32_t place) const {
    CellRun cells = batch_.at_place(place);
    cells.starts = row_ + place;
    return cells[0];
  }
  std::string_view raw_cell_of(uint32_t field) const {
    return field < width_ ? raw_cell(batch_.place_of(field)) : batch_.cells_of(field)[0];
  }
  std::string_view cell_at(uint32_t place) { return reader_.unquote(raw_cell(place), scratch_); }
  std::string_view cell_of(uint32_t field) { return reader_.unquote(raw_cell_of(field), scratch_); }
  bool passes_plainly() const {
    return std::ranges::all_of(checks_, [&](const Check& check) {
      return !check.strict && reader_.is_plainly_present(raw_cell_of(check.field));
    });
  }

  std::string name_at(uint32_t place) const;
  bool is_unnamed(uint32_t field) const;
  std::optional<uint32_t> first_filled(const Record& record);
  bool holds_text_at(uint32_t place) const;
  bool joins_rows(const Record& record);
  RowError shape_complaint(const Record& record, bool wants_text) const;
  std::optional<RowError> check_complaint();

  const proto::InputPlan& plan_;
  const proto::Dialect& dialect_;
  const CellReader& reader_;
  const Batch& batch_;
  const uint32_t width_;
  const bool types_are_dictated_;
  std::vector<Check> checks_;
  std::optional<uint32_t> weight_field_;
  std::optional<uint32_t> first_text_field_;
  bool has_number_fields_ = false;
  // A row that is empty, a comment or a header shows it in its first byte.
  std::array<bool, 256> is_doubtful_{};
  std::unordered_map<std::string_view, uint32_t> fields_by_name_;  // Filled when first needed.
  const uint32_t* row_ = nullptr;
  std::string scratch_;
};

}  // namespace bsp::io
