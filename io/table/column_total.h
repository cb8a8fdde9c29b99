// One column over the whole input: its type, summary and dictionary.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/dictionary.h"
#include "io/table/plan/parser.h"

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
  // Judged by the cells, however they were read. Nothing for text.
  std::optional<proto::Notation> judged_notation() const;
  // Whether the reports speak of a column of this notation, whatever the order of its dates.
  bool was_read_as(proto::Notation notation) const;
  // The first cell that the notation of its reading has no value for.
  const proto::LineRemark* first_stray() const;
  uint32_t signs() const { return total_.signs(); }
  const proto::LineRemark& first_doubtful() const { return total_.first_doubtful(); }
  uint64_t calendar_values() const { return total_.calendar_values(); }
  uint64_t present() const;
  // The cells whose category a model lacks.
  uint64_t unseen() const { return total_.unseen(); }
  const proto::LineRemark& first_unseen() const { return total_.first_unseen(); }

  // The reading that the column needs if it has this notation, or none; and whether the reports
  // lack what that reading would have gathered.
  ColumnReading needed_reading(std::optional<proto::Notation> notation) const;
  bool needs_another_survey(ColumnReading needed) const;

  proto::Column describe(uint64_t rows) const;
  // For a text column that is more numbers or dates than not: "661 of its 891 cells are numbers".
  std::optional<std::string> doubt() const;

 private:
  bool too_many_categories() const;

  const proto::InputPlan::Field& field_;
  ColumnReading reading_;
  KindCounts kinds_;
  proto::ColumnReport total_;
  Dictionary categories_;
  std::set<double> values_;
};

}  // namespace bsp::io
