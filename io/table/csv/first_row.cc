#include "io/table/csv/first_row.h"

#include <algorithm>
#include <set>
#include <span>

#include "io/table/csv/header.h"

namespace bsp::io {
namespace {

// Whole numbers that rise in equal steps.
struct Series {
  double first = 0;
  double step = 0;
  size_t count = 0;  // None unless they fill the row, but for one cell.
};

Series series_in(const SampleRow& row) {
  Series series;
  for (const std::string& cell : row.cells) {
    if (cell.empty() || !std::ranges::all_of(cell, is_digit)) continue;
    const double number = parse_number(cell).value_or(0);
    if (series.count == 0) series.first = number;
    if (series.count == 1) series.step = number - series.first;
    if (number != series.first + series.step * series.count++) return {};
  }
  return series.step > 0 && series.count + 1 >= row.cells.size() ? series : Series();
}

}  // namespace

bool is_year(std::string_view cell) {
  return cell.size() == 4 && std::ranges::all_of(cell, is_digit) && cell >= "1700" &&
         cell <= "2200";
}

size_t years_named(const Sample& rows, size_t first) {
  const Names& cells = rows[first].cells;
  Names years;
  size_t years_below = 0;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (!is_year(cells[column])) {
      if (parse_number(cells[column]) || parse_number(cells[column], ',')) return 0;
      continue;
    }
    years.push_back(cells[column]);
    for (const SampleRow& row : std::span(rows).subspan(first + 1))
      years_below += column < row.cells.size() && row.cells != cells && is_year(row.cells[column]);
  }
  const bool is_in_order = std::ranges::adjacent_find(years, std::greater_equal()) == years.end() ||
                           std::ranges::adjacent_find(years, std::less_equal()) == years.end();
  const bool stands_out = 4 * years_below < years.size() * (rows.size() - first - 1);
  return is_in_order && stands_out ? years.size() : 0;
}

bool counts_up(const Sample& rows, size_t first) {
  const Series series = series_in(rows[first]);
  const auto below = std::span(rows).subspan(first + 1);
  if (series.count == 0 || below.empty()) return false;
  if (series.step == 1 && series.first >= 1900 && series.first <= 2100) return true;
  const size_t fractions = std::ranges::count_if(below[0].cells, [](const std::string& cell) {
    return cell.find('.') != std::string::npos && parse_number(cell);
  });
  const bool from_pandas = series.first == 0 && series.step == 1;
  if (fractions >= 2 && (from_pandas || (series.count >= 3 && series.first > 1))) return true;
  if (from_pandas && rows[first].cells[0].empty()) return true;
  // By chance, many rows are a short series, and then some others are too.
  return series.count >= (from_pandas ? 3 : 5) &&
         std::ranges::none_of(
             below, [&](const SampleRow& row) { return series_in(row).step == series.step; });
}

std::optional<bool> stands_out(const Sample& rows, size_t first) {
  const Names& names = rows[first].cells;
  const auto has_digit = [](std::string_view cell) { return std::ranges::any_of(cell, is_digit); };
  bool is_unlike = false;
  size_t unseen = 0;
  bool comes_again = false;
  for (size_t column = 0; column < names.size(); ++column) {
    std::set<std::string_view> seen;
    size_t cells = 0;
    for (const SampleRow& row : std::span(rows).subspan(first + 1)) {
      if (names.size() > 1 && row.cells == names) {
        comes_again = true;
      } else if (row.cells.size() == names.size()) {
        seen.insert(row.cells[column]);
        ++cells;
      }
    }
    if (seen.contains(names[column]) || (comes_again && cells == 0)) return false;
    unseen += cells > 0 && 2 * seen.size() <= cells ? 1 : 0;
    is_unlike |= cells > 1 && !has_digit(names[column]) && std::ranges::all_of(seen, has_digit);
  }
  if (!comes_again && (is_unlike || unseen > 1 || first + 1 == rows.size())) return true;
  return std::nullopt;
}

}  // namespace bsp::io
