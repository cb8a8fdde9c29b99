// Gathers one column of numbers, dates or times, of one partition.
#pragma once

#include <vector>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/packed_numbers.h"
#include "io/table/columns/prefaulter.h"

namespace bsp::io {

class NumberColumn {
 public:
  struct Options {
    proto::Notation notation = proto::NUMBERS;
    bool is_label = false;
    bool is_required = false;  // No cell may be missing.
    bool holds_ids = false;
  };

  NumberColumn(const Options& options, const CellReader& reader)
      : reader_(reader), options_(options) {}

  void reserve(size_t rows) { numbers_.reserve(rows); }
  void append(const CellRun& cells, const RowOrigins& origins);
  // For cells that are numbers already. Returns false, and takes none, if some must be read as
  // text.
  bool append_numbers(std::span<const double> cells);
  void finish(std::span<const double> weights, proto::ColumnReport& report) const;
  // Until pack().
  std::span<const double> numbers() const { return numbers_; }
  proto::Notation notation() const { return options_.notation; }
  size_t rows() const { return numbers_.size(); }
  // `room` has an element for each row. Returns false if it was not used.
  bool pack(int32_t* room);
  size_t bytes_held() const {
    return packed_ ? packed_->bytes() : numbers_.size() * sizeof(double);
  }
  std::vector<double> move_out();

 private:
  double read(std::string_view raw, const RowOrigins& origins, size_t row);

  const CellReader& reader_;
  Options options_;
  std::vector<double> numbers_;
  std::optional<PackedNumbers> packed_;  // Replaces `numbers_` after pack().
  Prefaulter pages_;
  KindCounts counts_;  // Leaves out the plain numbers that a fast path has read.
  uint32_t format_bits_ = 0;
  size_t percentages_ = 0;  // Other than 0%.
  proto::ReportedLine first_mismatch_;
  proto::ReportedLine first_ambiguous_;
  std::string scratch_;
};

}  // namespace bsp::io
