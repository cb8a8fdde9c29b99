#include "io/input/agree_columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/input/bounds.h"
#include "io/input/categories.h"
#include "io/input/moments.h"

namespace bsp::io {

void ColumnTotal::add(const proto::ColumnReport& report) {
  merge_moments(total_, report);
  total_.set_numbers(total_.numbers() + report.numbers());
  total_.set_odd_numbers(total_.odd_numbers() + report.odd_numbers());
  total_.set_words(total_.words() + report.words());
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

bool ColumnTotal::read_as_numbers() const {
  return mode_ == proto::AS_NUMBER || mode_ == proto::AS_STRICT_NUMBER;
}

bool ColumnTotal::too_many_categories() const {
  return mode_ == proto::AS_COUNTED_TEXT || categories_.size() > kMaxCategories ||
         categories_.text_bytes() > kMaxCategoryBytes;
}

bool ColumnTotal::holds_numbers() const {
  if (field_.categorical()) return false;
  // Odd numbers alone may be addresses or dates; beside true numbers they are strays.
  if (total_.words() == 0) return total_.numbers() > 0 || total_.odd_numbers() == 0;
  return total_.numbers() * 100 > present() * 99;
}

const proto::LineRemark* ColumnTotal::first_stray() const {
  return total_.has_first_stray() ? &total_.first_stray() : nullptr;
}

proto::ColumnMode ColumnTotal::needed_mode(bool numeric) const {
  if (mode_ == proto::AS_KNOWN_TEXT) return mode_;
  if (!numeric) return too_many_categories() ? proto::AS_COUNTED_TEXT : proto::AS_TEXT;
  return first_stray() || mode_ == proto::AS_STRICT_NUMBER ? proto::AS_STRICT_NUMBER
                                                           : proto::AS_NUMBER;
}

bool ColumnTotal::needs_another_survey(bool numeric) const {
  if (numeric) return needed_mode(true) != mode_;
  return read_as_numbers() || (total_.truncated() && !too_many_categories());
}

proto::Column ColumnTotal::describe(uint64_t rows) const {
  proto::Column column;
  column.set_name(field_.name());
  column.set_role(field_.role());
  column.set_type(read_as_numbers() ? proto::Column::NUMBER : proto::Column::TEXT);
  column.set_count(present());
  column.set_missing(rows - present());
  if (read_as_numbers()) {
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
  if (read_as_numbers() || mode_ == proto::AS_KNOWN_TEXT) return {};
  if (field_.categorical() || !first_stray()) return {};
  if (total_.words() == 0) return "it holds no words";
  if (total_.numbers() <= total_.words()) return {};
  return fmt::format("{} of its {} cells are numbers", total_.numbers(), present());
}

}  // namespace bsp::io
