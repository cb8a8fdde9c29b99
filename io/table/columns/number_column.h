// Builds one partition's column of numbers, dates or times, and summarises it.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/packed_numbers.h"
#include "proto/survey.pb.h"

namespace bsp::io {

// Maps the pages of a growing vector several at a time. Taken one by one, the page faults cost a
// third of the time of loading.
class Prefaulter {
 public:
  // Call it before appending `count` items.
  template <typename T>
  void prepare(std::vector<T>& items, size_t count) {
    if (items.size() + count <= ready_) return;
    ready_ = std::min(items.capacity(), items.size() + count + kAheadBytes / sizeof(T));
    const size_t bytes = (ready_ - items.size()) * sizeof(T);
    if (bytes < 2 * kPageBytes) return;
    char* from = reinterpret_cast<char*>(items.data() + items.size());
    const size_t into_page = reinterpret_cast<uintptr_t>(from) % kPageBytes;
    // Only advice: where it fails, the pages come by faults.
    madvise(from - into_page, into_page + bytes, MADV_POPULATE_WRITE);
  }

 private:
  static constexpr size_t kPageBytes = 4 << 10;
  static constexpr size_t kAheadBytes = 64 << 10;
  size_t ready_ = 0;
};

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

// Sets min, max, mean, stddev and weight. NaN is missing. `weights` are above 0, or there are none.
void summarise_numbers(std::span<const double> cells, std::span<const double> weights,
                       proto::ColumnReport& report);
// Sets the sorted distinct values, or `truncated`.
void list_values(std::span<const double> cells, proto::ColumnReport& report);

// Takes the partitions' summaries in order.
void merge_moments(proto::ColumnReport& into, const proto::ColumnReport& next);

}  // namespace bsp::io
