// Dates and times of day, in the spellings that people use, and their calendar parts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace bsp::io {

// Day first, month first and year first, as bits 0 to 2 of a set.
inline constexpr int kDateOrders = 3;
inline constexpr uint32_t kAnyDateOrder = 7;

struct Time {
  bool has_date = false;
  uint32_t orders = kAnyDateOrder;  // Those in which it is a valid date.
  // For each of those: since 1970 in UTC, or else since midnight.
  std::array<double, kDateOrders> seconds{};
};

// The whole text. `orders` is all of them, or the one that the user has named.
std::optional<Time> parse_time(std::string_view text, uint32_t orders);

// Whether it is written like 12:30, 12:30:00 or 2011-12, whatever its digits.
bool has_shape_of_time(std::string_view text);

// A quick test of a text that starts with a letter.
bool may_be_named_date(std::string_view text);

// In the order of proto::Column::Part.
struct CalendarPart {
  std::string_view name;
  int first_value;  // The values of all parts are numbered together, so that a set is 64 bits.
  int values;
  // If the rows span fewer seconds than this, the part adds nothing to the time itself, and later
  // rows would have unseen values.
  double least_span;
};
inline constexpr std::array<CalendarPart, 3> kCalendarParts = {{{"weekday", 0, 7, 6 * 86400.0},
                                                                {"month", 7, 12, 334 * 86400.0},
                                                                {"hour", 19, 24, 23 * 3600.0}}};
inline constexpr int kCalendarValues = 43;
// An extra bit in such a set: some day is neither the first nor the last of its month.
inline constexpr int kMidMonth = kCalendarValues;

bool is_mid_month(double seconds);
int calendar_value(double seconds, size_t part);
// Such as "Mon", "Jan" or "07".
std::string_view calendar_value_name(int value);

}  // namespace bsp::io
