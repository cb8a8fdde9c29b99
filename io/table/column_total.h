// One column over the whole input: its type, summary and dictionary.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/dictionary.h"
#include "io/table/source/table_source.h"

namespace bsp::io {

class ColumnTotal {
 public:
  ColumnTotal(const proto::InputPlan::Field& field, ColumnReading reading)
      : field_(field), reading_(reading) {}

  // Takes the partitions in order.
  void add(const proto::ColumnReport& report);

  const proto::InputPlan::Field& field() const { return field_; }
  const std::string& name() const { return field_.name(); }
  ColumnReading reading() const { return reading_; }
  // The partitions' reports merged, but for their kinds, texts and values.
  const proto::ColumnReport& total() const { return total_; }
  // Inferred from the cells, however they were read. Nothing for text.
  std::optional<proto::Notation> inferred_notation() const;
  // Whether the partitions read the column in this notation, whatever the order of its dates.
  bool was_read_as(proto::Notation notation) const;
  // The first cell that the notation of its reading has no value for.
  const proto::ReportedLine* first_mismatch() const;
  uint64_t present() const;

  // The reading that the column needs if it has this notation, or none; and whether the reports
  // lack what that reading would have gathered.
  ColumnReading needed_reading(std::optional<proto::Notation> notation) const;
  bool needs_another_survey(ColumnReading needed) const;

  proto::Column describe(uint64_t rows) const;
  // For a text column that is more numbers or dates than not: "661 of its 891 cells are numbers".
  std::optional<std::string> warning() const;

 private:
  bool too_many_categories() const;

  const proto::InputPlan::Field& field_;
  ColumnReading reading_;
  KindCounts kinds_;
  proto::ColumnReport total_;
  Dictionary categories_;
  std::set<double> values_;
};

// For one of the `columns` that was read as dates.
proto::Notation settle_date_order(const proto::InputPlan& plan, const ColumnTotal& column,
                                  std::span<const ColumnTotal> columns);

// For a column that was read as numbers.
void check_number_formats(const proto::InputPlan& plan, const ColumnTotal& column);

}  // namespace bsp::io
