#include "io/table/columns/number_column.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/table/columns/decimals.h"
#include "io/table/columns/ids.h"
#include "io/table/columns/moments.h"
#include "io/table/columns/time_parts.h"

namespace bsp::io {

NumberColumn::NumberColumn(const proto::InputPlan& plan, const proto::InputPlan::Field& field,
                           proto::Notation notation, const CellReader& reader)
    : reader_(reader),
      notation_(notation),
      is_label_(field.role() == proto::Column::LABEL),
      is_required_(is_label_ && plan.options().use() == proto::InputOptions::LABELLED),
      holds_ids_(holds_ids(plan, field)) {}

void NumberColumn::append(const CellRun& cells, const RowOrigins& origins) {
  pages_.prepare(numbers_, cells.count);
  numbers_.resize(numbers_.size() + cells.count);
  double* out = numbers_.data() + numbers_.size() - cells.count;
  if (notation_ != proto::NUMBERS) {
    for (size_t row = 0; row < cells.count; ++row) out[row] = read(cells[row], origins, row);
    return;
  }
  const bool all_parsed = parse_short_decimals(cells, reader_.point(), out);
  for (const double missing : reader_.missing_numbers()) {
    std::replace(out, out + cells.count, missing, std::numeric_limits<double>::quiet_NaN());
  }
  if (holds_ids_) {
    read_ids(cells, reader_, out);
    counts_.add(CellKind::kMissing,
                std::count_if(out, out + cells.count, [](double id) { return std::isnan(id); }));
    return;
  }
  if (all_parsed && reader_.missing_numbers().empty()) return;
  for (size_t row = 0; row < cells.count; ++row) {
    if (std::isnan(out[row]) && !reader_.read_bare_number(cells[row], out[row]))
      out[row] = read(cells[row], origins, row);
  }
}

double NumberColumn::read(std::string_view raw, const RowOrigins& origins, size_t row) {
  const Cell cell = reader_.read_raw(raw, scratch_, notation_);
  counts_.add(cell.kind);
  if (fits(cell.kind, notation_)) {
    if ((cell.signs & kDoubtfulSigns) != 0 && !first_doubtful_.has_line())
      first_doubtful_ = origins.remark(row, reader_.unquote(raw, scratch_));
    signs_ |= cell.signs;
    percentages_ += (cell.signs & kPercent) != 0 && cell.value != 0 ? 1 : 0;
    return cell.value;
  }
  // Only the whole column tells whether a label such as None is a class or a gap.
  const bool lacks_label = is_required_ && cell.kind == CellKind::kGapMark;
  if ((lacks_label || !is_gap(cell.kind)) && !first_stray_.has_line()) {
    first_stray_ = origins.remark(row, reader_.unquote(raw, scratch_));
    if (lacks_label) first_stray_.set_cause(proto::LineRemark::LABEL);
  }
  return std::numeric_limits<double>::quiet_NaN();
}

void NumberColumn::finish(std::span<const double> weights, proto::ColumnReport& report) const {
  KindCounts counts = counts_;
  counts.add(CellKind::kNumber, numbers_.size() - counts.total());
  counts.write(report);
  const auto is_nonzero = [](double number) { return std::abs(number) > 0; };
  const bool has_other_numbers =
      percentages_ == 0
          ? std::ranges::any_of(numbers_, is_nonzero)
          : std::cmp_greater(std::ranges::count_if(numbers_, is_nonzero), percentages_);
  report.set_signs(signs_ | (has_other_numbers ? kIsNoPercentage : 0U));
  if (first_stray_.has_line()) *report.mutable_first_stray() = first_stray_;
  if (first_doubtful_.has_line()) *report.mutable_first_doubtful() = first_doubtful_;
  summarise_numbers(numbers_, weights, report);
  if (is_label_) list_values(numbers_, report);
  if (notation_ != proto::NUMBERS) report.set_calendar_values(calendar_values_in(numbers_));
}

bool NumberColumn::pack(int32_t* room) {
  packed_ = PackedNumbers::of(numbers_, room);
  if (packed_) numbers_ = std::vector<double>();
  return packed_.has_value();
}

std::vector<double> NumberColumn::move_out() {
  return packed_ ? std::exchange(packed_, std::nullopt)->unpack() : std::move(numbers_);
}

}  // namespace bsp::io
