#include "io/table/columns/number_column.h"

#include <xxhash.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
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

// A fixed width, not the processor's, so that sums round alike everywhere.
using Pair = double __attribute__((vector_size(16)));
using PairMask = int64_t __attribute__((vector_size(16)));

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

// Visits the cells in fours, as two pairs whose sums do not wait for each other.
template <bool kIsWeighted, typename Visit>
void for_each_pair(std::span<const double> cells, std::span<const double> weights, Visit visit) {
  Pair pairs[2];
  Pair pair_weights[2] = {{1, 1}, {1, 1}};
  size_t at = 0;
  for (; at + 4 <= cells.size(); at += 4) {
    std::memcpy(&pairs[0], &cells[at], sizeof(Pair));
    std::memcpy(&pairs[1], &cells[at + 2], sizeof(Pair));
    if constexpr (kIsWeighted) std::memcpy(pair_weights, &weights[at], sizeof pair_weights);
    visit(0, pairs[0], pair_weights[0]);
    visit(1, pairs[1], pair_weights[1]);
  }
  for (; at < cells.size(); ++at) {
    visit(0, Pair{cells[at], kMissing}, Pair{kIsWeighted ? weights[at] : 1, 1});
  }
}

double total(const Pair (&sums)[2]) {
  return (sums[0][0] + sums[0][1]) + (sums[1][0] + sums[1][1]);
}

// A power of two that brings the number near to 1.
double scale_for(double number) {
  int exponent = 0;
  std::frexp(number, &exponent);
  return std::ldexp(1.0, -std::clamp(exponent, -1000, 1000));
}

template <bool kIsWeighted>
void summarise(std::span<const double> cells, std::span<const double> weights,
               proto::ColumnReport& report) {
  Pair low[2] = {{kInfinity, kInfinity}, {kInfinity, kInfinity}};
  Pair high[2] = {-low[0], -low[0]};
  Pair rough[2] = {};
  Pair present[2] = {};
  const double unit = kIsWeighted ? scale_for(std::ranges::max(weights)) : 1;
  const double share = 1.0 / std::max<size_t>(cells.size(), 1);  // Keeps the sum from overflowing.
  for_each_pair<kIsWeighted>(cells, weights, [&](int half, Pair cell, Pair weight) {
    const PairMask is_number = cell <= kInfinity;
    low[half] = cell < low[half] ? cell : low[half];
    high[half] = cell > high[half] ? cell : high[half];
    rough[half] += is_number ? cell * share * (weight * unit) : Pair{};
    present[half] += is_number ? weight * unit : Pair{};
  });
  const double count = total(present);
  if (count == 0) return;
  report.set_weight(count / unit);
  report.set_min(std::min({low[0][0], low[0][1], low[1][0], low[1][1]}));
  report.set_max(std::max({high[0][0], high[0][1], high[1][0], high[1][1]}));

  // The second pass corrects the first's mean, in units that keep the squares within range.
  const double centre = std::clamp(total(rough) / (share * count), report.min(), report.max());
  const double scale = scale_for(std::max(-report.min(), report.max()));
  Pair sums[2] = {};
  Pair squares[2] = {};
  for_each_pair<kIsWeighted>(cells, weights, [&](int half, Pair cell, Pair weight) {
    const Pair deviation = cell <= kInfinity ? cell * scale - centre * scale : Pair{};
    sums[half] += deviation * (weight * unit);
    squares[half] += deviation * deviation * (weight * unit);
  });
  const double shift = total(sums) / count;
  report.set_mean(centre + shift / scale);
  report.set_stddev(std::sqrt(std::max(0.0, total(squares) / count - shift * shift)) / scale);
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

void summarise_numbers(std::span<const double> cells, std::span<const double> weights,
                       proto::ColumnReport& report) {
  weights.empty() ? summarise<false>(cells, {}, report) : summarise<true>(cells, weights, report);
}

void list_values(std::span<const double> cells, proto::ColumnReport& report) {
  std::vector<double> values;
  // Most labels have two values in random order, so one predictable branch tests for both.
  double last = kMissing;
  double before_last = kMissing;
  for (const double cell : cells) {
    if (std::min(std::abs(cell - last), std::abs(cell - before_last)) == 0 || std::isnan(cell))
      continue;
    before_last = std::exchange(last, cell);
    const auto place = std::ranges::lower_bound(values, cell);
    if (place != values.end() && *place == cell) continue;
    if (values.size() == kMaxLabelValues) return report.set_truncated(true);
    values.insert(place, cell + 0.0);  // Turns -0 into 0.
  }
  report.mutable_values()->Assign(values.begin(), values.end());
}

void merge_moments(proto::ColumnReport& into, const proto::ColumnReport& next) {
  if (next.weight() == 0) return;
  const bool is_first = into.weight() == 0;
  into.set_min(is_first ? next.min() : std::min(into.min(), next.min()));
  into.set_max(is_first ? next.max() : std::max(into.max(), next.max()));
  const long double weight = static_cast<long double>(into.weight()) + next.weight();
  const long double old_share = into.weight() / weight;
  const long double new_share = next.weight() / weight;
  const long double step = static_cast<long double>(next.mean()) - into.mean();
  into.set_stddev(std::sqrt(old_share * into.stddev() * into.stddev() +
                            new_share * next.stddev() * next.stddev() +
                            old_share * new_share * step * step));
  into.set_mean(into.mean() + new_share * step);
  into.set_weight(weight);
}

}  // namespace bsp::io
