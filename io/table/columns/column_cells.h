// What NumberColumn and TextColumn share.
#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <span>
#include <string>

#include "io/table/columns/cells.h"
#include "io/table/columns/scan.h"
#include "proto/survey.pb.h"

namespace bsp::io {

// Where the rows of a batch come from.
struct RowOrigins {
  uint32_t file = 0;
  uint64_t first_line = 0;
  std::span<const uint64_t> lines;  // Empty if each row is the line after the one before.

  proto::ReportedLine line_of(size_t row, std::string_view text) const {
    constexpr size_t kMaxBytes = 100;
    proto::ReportedLine reported;
    reported.set_file(file);
    reported.set_line(lines.empty() ? first_line + row : lines[row]);
    reported.set_text(std::string(text.substr(0, kMaxBytes)));
    return reported;
  }
};

// Counts the cells of each kind.
class KindCounts {
 public:
  void add(CellKind kind, uint64_t cells = 1) { counts_[static_cast<size_t>(kind)] += cells; }
  void add(const proto::ColumnReport& report) {
    for (int kind = 0; kind < report.kinds_size(); ++kind) counts_[kind] += report.kinds(kind);
  }
  uint64_t operator[](CellKind kind) const { return counts_[static_cast<size_t>(kind)]; }
  uint64_t total() const { return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}); }

  void write(proto::ColumnReport& report) const {
    size_t kinds = kCellKinds;
    while (kinds > 0 && counts_[kinds - 1] == 0) --kinds;
    report.mutable_kinds()->Assign(counts_.begin(), counts_.begin() + kinds);
  }

 private:
  std::array<uint64_t, kCellKinds> counts_{};
};

// Infers the notation of a column from the kinds of its cells. Returns nothing for text.
inline std::optional<proto::Notation> notation_of(const KindCounts& cells, bool may_hold_times) {
  const uint64_t present =
      cells.total() - cells[CellKind::kMissing] - cells[CellKind::kMaybeMissing];
  const auto nearly_all = [&](CellKind kind) {
    return cells[kind] > 0 && cells[kind] * 10 >= present * 9;
  };
  may_hold_times &= cells[CellKind::kInvalidTime] == 0;
  if (may_hold_times && nearly_all(CellKind::kDate)) return proto::DATES;
  if (may_hold_times && nearly_all(CellKind::kTimeOfDay)) return proto::TIME_OF_DAY;
  const uint64_t numbers = cells[CellKind::kNumber] + cells[CellKind::kFormattedNumber];
  // Invalid numbers may be addresses or lists, a few of which look like formatted numbers. In a
  // column that also has plain numbers, they are errors.
  const bool holds_numbers =
      numbers + cells[CellKind::kInvalidNumber] == present
          ? present == 0 || cells[CellKind::kNumber] > 0 || nearly_all(CellKind::kFormattedNumber)
          : numbers * 100 > present * 99;
  return holds_numbers ? std::optional(proto::NUMBERS) : std::nullopt;
}

}  // namespace bsp::io
