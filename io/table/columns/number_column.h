// Gathers one column of numbers, dates or times, of one partition.
#pragma once

#include <vector>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/packed_numbers.h"
#include "io/table/columns/prefaulter.h"

namespace bsp::io {

class NumberColumn {
 public:
  NumberColumn(const proto::InputPlan& plan, const proto::InputPlan::Field& field,
               proto::Notation notation, const CellReader& reader);

  void reserve(size_t rows) { numbers_.reserve(rows); }
  void append(const CellRun& cells, const RowOrigins& origins);
  void finish(std::span<const double> weights, proto::ColumnReport& report) const;
  // Until pack().
  std::span<const double> numbers() const { return numbers_; }
  proto::Notation notation() const { return notation_; }
  size_t rows() const { return numbers_.size(); }
  // Says whether it now uses `room`, which has a word for each row.
  bool pack(int32_t* room);
  size_t bytes_held() const {
    return packed_ ? packed_->bytes() : numbers_.size() * sizeof(double);
  }
  std::vector<double> move_out();

 private:
  double read(std::string_view raw, const RowOrigins& origins, size_t row);

  const CellReader& reader_;
  proto::Notation notation_;
  bool is_label_;
  bool is_required_;
  bool holds_ids_;
  std::vector<double> numbers_;
  std::optional<PackedNumbers> packed_;  // Instead of those.
  Prefaulter pages_;
  KindCounts counts_;  // Without the plain numbers that a quick way has read.
  uint32_t signs_ = 0;
  size_t percentages_ = 0;  // Other than 0%.
  proto::LineRemark first_stray_;
  proto::LineRemark first_doubtful_;
  std::string scratch_;
};

}  // namespace bsp::io
