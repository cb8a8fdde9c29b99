// Gathers one column of numbers, of one partition.
#pragma once

#include <vector>

#include "io/input/column_cells.h"
#include "io/input/packed_numbers.h"
#include "io/input/prefaulter.h"

namespace bsp::io {

class NumberColumn {
 public:
  NumberColumn(bool is_label, bool holds_ids, const CellReader& reader)
      : reader_(reader), is_label_(is_label), holds_ids_(holds_ids) {}

  void reserve(size_t rows) { numbers_.reserve(rows); }
  void append(const CellRun& cells, const Origins& origins);
  void finish(std::span<const double> weights, proto::ColumnReport& report) const;
  // Until pack().
  std::span<const double> numbers() const { return numbers_; }
  size_t rows() const { return numbers_.size(); }
  // Says whether it now uses `room`, which has a word for each row.
  bool pack(int32_t* room);
  size_t bytes_held() const {
    return packed_ ? packed_->bytes() : numbers_.size() * sizeof(double);
  }
  std::vector<double> hand_over();

 private:
  const CellReader& reader_;
  bool is_label_;
  bool holds_ids_;
  std::vector<double> numbers_;
  std::optional<PackedNumbers> packed_;  // Instead of those.
  Prefaulter pages_;
  KindCounts counts_;  // Without the numbers.
  size_t gaps_ = 0;
};

}  // namespace bsp::io
