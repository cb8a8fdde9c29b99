#include "io/table/columns/times.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <utility>

#include "io/table/columns/cells.h"

namespace bsp::io {
namespace {

constexpr int kDaySeconds = 86400;
constexpr size_t kLongestTime = 64;
enum Order : uint8_t { kDayFirst, kMonthFirst, kYearFirst };

constexpr std::array<std::string_view, 7> kWeekdays = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                       "Thursday", "Friday", "Saturday"};
constexpr std::array<std::string_view, 12> kMonths = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};

// One of the two or three items of a date.
struct DateItem {
  int value = 0;
  int digits = 0;  // None in a month's name.
};

// Each take_ function moves on only if it succeeds, but for take_clock() and take_item().
class TimeParser {
 public:
  explicit TimeParser(std::string_view text) : rest_(text) {}

  std::optional<Time> parse(uint32_t orders) {
    if (is_at_clock()) {
      if (!take_clock() || !rest_.empty() || clock_ >= kDaySeconds) return std::nullopt;
      return Time{.seconds = {clock_, clock_, clock_}};
    }
    if (is_compact()) return parse_compact(orders);
    if (take_name(kWeekdays) != 0) skip_any(",. ");
    if (!take_date()) return std::nullopt;
    if (!rest_.empty() && !(take_clock_separator() && take_clock() && rest_.empty()))
      return std::nullopt;
    Time time{.has_date = true, .orders = 0};
    count_ == 2 ? add_month(time) : add_days(time, orders);
    time.orders &= orders;
    return time.orders == 0 ? std::nullopt : std::optional(time);
  }

 private:
  bool is_compact() const { return rest_.size() >= 15 && rest_[8] == 'T' && is_digit(rest_[4]); }

  // 20210317T150405, perhaps with a zone.
  std::optional<Time> parse_compact(uint32_t orders) {
    items_ = {take_digits(4), take_digits(2), take_digits(2)};
    if (!take("t")) return std::nullopt;
    const std::array clock{take_digits(2), take_digits(2), take_digits(2)};
    if (clock[2].digits != 2 || clock[0].value > 23 || clock[1].value > 59 || clock[2].value > 60)
      return std::nullopt;
    clock_ = 3600 * clock[0].value + 60 * clock[1].value + clock[2].value;
    if (!rest_.empty() && !(take_zone() && rest_.empty())) return std::nullopt;
    Time time{.has_date = true, .orders = 0};
    add(time, orders, items_[0], items_[1], items_[2]);
    return time.orders == 0 ? std::nullopt : std::optional(time);
  }

  bool take(std::string_view text) {
    if (!starts_with_folded(rest_, text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void skip_any(std::string_view bytes) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(bytes), rest_.size()));
  }

  DateItem take_digits(int most) {
    DateItem item;
    for (; item.digits < most && !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1)) {
      item.value = 10 * item.value + (rest_[0] - '0');
      ++item.digits;
    }
    return item;
  }

  // The number, from 1, of the name of which the next word is three letters or more; or else 0.
  template <size_t kCount>
  int take_name(const std::array<std::string_view, kCount>& names) {
    const size_t size = std::ranges::find_if_not(rest_, is_letter) - rest_.begin();
    for (size_t at = 0; size >= 3 && at < kCount; ++at) {
      if (!starts_with_folded(names[at], rest_.substr(0, size))) continue;
      rest_.remove_prefix(size);
      return static_cast<int>(at) + 1;
    }
    return 0;
  }

  bool is_at_clock() const {
    return rest_.size() >= 4 && is_digit(rest_[0]) && (rest_[1] == ':' || rest_[2] == ':');
  }

  bool take_item() {
    DateItem& item = items_[count_++] = take_digits(4);
    if (item.digits > 0) {
      if (!rest_.empty() && rest_[0] >= 'a')
        (void)(take("st") || take("nd") || take("rd") || take("th"));
      return item.digits != 3 && (rest_.empty() || !is_digit(rest_[0]));
    }
    item.value = take_name(kMonths);
    return item.value != 0 && !std::exchange(has_name_, true);
  }

  // Between numbers, both separators are the same mark. Beside a name, nearly any will do.
  bool take_date() {
    if (!take_item() || rest_.empty()) return false;
    if (take("年"))
      return take_item() && take("月") && (rest_.empty() || (take_item() && take("日")));
    mark_ = rest_[0];
    skip_separator();
    if (items_[0].digits == 4 && rest_.size() == 2 && rest_[0] == 'Q') {
      items_[count_++] = {3 * (rest_[1] - '1') + 1, 1};
      const bool is_quarter = rest_[1] >= '1' && rest_[1] <= '4';
      rest_ = {};
      return is_quarter;
    }
    if (!take_item()) return false;
    const bool has_mark = mark_ == '-' || mark_ == '/' || mark_ == '.';
    if (rest_.empty()) return has_name_ || has_mark;
    if (!has_name_ && (!has_mark || rest_[0] != mark_)) return false;
    skip_separator();
    // As in "Jan 6 10:00:00 2020".
    if (has_name_ && is_at_clock()) {
      if (!take_clock()) return false;
      skip_any(" ");
    }
    return take_item();
  }

  void skip_separator() {
    if (rest_[0] == '-' || rest_[0] == '/' || rest_[0] == '.' || rest_[0] == ',')
      rest_.remove_prefix(1);
    take(" ");
    take(" ");
  }

  bool take_clock_separator() {
    if (take("t") || take(":")) return true;
    take(",");
    if (!take(" ")) return false;
    take(" ");
    take("at ");
    return true;
  }

  bool take_clock() {
    int hour = take_digits(2).value;
    const bool is_bare_hour = rest_.size() <= 3 && !rest_.empty() && (rest_.back() | 0x20) == 'm';
    const DateItem minute = take(":") ? take_digits(2) : DateItem{0, is_bare_hour ? 2 : 0};
    const DateItem second = take(":") ? take_digits(2) : DateItem{0, 2};
    if (minute.digits != 2 || second.digits != 2 || minute.value > 59 || second.value > 60)
      return false;
    double fraction = 0;
    if (take(".") || take(",")) {
      const DateItem part = take_digits(9);
      fraction = part.value;
      double unit = 1;
      for (int digit = 0; digit < part.digits; ++digit) unit *= 10;
      fraction /= unit;
    }
    if (!rest_.empty()) {
      (void)(take(" ") || take("\u202f"));
      const bool is_afternoon = take("pm") || take("p.m.");
      if (is_afternoon || take("am") || take("a.m.")) {
        if (hour > 12) return false;
        hour = hour % 12 + (is_afternoon ? 12 : 0);
        take(" ");
      }
    }
    clock_ = 3600 * hour + 60 * minute.value + second.value + fraction;
    return clock_ <= kDaySeconds && (rest_.empty() || take_zone());
  }

  // The name of a zone does not tell its offset, so such a time is taken as it is written.
  bool take_zone() {
    const auto is_capital = [](char byte) { return byte >= 'A' && byte <= 'Z'; };
    const size_t name = std::ranges::find_if_not(rest_, is_capital) - rest_.begin();
    if (name > 4 || (name > 0 && name < 3 && rest_[0] != 'Z')) return false;
    rest_.remove_prefix(name);
    const int sign = take("+") ? 1 : take("-") ? -1 : 0;
    if (sign == 0) return true;
    const DateItem hours = take_digits(2);
    take(":");
    const DateItem minutes = take_digits(2);
    offset_ = sign * (3600 * hours.value + 60 * minutes.value);
    if (rest_.starts_with('[') && rest_.ends_with(']')) rest_ = {};  // Java adds the zone's name.
    return hours.digits > 0 && hours.value <= 14 && minutes.value < 60;
  }

  // Makes it a date in these orders, if it is one.
  void add(Time& time, uint32_t orders, DateItem year, DateItem month, DateItem day) const {
    if (month.digits > 2 || day.digits == 0 || day.digits > 2) return;
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;  // As POSIX has it.
    const std::chrono::year_month_day date{std::chrono::year(year.value),
                                           std::chrono::month(month.value),
                                           std::chrono::day(day.value)};
    if (year.digits < 2 || year.value == 0 || !date.ok()) return;
    const double days = std::chrono::sys_days(date).time_since_epoch().count();
    time.orders |= orders;
    for (int order = 0; order < kDateOrders; ++order) {
      if ((orders >> order & 1) != 0) time.seconds[order] = days * kDaySeconds - offset_ + clock_;
    }
  }

  // Product codes can look like 2020-01, so the year must be a plausible one.
  void add_month(Time& time) const {
    const size_t year = items_[0].digits == 4 ? 0 : 1;
    const DateItem month = items_[1 - year];
    // Excel's Jan-21. It writes a day as 21-Jan.
    const bool is_short = items_[0].digits == 0 && mark_ == '-';
    if (!is_short && (items_[year].value < 1800 || items_[year].value > 2200)) return;
    add(time, kAnyDateOrder, items_[year], month, {1, 1});
  }

  void add_days(Time& time, uint32_t orders) const {
    const auto [first, second, third] = items_;
    if (first.digits == 4) return add(time, kAnyDateOrder, first, second, third);
    if (first.digits == 0) return add(time, kAnyDateOrder, third, first, second);
    if (second.digits == 0) return add(time, kAnyDateOrder, third, second, first);
    const bool is_named = orders != kAnyDateOrder;
    // 1.2.20 is more likely a version number.
    if (!is_named && mark_ == '.' && third.digits < 4 && first.digits + second.digits < 4) return;
    add(time, 1 << kDayFirst, third, second, first);
    // Unless the user says so, no one writes points with the month first, and two digits are a
    // leading year only between dashes.
    if (is_named || mark_ != '.' || time.orders == 0)
      add(time, 1 << kMonthFirst, third, first, second);
    if (is_named || mark_ == '-') add(time, 1 << kYearFirst, first, second, third);
  }

  std::string_view rest_;
  std::array<DateItem, 3> items_;
  size_t count_ = 0;
  bool has_name_ = false;
  char mark_ = 0;
  double clock_ = 0;
  int offset_ = 0;
};

// For each first letter, the second letters.
constexpr std::array<uint32_t, 32> kNameStarts = [] {
  std::array<uint32_t, 32> starts{};
  for (const std::string_view name : kWeekdays) starts[name[0] & 31] |= 1U << (name[1] & 31);
  for (const std::string_view name : kMonths) starts[name[0] & 31] |= 1U << (name[1] & 31);
  return starts;
}();

}  // namespace

bool may_be_named_date(std::string_view text) {
  constexpr size_t kShortest = 6;  // Jan-20
  return text.size() >= kShortest && (kNameStarts[text[0] & 31] >> (text[1] & 31) & 1) != 0 &&
         std::ranges::any_of(text.substr(0, kLongestTime), is_digit);
}

bool has_shape_of_time(std::string_view text) {
  if (text.size() > 9) return false;
  std::string shape(text);
  std::ranges::replace_if(shape, is_digit, '0');
  return std::ranges::count(
             std::array{"00:00", "000:00", "00:00:00", "000:00:00", "0000-00", "0000/00"}, shape) >
         0;
}

std::optional<Time> parse_time(std::string_view text, uint32_t orders) {
  if (text.size() < 4 || text.size() > kLongestTime) return std::nullopt;
  if (!is_digit(text[0]) && !may_be_named_date(text)) return std::nullopt;
  return TimeParser(text).parse(orders);
}

bool is_mid_month(double seconds) {
  const std::chrono::sys_days day{
      std::chrono::days(static_cast<int>(std::floor(seconds / kDaySeconds)))};
  const auto is_first = [](std::chrono::year_month_day date) {
    return date.day() == std::chrono::day(1);
  };
  return !is_first(day) && !is_first(day + std::chrono::days(1));
}

int calendar_value(double seconds, size_t part) {
  const double whole_days = std::floor(seconds / kDaySeconds);
  const std::chrono::sys_days day{std::chrono::days(static_cast<int>(whole_days))};
  const unsigned place =
      part == 0   ? std::chrono::weekday(day).c_encoding()
      : part == 1 ? static_cast<unsigned>(std::chrono::year_month_day(day).month()) - 1
                  : static_cast<unsigned>(seconds - whole_days * kDaySeconds) / 3600 % 24;
  return kCalendarParts[part].first_value + static_cast<int>(place);
}

std::string_view calendar_value_name(int value) {
  constexpr std::string_view kHours = "000102030405060708091011121314151617181920212223";
  const int month = value - kCalendarParts[1].first_value;
  const int hour = value - kCalendarParts[2].first_value;
  if (hour >= 0) return kHours.substr(2 * hour, 2);
  return (month >= 0 ? kMonths[month] : kWeekdays[value]).substr(0, 3);
}

}  // namespace bsp::io
