// What one record of delimited text is: a row, good or bad, or a comment, a header or a note.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "io/table/columns/messages.h"
#include "io/table/csv/footers.h"
#include "io/table/source/table_builder.h"
#include "io/table/text/splitter.h"

namespace bsp::io {

// Rows that are split into cells.
struct SplitRows {
  std::string_view text;
  const uint32_t* starts = nullptr;
  size_t stride = 0;  // Between the starts of two rows.
  size_t rows = 0;
  uint32_t gap = 0;  // Between a cell's end and the next start; the last place has its own.
  uint32_t last_gap = 0;
  uint32_t last_place = 0;
  const uint32_t* places = nullptr;  // For each field; null if the file has the plan's order.
  // The cells that the file's folder gives to every row, one after another.
  std::string_view folder_text;
  const uint32_t* folder_starts = nullptr;

  uint32_t place_of(uint32_t field) const { return places ? places[field] : field; }
  CellRun at_place(uint32_t place) const {
    return {text, starts + place, stride, place == last_place ? last_gap : gap, rows};
  }
  CellRun cells_of(uint32_t field) const {
    if (field <= last_place) return at_place(place_of(field));
    return {folder_text, folder_starts + (field - last_place - 1), 0, 0, rows};
  }
};

class RecordClassifier {
 public:
  // The records lie in `batch`, which its owner fills anew.
  RecordClassifier(const ParserSetup& setup, const CellReader& reader, const SplitRows& batch);

  // Of a batch of plain rows: how many of the first start before `end` and are surely good rows.
  size_t count_plain_rows(size_t rows, uint64_t end);

  // Selects the record that the functions below look at, by the starts of its cells.
  void select_record(const uint32_t* starts) { row_ = starts; }
  // Cells are counted up to this many, for the error about a row that has too many.
  size_t max_cells() const { return 2 * width_ + 1000; }
  std::string_view first_line() const;

  bool has_full_width(const Record& record) const;
  bool is_comment(const Record& record);
  bool is_empty(const Record& record);
  // Whether its first filled cell, or else its first cell of text, is a word for totals.
  RowName row_name(const Record& record);
  // Whether its first filled cell is a word in a column of numbers.
  bool starts_with_misplaced_word(const Record& record);
  // What the line would be at the end of its file; nothing if it can only be a row.
  std::optional<proto::FileReport::Line::Kind> note_kind(const Record& record);
  // Returns nothing if the row is good. Without `wants_text`, the error may lack its text.
  std::optional<RowError> find_error(const Record& record, bool wants_text);

  // These three are for a record of full width.
  bool holds_only_names();
  bool has_names_in_order();
  bool has_zero_weight();

 private:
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
    return std::ranges::all_of(checker_.checks(), [&](const CellChecker::Check& check) {
      return !check.strict && reader_.is_plainly_present(raw_cell_of(check.field));
    });
  }

  const proto::InputPlan::Field* field_at(uint32_t place) const;
  std::string name_at(uint32_t place) const {
    const auto* field = field_at(place);
    return field ? excerpt(field->name()) : std::to_string(place + 1);
  }
  std::optional<uint32_t> first_filled(const Record& record);
  bool holds_text_at(uint32_t place) const {
    const auto* field = field_at(place);
    return !field || field->guess() != proto::AS_NUMBER;
  }
  bool joins_rows(const Record& record);
  RowError shape_error(const Record& record, bool wants_text) const;
  std::optional<RowError> cell_error();

  const proto::InputPlan& plan_;
  const proto::Dialect& dialect_;
  const CellReader& reader_;
  const SplitRows& batch_;
  const uint32_t width_;
  CellChecker checker_;
  std::optional<uint32_t> first_text_field_;
  bool has_number_fields_ = false;
  // A row that is empty, a comment or a header shows it in its first byte.
  std::array<bool, 256> needs_full_check_{};
  std::unordered_map<std::string_view, uint32_t> fields_by_name_;  // Filled when first needed.
  const uint32_t* row_ = nullptr;
  std::string scratch_;
};

}  // namespace bsp::io
