#include "io/table/column_total.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/table/columns/categories.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/moments.h"

namespace bsp::io {

void ColumnTotal::add(const proto::ColumnReport& report) {
  merge_moments(total_, report);
  kinds_.add(report);
  total_.set_signs(total_.signs() | report.signs());
  total_.set_calendar_values(total_.calendar_values() | report.calendar_values());
  if (report.has_first_doubtful() && !total_.has_first_doubtful()) {
    *total_.mutable_first_doubtful() = report.first_doubtful();
  }
  total_.set_truncated(total_.truncated() || report.truncated());
  if (report.has_first_stray() && !total_.has_first_stray()) {
    *total_.mutable_first_stray() = report.first_stray();
  }
  if (unseen() == 0 && report.unseen() > 0) *total_.mutable_first_unseen() = report.first_unseen();
  total_.set_unseen(unseen() + report.unseen());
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
         (reading_.is_text() ? 0 : kinds_[CellKind::kGapMark]);
}

std::optional<proto::Notation> ColumnTotal::judged_notation() const {
  if (field_.categorical()) return std::nullopt;
  return notation_of(kinds_, field_.role() == proto::Column::FEATURE);
}

bool ColumnTotal::was_read_as(proto::Notation notation) const {
  return notation == reading_.notation || (is_of_dates(notation) && is_of_dates(reading_.notation));
}

const proto::LineRemark* ColumnTotal::first_stray() const {
  return total_.has_first_stray() ? &total_.first_stray() : nullptr;
}

ColumnReading ColumnTotal::needed_reading(std::optional<proto::Notation> notation) const {
  if (reading_.mode == proto::AS_KNOWN_TEXT) return reading_;
  if (!notation) return {too_many_categories() ? proto::AS_COUNTED_TEXT : proto::AS_TEXT};
  const bool is_strict =
      (first_stray() && was_read_as(*notation)) || reading_.mode == proto::AS_STRICT_NUMBER;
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
  if (unseen() > 0) column.set_unseen(unseen());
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

std::optional<std::string> ColumnTotal::doubt() const {
  if (!reading_.is_text() || reading_.mode == proto::AS_KNOWN_TEXT) return {};
  if (field_.categorical() || !first_stray()) return {};
  const uint64_t numbers = kinds_[CellKind::kNumber] + kinds_[CellKind::kFormattedNumber];
  const uint64_t times = kinds_[CellKind::kDate] + kinds_[CellKind::kTimeOfDay];
  if (2 * times > present() && field_.role() == proto::Column::FEATURE)
    return fmt::format("{} of its {} cells are dates or times", times, present());
  if (kinds_[CellKind::kOddTime] > 0) return {};
  if (kinds_[CellKind::kWord] + times == 0) return "it holds no words";
  if (numbers <= kinds_[CellKind::kWord] + times) return {};
  return fmt::format("{} of its {} cells are numbers", numbers, present());
}

}  // namespace bsp::io
