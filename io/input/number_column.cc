#include "io/input/number_column.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/input/decimals.h"
#include "io/input/ids.h"
#include "io/input/moments.h"

namespace bsp::io {

void NumberColumn::append(const CellRun& cells, const Origins& origins) {
  pages_.prepare(numbers_, cells.count);
  numbers_.resize(numbers_.size() + cells.count);
  double* out = numbers_.data() + numbers_.size() - cells.count;
  const bool all_parsed = parse_short_decimals(cells, reader_.point(), out);
  for (const double missing : reader_.missing_numbers()) {
    std::replace(out, out + cells.count, missing, std::numeric_limits<double>::quiet_NaN());
  }
  if (holds_ids_) {
    read_ids(cells, reader_, out);
    gaps_ += std::count_if(out, out + cells.count, [](double id) { return std::isnan(id); });
    return;
  }
  if (all_parsed && reader_.missing_numbers().empty()) return;
  std::string scratch;
  for (size_t row = 0; row < cells.count; ++row) {
    if (!std::isnan(out[row]) || reader_.read_bare_number(cells[row], out[row])) continue;
    const std::string_view text = unquote(cells[row], scratch);
    const CellKind kind = reader_.read(text, out[row]);
    counts_.add(kind);
    gaps_ += kind != CellKind::kNumber;
    counts_.notice(kind, text, origins, row);
  }
}

void NumberColumn::finish(std::span<const double> weights, proto::ColumnReport& report) const {
  counts_.write(report);
  report.set_numbers(numbers_.size() - gaps_);
  summarise_numbers(numbers_, weights, report);
  if (is_label_) list_values(numbers_, report);
}

bool NumberColumn::pack(int32_t* room) {
  packed_ = PackedNumbers::of(numbers_, room);
  if (packed_) numbers_ = std::vector<double>();
  return packed_.has_value();
}

std::vector<double> NumberColumn::hand_over() {
  return packed_ ? std::exchange(packed_, std::nullopt)->unpack() : std::move(numbers_);
}

}  // namespace bsp::io
