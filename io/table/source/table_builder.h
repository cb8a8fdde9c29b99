// What the parsers of dense tables share: it checks rows, and turns good ones into columns.
#pragma once

#include <memory>
#include <vector>

#include "io/table/columns/number_column.h"
#include "io/table/columns/text_column.h"
#include "io/table/source/table_source.h"

namespace bsp::io {

struct RowError {
  proto::ReportedLine::Cause cause;
  std::string text;
};

// Checks the cells that can make a row bad: labels, weights and the cells of strict columns. It
// takes cells that still have their quotes.
class CellChecker {
 public:
  struct Check {
    uint32_t field;
    bool required;
    bool strict;
    proto::Notation notation;
  };

  CellChecker(const ParserSetup& setup, const CellReader& reader);

  const std::vector<Check>& checks() const { return checks_; }
  std::optional<RowError> find_error(const Check& check, std::string_view raw);
  // Set if rows whose weight is 0 are left out.
  std::optional<uint32_t> weight_field() const { return weight_field_; }
  bool is_zero(std::string_view raw);

 private:
  const proto::InputPlan& plan_;
  const CellReader& reader_;
  const bool has_model_;
  std::vector<Check> checks_;
  std::optional<uint32_t> weight_field_;
  std::string scratch_;
};

// Some good rows, a column at a time. A result is valid until the next call.
class RowBatch {
 public:
  virtual ~RowBatch() = default;
  // Empty unless the field is stored as numbers, which then need not be parsed.
  virtual std::span<const double> numbers_of(uint32_t /*field*/) { return {}; }
  // The text needs padding on both sides, as in a TextWindow.
  virtual CellRun text_of(uint32_t field) = 0;
};

class TableBuilder {
 public:
  TableBuilder(const ParserSetup& setup, const CellReader& reader);

  void reserve(size_t rows);
  void append(RowBatch& batch, const RowOrigins& origins);
  void finish(proto::SurveyReport& report);
  // Between finish() and pack(): the columns of plain numbers that the files hold, each with its
  // summary in the report, or with null if that is weighted.
  struct NumberColumns {
    std::vector<std::span<const double>> cells;
    std::vector<const proto::ColumnReport*> summaries;
  };
  NumberColumns number_columns(const proto::SurveyReport& report) const;
  void pack();
  size_t bytes_held() const;
  void move_out(const proto::SurveyReport& report, const proto::Layout& layout, Table& table);

 private:
  template <typename Column>
  struct FieldColumn {
    uint32_t field;
    int in_report;
    int in_layout;
    Column column;
  };

  Quotes quotes_;
  uint32_t cells_in_a_row_;
  std::optional<size_t> weights_;  // Which of the numbers, if weights apply.
  std::unique_ptr<int32_t[]> packed_;
  std::vector<FieldColumn<NumberColumn>> numbers_;
  std::vector<FieldColumn<TextColumn>> texts_;
  std::vector<std::pair<uint32_t, Texts>> carried_;  // With their fields.
};

}  // namespace bsp::io
