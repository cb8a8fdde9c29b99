#include "io/table/columns/number_column.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "io/table/columns/cells.h"
#include "io/table/columns/moments.h"
#include "io/table/columns/scan.h"
#include "io/table/columns/time_parts.h"
#include "proto/input.pb.h"

namespace bsp::io {
namespace {

constexpr double kFirstHashed = 1e13;
constexpr uint64_t kHashes = uint64_t{1} << 45;
constexpr double kRoundedId = 0.5;

bool stands_for_itself(double number) {
  return std::abs(number) < kFirstHashed && number == std::trunc(number);
}

// An id such as 12e4 is probably hexadecimal, and so is text. But NumPy writes 7 as
// 7.000000000000000000e+00, and a spreadsheet rounds ids of 12 digits or more to 1.23E+11.
double id_of(std::string_view text, std::optional<double> number) {
  const size_t exponent = text.find_first_of("eE");
  if (number && exponent != std::string_view::npos && text[exponent + 1] == '+') {
    const bool has_every_digit = std::abs(*number) < 1e11 || exponent > 14;
    return has_every_digit && stands_for_itself(*number) ? *number : kRoundedId;
  }
  if (number && exponent == std::string_view::npos && stands_for_itself(*number)) return *number;
  return kFirstHashed + static_cast<double>(XXH3_64bits(text.data(), text.size()) % kHashes);
}

// A whole number of up to 13 digits is its own id. Any other text is hashed to a greater number. A
// number that has lost digits becomes a fraction, which the app refuses. On entry, `ids` has the
// cells that are plain numbers, and NaN for the others.
void read_ids(const CellRun& cells, const CellReader& reader, double* ids) {
  std::string scratch;
  for (size_t row = 0; row < cells.count; ++row) {
    if (stands_for_itself(ids[row]) && std::ranges::all_of(cells[row], is_digit)) continue;
    const std::string_view text = reader.unquote(cells[row], scratch);
    const Cell cell = reader.read(text);
    const auto number = cell.kind == CellKind::kNumber ? std::optional(cell.value) : std::nullopt;
    ids[row] = cell.kind == CellKind::kMissing ? NAN : id_of(text, number);
  }
}

}  // namespace

void NumberColumn::append(const CellRun& cells, const RowOrigins& origins) {
  pages_.prepare(numbers_, cells.count);
  numbers_.resize(numbers_.size() + cells.count);
  double* out = numbers_.data() + numbers_.size() - cells.count;
  if (options_.notation != proto::NUMBERS) {
    for (size_t row = 0; row < cells.count; ++row) out[row] = read(cells[row], origins, row);
    return;
  }
  const bool all_parsed = parse_short_decimals(cells, reader_.point(), out);
  for (const double missing : reader_.missing_numbers()) {
    std::replace(out, out + cells.count, missing, std::numeric_limits<double>::quiet_NaN());
  }
  if (options_.holds_ids) {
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

bool NumberColumn::append_numbers(std::span<const double> cells) {
  if (options_.notation != proto::NUMBERS || options_.holds_ids ||
      !reader_.missing_numbers().empty() ||
      std::ranges::any_of(cells, [](double cell) { return std::isinf(cell); }))
    return false;
  pages_.prepare(numbers_, cells.size());
  for (const double cell : cells) {
    if (std::isnan(cell)) counts_.add(CellKind::kMissing);
    numbers_.push_back(std::isnan(cell) ? std::numeric_limits<double>::quiet_NaN() : cell);
  }
  return true;
}

double NumberColumn::read(std::string_view raw, const RowOrigins& origins, size_t row) {
  const Cell cell = reader_.read_raw(raw, scratch_, options_.notation);
  counts_.add(cell.kind);
  if (fits(cell.kind, options_.notation)) {
    if ((cell.format_bits & kAmbiguousBits) != 0 && !first_ambiguous_.has_line())
      first_ambiguous_ = origins.line_of(row, reader_.unquote(raw, scratch_));
    format_bits_ |= cell.format_bits;
    percentages_ += (cell.format_bits & kPercent) != 0 && cell.value != 0 ? 1 : 0;
    return cell.value;
  }
  // Only the whole column shows whether a label such as None is a class or is missing.
  const bool lacks_label = options_.is_required && cell.kind == CellKind::kMaybeMissing;
  if ((lacks_label || !may_be_missing(cell.kind)) && !first_mismatch_.has_line()) {
    first_mismatch_ = origins.line_of(row, reader_.unquote(raw, scratch_));
    if (lacks_label) first_mismatch_.set_cause(proto::ReportedLine::LABEL);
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
  report.set_format_bits(format_bits_ | (has_other_numbers ? kIsNoPercentage : 0U));
  if (first_mismatch_.has_line()) *report.mutable_first_mismatch() = first_mismatch_;
  if (first_ambiguous_.has_line()) *report.mutable_first_ambiguous() = first_ambiguous_;
  summarise_numbers(numbers_, weights, report);
  if (options_.is_label) list_values(numbers_, report);
  if (options_.notation != proto::NUMBERS) report.set_calendar_values(calendar_values_in(numbers_));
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
