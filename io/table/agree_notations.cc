#include "io/table/agree_notations.h"

#include <bit>

#include "io/table/columns/formatted_numbers.h"
#include "io/table/columns/messages.h"
#include "io/table/notes.h"

namespace bsp::io {
namespace {

bool allows(uint32_t signs, proto::Notation order) {
  return order != proto::DATES && (signs >> (order - proto::DAY_FIRST) & 1) == 0;
}

[[noreturn]] void refuse_doubtful(const proto::InputPlan& plan, const ColumnTotal& column,
                                  std::string_view doubt) {
  refuse("{}, column {}: {} {}", place_of(plan, column.first_doubtful()), excerpt(column.name()),
         excerpt(column.first_doubtful().text()), doubt);
}

}  // namespace

proto::Notation proven_date_order(uint32_t signs) {
  const uint32_t orders = ~signs & kAnyDateOrder;
  if (!std::has_single_bit(orders)) return proto::DATES;
  return static_cast<proto::Notation>(proto::DAY_FIRST + std::countr_zero(orders));
}

proto::Notation settle_date_order(const proto::InputPlan& plan, const ColumnTotal& column,
                                  std::span<const ColumnTotal> columns) {
  const uint32_t signs = column.signs();
  if ((signs & kAnyDateOrder) == kAnyDateOrder) {
    refuse(
        "column {}: its dates do not all have day and month in one order; --dates day-first or "
        "--dates month-first finds those that differ, and --categorical reads the column as text",
        excerpt(column.name()));
  }
  if (const proto::Notation own = proven_date_order(signs); own != proto::DATES) return own;
  const proto::Notation so_far = column.reading().notation;
  if ((signs & kNeedsDateOrder) == 0) return allows(signs, so_far) ? so_far : proto::DATES;
  // One program has written them all. Failing that, it is the order of the training input.
  uint32_t signs_of_all = 0;
  for (const ColumnTotal& other : columns) signs_of_all |= other.signs();
  if (const proto::Notation all = proven_date_order(signs_of_all); all != proto::DATES) return all;
  if (allows(signs, so_far)) return so_far;
  std::string flags;
  for (const auto& [order, name] : {std::pair(proto::DAY_FIRST, "day"),
                                    {proto::MONTH_FIRST, "month"},
                                    {proto::YEAR_FIRST, "year"}}) {
    if (allows(signs, order))
      flags += fmt::format("{}--dates {}-first", flags.empty() ? "" : " or ", name);
  }
  refuse_doubtful(plan, column,
                  "can be read as several dates, and no row shows which; say " + flags);
}

void check_number_formats(const proto::InputPlan& plan, const ColumnTotal& column) {
  const uint32_t signs = column.signs();
  if (const uint32_t units = signs / kPercent; std::popcount(units) > 1) {
    std::string list;
    for (size_t unit = 0; unit < kUnits.size(); ++unit) {
      if ((units >> unit & 1) != 0) append_item(list, kUnits[unit]);
    }
    refuse("column {} mixes units ({}); convert them to one, or read it as text with --categorical",
           excerpt(column.name()), list);
  }
  if ((signs & kPercent) != 0 && (signs & kIsNoPercentage) != 0) {
    refuse_doubtful(plan, column,
                    "is a percentage, but other numbers of the column are not; write all alike, or "
                    "read it as text with --categorical");
  }
  if (plan.dialect().decimal_mark_is_open() && (signs & kMayBeDecimal) != 0 &&
      (signs & kProvesDecimalMark) == 0) {
    refuse_doubtful(plan, column,
                    "has a comma that may mark decimals or thousands; say --decimal comma or "
                    "--decimal point");
  }
}

}  // namespace bsp::io
