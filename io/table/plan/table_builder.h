// Turns batches of good rows of delimited text into the columns of one partition.
#pragma once

#include <memory>
#include <vector>

#include "io/table/columns/number_column.h"
#include "io/table/columns/text_column.h"
#include "io/table/csv/footers.h"
#include "io/table/plan/parser.h"

namespace bsp::io {

// Rows that are split into cells.
struct Batch {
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

class TableBuilder {
 public:
  TableBuilder(const ParserSetup& setup, const CellReader& reader);

  void reserve(size_t rows);
  void append(const Batch& batch, const RowOrigins& origins);
  void finish(proto::SurveyReport& report);
  // After finish(): shows them the columns that a row of totals could add up.
  void show_numbers(const proto::SurveyReport& report, std::span<FooterScanner> scanners) const;
  void pack();
  size_t bytes_held() const;
  void move_out(const proto::SurveyReport& report, const proto::Layout& layout, Rows& rows);

 private:
  template <typename Column>
  struct Placed {
    uint32_t field;
    int in_report;
    int in_layout;
    Column column;
  };

  Quotes quotes_;
  uint32_t cells_in_a_row_;
  std::optional<size_t> weights_;  // Which of the numbers, if weights apply.
  std::unique_ptr<int32_t[]> packed_;
  std::vector<Placed<NumberColumn>> numbers_;
  std::vector<Placed<TextColumn>> texts_;
  std::vector<std::pair<uint32_t, Texts>> carried_;  // With their fields.
};

}  // namespace bsp::io
