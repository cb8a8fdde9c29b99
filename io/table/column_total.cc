#include "io/table/column_total.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/number_column.h"
#include "io/table/columns/text_column.h"

namespace bsp::io {
namespace {

bool allows(uint32_t format_bits, proto::Notation order) {
  return order != proto::DATES && (format_bits >> (order - proto::DAY_FIRST) & 1) == 0;
}

[[noreturn]] void refuse_ambiguous(const proto::InputPlan& plan, const ColumnTotal& column,
                                   std::string_view warning) {
  refuse("{}, column {}: {} {}", place_of(plan, column.total().first_ambiguous()),
         excerpt(column.name()), excerpt(column.total().first_ambiguous().text()), warning);
}

}  // namespace

void ColumnTotal::add(const proto::ColumnReport& report) {
  merge_moments(total_, report);
  kinds_.add(report);
  total_.set_format_bits(total_.format_bits() | report.format_bits());
  total_.set_calendar_values(total_.calendar_values() | report.calendar_values());
  if (report.has_first_ambiguous() && !total_.has_first_ambiguous()) {
    *total_.mutable_first_ambiguous() = report.first_ambiguous();
  }
  total_.set_truncated(total_.truncated() || report.truncated());
  if (report.has_first_mismatch() && !total_.has_first_mismatch()) {
    *total_.mutable_first_mismatch() = report.first_mismatch();
  }
  if (total_.unseen() == 0 && report.unseen() > 0)
    *total_.mutable_first_unseen() = report.first_unseen();
  total_.set_unseen(total_.unseen() + report.unseen());
  merge_categories(report, categories_, [this] { return too_many_categories(); });
  if (values_.size() <= kMaxLabelValues) {
    values_.insert(report.values().begin(), report.values().end());
  }
}

bool ColumnTotal::too_many_categories() const {
  return reading_.mode == proto::AS_COUNTED_TEXT || categories_.size() > kMaxCategories ||
         categories_.text_bytes() > kMaxCategoryBytes;
}

uint64_t ColumnTotal::present() const {
  return kinds_.total() - kinds_[CellKind::kMissing] -
         (reading_.is_text() ? 0 : kinds_[CellKind::kMaybeMissing]);
}

std::optional<proto::Notation> ColumnTotal::inferred_notation() const {
  if (field_.categorical()) return std::nullopt;
  return notation_of(kinds_, field_.role() == proto::Column::FEATURE);
}

bool ColumnTotal::was_read_as(proto::Notation notation) const {
  return notation == reading_.notation || (is_of_dates(notation) && is_of_dates(reading_.notation));
}

const proto::ReportedLine* ColumnTotal::first_mismatch() const {
  return total_.has_first_mismatch() ? &total_.first_mismatch() : nullptr;
}

ColumnReading ColumnTotal::needed_reading(std::optional<proto::Notation> notation) const {
  if (reading_.mode == proto::AS_KNOWN_TEXT) return reading_;
  if (!notation) return {too_many_categories() ? proto::AS_COUNTED_TEXT : proto::AS_TEXT};
  const bool is_strict =
      (first_mismatch() && was_read_as(*notation)) || reading_.mode == proto::AS_STRICT_NUMBER;
  return {is_strict ? proto::AS_STRICT_NUMBER : proto::AS_NUMBER, *notation};
}

bool ColumnTotal::needs_another_survey(ColumnReading needed) const {
  if (!needed.is_text()) return needed != reading_;
  return !reading_.is_text() || (total_.truncated() && !too_many_categories());
}

proto::Column ColumnTotal::describe(uint64_t rows) const {
  proto::Column column;
  column.set_name(field_.name());
  column.set_role(field_.role());
  column.set_type(reading_.is_text() ? proto::Column::TEXT : proto::Column::NUMBER);
  if (reading_.notation != proto::NUMBERS) column.set_notation(reading_.notation);
  if (total_.unseen() > 0) column.set_unseen(total_.unseen());
  column.set_count(present());
  column.set_missing(rows - present());
  if (!reading_.is_text()) {
    column.set_min(total_.min());
    column.set_max(total_.max());
    column.set_mean(total_.mean());
    column.set_stddev(total_.stddev());
  }
  if (total_.truncated() || too_many_categories() || values_.size() > kMaxLabelValues) {
    column.set_too_many_values(true);
    return column;
  }
  column.mutable_values()->Assign(values_.begin(), values_.end());
  std::vector<std::string_view> sorted(categories_.size());
  for (size_t at = 0; at < sorted.size(); ++at) sorted[at] = categories_[at];
  std::ranges::sort(sorted);
  for (const std::string_view category : sorted) column.add_categories(std::string(category));
  return column;
}

std::optional<std::string> ColumnTotal::warning() const {
  if (!reading_.is_text() || reading_.mode == proto::AS_KNOWN_TEXT) return {};
  if (field_.categorical() || !first_mismatch()) return {};
  const uint64_t numbers = kinds_[CellKind::kNumber] + kinds_[CellKind::kFormattedNumber];
  const uint64_t times = kinds_[CellKind::kDate] + kinds_[CellKind::kTimeOfDay];
  if (2 * times > present() && field_.role() == proto::Column::FEATURE)
    return fmt::format("{} of its {} cells are dates or times", times, present());
  if (kinds_[CellKind::kInvalidTime] > 0) return {};
  if (kinds_[CellKind::kWord] + times == 0) return "it holds no words";
  if (numbers <= kinds_[CellKind::kWord] + times) return {};
  return fmt::format("{} of its {} cells are numbers", numbers, present());
}

proto::Notation settle_date_order(const proto::InputPlan& plan, const ColumnTotal& column,
                                  std::span<const ColumnTotal> columns) {
  const uint32_t format_bits = column.total().format_bits();
  if ((format_bits & kAnyDateOrder) == kAnyDateOrder) {
    refuse(
        "column {}: its dates do not all have day and month in one order; --dates day-first or "
        "--dates month-first finds those that differ, and --categorical reads the column as text",
        excerpt(column.name()));
  }
  if (const proto::Notation own = proven_date_order(format_bits); own != proto::DATES) return own;
  const proto::Notation so_far = column.reading().notation;
  if ((format_bits & kNeedsDateOrder) == 0)
    return allows(format_bits, so_far) ? so_far : proto::DATES;
  // Assumes that all columns of dates have one order. If that is unknown too, the order of the
  // training input applies.
  uint32_t bits_of_all = 0;
  for (const ColumnTotal& other : columns) bits_of_all |= other.total().format_bits();
  if (const proto::Notation all = proven_date_order(bits_of_all); all != proto::DATES) return all;
  if (allows(format_bits, so_far)) return so_far;
  std::string flags;
  for (const auto& [order, name] : {std::pair(proto::DAY_FIRST, "day"),
                                    {proto::MONTH_FIRST, "month"},
                                    {proto::YEAR_FIRST, "year"}}) {
    if (allows(format_bits, order))
      flags += fmt::format("{}--dates {}-first", flags.empty() ? "" : " or ", name);
  }
  refuse_ambiguous(plan, column,
                   "can be read as several dates, and no row shows which; say " + flags);
}

void check_number_formats(const proto::InputPlan& plan, const ColumnTotal& column) {
  const uint32_t format_bits = column.total().format_bits();
  if (const uint32_t units = format_bits / kPercent; std::popcount(units) > 1) {
    std::string list;
    for (size_t unit = 0; unit < kUnits.size(); ++unit) {
      if ((units >> unit & 1) != 0) append_item(list, kUnits[unit]);
    }
    refuse("column {} mixes units ({}); convert them to one, or read it as text with --categorical",
           excerpt(column.name()), list);
  }
  if ((format_bits & kPercent) != 0 && (format_bits & kIsNoPercentage) != 0) {
    refuse_ambiguous(
        plan, column,
        "is a percentage, but other numbers of the column are not; write all alike, or "
        "read it as text with --categorical");
  }
  if (plan.dialect().decimal_mark_is_open() && (format_bits & kMayBeDecimal) != 0 &&
      (format_bits & kProvesDecimalMark) == 0) {
    refuse_ambiguous(plan, column,
                     "has a comma that may mark decimals or thousands; say --decimal comma or "
                     "--decimal point");
  }
}

}  // namespace bsp::io
