#include "io/table/columns/time_parts.h"

#include <algorithm>
#include <cmath>

#include "io/table/columns/text_column.h"
#include "io/table/columns/times.h"

namespace bsp::io {

uint64_t calendar_values_in(std::span<const double> times) {
  uint64_t values = 0;
  for (const double time : times) {
    if (values >> kMidMonth == 0 && !std::isnan(time) && is_mid_month(time))
      values |= uint64_t{1} << kMidMonth;
    for (size_t part = 0; part < kCalendarParts.size() && !std::isnan(time); ++part)
      values |= uint64_t{1} << calendar_value(time, part);
  }
  return values;
}

void add_time_parts(const proto::InputOptions& options, int time_column, uint64_t calendar_values,
                    proto::Layout& layout) {
  for (size_t part = 0; part < kCalendarParts.size(); ++part) {
    const CalendarPart& kind = kCalendarParts[part];
    const proto::Column& time = layout.columns(time_column);
    proto::Column column;
    column.set_name(time.name() + ":" + std::string(kind.name));
    for (int value = kind.first_value; value < kind.first_value + kind.values; ++value) {
      if ((calendar_values >> value & 1) != 0)
        column.add_categories(std::string(calendar_value_name(value)));
    }
    const bool repeats =
        time.notation() == proto::TIME_OF_DAY || time.max() - time.min() >= kind.least_span;
    // In monthly data, whose dates are the first or last of a month, the weekday is noise.
    const bool is_chance = part == proto::Column::WEEKDAY && calendar_values >> kMidMonth == 0;
    const bool is_wanted = (repeats && !is_chance && column.categories_size() > 1) ||
                           std::ranges::count(options.time_parts(), column.name()) > 0;
    if (!is_wanted || std::ranges::count(layout.columns(), column.name(), &proto::Column::name) > 0)
      continue;
    std::sort(column.mutable_categories()->begin(), column.mutable_categories()->end());
    column.set_type(proto::Column::TEXT);
    column.set_count(time.count());
    column.set_missing(time.missing());
    column.set_part(static_cast<proto::Column::Part>(part));
    column.set_time_column(time_column);
    *layout.add_columns() = std::move(column);
  }
}

void fill_time_parts(const proto::Layout& layout, Table& table) {
  for (int at = 0; at < layout.columns_size(); ++at) {
    const proto::Column& column = layout.columns(at);
    if (!column.has_part()) continue;
    std::array<int32_t, kCalendarValues> codes{};
    for (int value = 0; value < kCalendarValues; ++value)
      codes[value] = code_of(column, calendar_value_name(value));
    table.codes[at].resize(table.rows);
    std::ranges::transform(
        table.numbers[column.time_column()], table.codes[at].begin(), [&](double time) {
          return std::isnan(time) ? -1 : codes[calendar_value(time, column.part())];
        });
  }
}

}  // namespace bsp::io
