#include "io/table/csv/header.h"

#include <algorithm>
#include <set>
#include <span>

#include "io/table/columns/messages.h"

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

// How many years the row names, as in country,code,2019,2020. None if it has any other number, or
// if the rows below have such years too.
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
  const bool differs_from_rows = 4 * years_below < years.size() * (rows.size() - first - 1);
  return is_in_order && differs_from_rows ? years.size() : 0;
}

// Names such as 400,410,420 or, from pandas, 0,1,2.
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

// Whether the first row of a table without numbers is a header, or nothing if that is unclear.
// Unlike a category, a column's name is not repeated below. Unlike a date or a price, it has no
// digits. A single unrepeated cell may be just a rare category.
std::optional<bool> differs_from_rows(const Sample& rows, size_t first) {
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

size_t filled_cells(const SampleRow& row) {
  return row.cells.size() - std::ranges::count_if(row.cells, &std::string::empty);
}

[[noreturn]] void refuse_unclear(const SampleRow& row, const std::string& path) {
  refuse("{} line {}: {} may be a header or a row; say --header yes or --header no", path,
         row.lines_before + 1, excerpt(row.line));
}

}  // namespace

HeaderFinder::HeaderFinder(const Sample& rows, const proto::Dialect& dialect)
    : reader_(dialect), numeric_(usual_width(rows)) {
  std::vector<const SampleRow*> regular;
  for (const SampleRow& row : rows) {
    if (row.cells.size() != width() || row.line.starts_with("# ")) continue;
    const bool repeats_names = !regular.empty() && row.cells == regular[0]->cells && all_words(row);
    if (!repeats_names) regular.push_back(&row);
  }
  // The first few may be titles and headers, so they count only where the others are all missing.
  const size_t first_sure = std::min<size_t>(regular.size() / 2, 20);
  for (size_t column = 0; column < width(); ++column) {
    Evidence cells;
    for (size_t at = regular.size(); at-- > 0;) {
      if (at < first_sure && (at == 0 || cells.words + cells.numbers > 0)) break;
      const CellKind kind = reader_.kind(regular[at]->cells[column]);
      cells.words += kind == CellKind::kWord || is_time(kind);
      cells.numbers += is_number(kind);
    }
    numeric_[column] = cells.numbers > 0 && cells.numbers >= 4 * cells.words;
  }
}

bool HeaderFinder::all_words(const SampleRow& row) const {
  return std::ranges::all_of(
      row.cells, [&](const std::string& cell) { return reader_.kind(cell) == CellKind::kWord; });
}

bool HeaderFinder::has_numeric_columns() const { return std::ranges::count(numeric_, true) > 0; }

HeaderFinder::Evidence HeaderFinder::in_numeric_columns(const SampleRow& row) const {
  Evidence cells;
  for (size_t column = 0; column < std::min(width(), row.cells.size()); ++column) {
    if (!numeric_[column]) continue;
    // A date may name a column of numbers, and so may a percentile.
    const Cell cell = reader_.read(row.cells[column]);
    cells.words += cell.kind == CellKind::kWord || is_time(cell.kind);
    cells.numbers += is_number(cell.kind) && (cell.format_bits & kPercent) == 0;
  }
  return cells;
}

bool HeaderFinder::reads_as_names(const SampleRow& row) const {
  const Evidence cells = in_numeric_columns(row);
  return cells.words > 0 && cells.numbers == 0;
}

bool HeaderFinder::is_comment(const SampleRow& row) const {
  return row.starts_with_hash() && (row.cells.size() != width() || reads_as_names(row));
}

size_t HeaderFinder::skip_comments(const Sample& rows) const {
  size_t first = 0;
  while (first < rows.size() && is_comment(rows[first])) ++first;
  return first;
}

// A spreadsheet pads its titles with delimiters to the table's width.
bool HeaderFinder::could_be_title(const SampleRow& row) const {
  if (is_comment(row) || row.cells.empty()) return true;
  const Evidence cells = in_numeric_columns(row);
  if (row.cells.size() != width()) return cells.numbers <= 1;
  if (width() == 1 || filled_cells(row) == width()) return false;
  // A header may leave some names out, as pandas does for its index.
  const bool lacks_only_first = row.cells[0].empty() && filled_cells(row) + 1 == width();
  if (reads_as_names(row) && (lacks_only_first || 2 * filled_cells(row) > width())) return false;
  return cells.numbers == 0 || (cells.numbers == 1 && filled_cells(row) == 2 && width() > 3 &&
                                reader_.kind(row.cells[0]) == CellKind::kWord);
}

// The last line that reads as names, with nothing but titles above it.
std::optional<size_t> HeaderFinder::find_below_titles(const Sample& rows, size_t first,
                                                      bool has_header) const {
  std::optional<size_t> header;
  for (size_t at = first; at < rows.size(); ++at) {
    const SampleRow& row = rows[at];
    const bool fits = row.cells.size() == width() && !is_comment(row);
    const bool is_fuller = !header || filled_cells(row) > filled_cells(rows[*header]);
    if (fits && is_fuller && reads_as_names(row)) header = at;
    if (fits && has_header && !header && 2 * filled_cells(row) > width()) return at;
    if (!could_be_title(row)) break;
  }
  return header;
}

// A line that names several years, with nothing but titles above it.
std::optional<size_t> HeaderFinder::find_years(const Sample& rows, size_t first) const {
  for (size_t at = first; at < std::min(rows.size(), kTopLines); ++at) {
    const Names& cells = rows[at].cells;
    const bool fits =
        cells.size() == width() || (cells.size() == width() + 1 && cells.back().empty());
    if (fits && years_named(rows, at) > 1) return at;
    if (!could_be_title(rows[at])) break;
  }
  return std::nullopt;
}

// Whether all the row's cells of text recur below. Then it is a row with a bad number, not a
// header.
bool HeaderFinder::has_only_categories(const Sample& rows, size_t place) const {
  const Names& cells = rows[place].cells;
  bool has_text = false;
  for (size_t column = 0; column < width(); ++column) {
    if (numeric_[column] || cells[column].empty()) continue;
    const auto shares_it = [&](const SampleRow& row) {
      return row.cells.size() == width() && row.cells[column] == cells[column] &&
             row.cells != cells;
    };
    if (std::none_of(rows.begin() + place + 1, rows.end(), shares_it)) return false;
    has_text = true;
  }
  return has_text;
}

// A single word among missing numbers does not prove a header, especially below a possible row.
bool HeaderFinder::has_missing_numbers(const Sample& rows, size_t place) const {
  size_t gaps = 0;
  for (size_t column = 1; column < width(); ++column) {
    gaps += numeric_[column] && rows[place].cells[column].empty() ? 1 : 0;
  }
  const auto could_be_row = [&](const SampleRow& row) {
    return row.cells.size() == width() && in_numeric_columns(row).words == 0;
  };
  return gaps > 0 && (gaps >= in_numeric_columns(rows[place]).words ||
                      std::any_of(rows.begin(), rows.begin() + place, could_be_row));
}

bool HeaderFinder::heads_row_names(const Sample& rows, size_t place) const {
  const SampleRow& names = rows[place];
  if (names.cells.size() + 1 != width() || !names.line.starts_with('"') ||
      last_cells_are_empty(rows, place + 1) || reads_as_names(rows[place + 1])) {
    return false;
  }
  std::set<std::string_view> seen;
  bool are_row_numbers = true;
  bool has_bare_cells = false;
  for (const SampleRow& row : std::span(rows).subspan(place + 1)) {
    if (row.cells.size() != width()) continue;
    if (!row.line.starts_with('"') || !seen.insert(row.cells[0]).second) return false;
    are_row_numbers &= row.cells[0] == std::to_string(seen.size());
    has_bare_cells |= static_cast<size_t>(std::ranges::count(row.line, '"')) < 2 * width();
  }
  return are_row_numbers || (has_bare_cells && width() > 2);
}

// Whether the first row, which does not plainly read as names, is a header; nothing if unclear.
std::optional<bool> HeaderFinder::is_first_row_a_header(const Sample& rows, size_t first) const {
  const SampleRow& row = rows[first];
  if (!has_numeric_columns()) return all_words(row) ? differs_from_rows(rows, first) : false;
  if (row.cells.size() == width() + 1 && row.cells.back().empty()) return reads_as_names(row);
  if (row.cells.size() != width()) return all_words(row);
  if (in_numeric_columns(row).words > 0) return std::nullopt;
  if (counts_up(rows, first)) return std::nullopt;
  return false;
}

std::optional<size_t> HeaderFinder::find(const Sample& rows, bool has_header, const Names& hints,
                                         const std::string& path) const {
  const size_t first = skip_comments(rows);
  if (first == rows.size()) return std::nullopt;
  if (heads_row_names(rows, first)) return first;
  const auto holds_hint = [&](const SampleRow& row) {
    return std::ranges::any_of(hints, [&](const std::string& hint) {
      return !parse_number(hint) && std::ranges::count(row.cells, hint) > 0;
    });
  };
  if (const auto header = reader_.has_format_1() ? std::nullopt : find_years(rows, first)) {
    // Two years could also be the start and end in an ordinary row.
    if (has_header || holds_hint(rows[*header]) || years_named(rows, *header) > 2) return header;
    refuse_unclear(rows[*header], path);
  }
  has_header |= std::ranges::any_of(rows, holds_hint) && !has_numeric_columns();
  if (const auto header = find_below_titles(rows, first, has_header && !has_numeric_columns())) {
    if (!has_header && !holds_hint(rows[*header]) &&
        (has_only_categories(rows, *header) || has_missing_numbers(rows, *header))) {
      refuse_unclear(rows[*header], path);
    }
    const size_t below = *header + 1;
    // A line with empty cells could be a title, so a single word below it makes the header unclear.
    const size_t allowed_words = filled_cells(rows[*header]) < width() ? 0 : 1;
    if (!has_header && below < rows.size() && rows[below].cells.size() == width() &&
        !is_comment(rows[below]) && rows[below].cells != rows[*header].cells &&
        reads_as_names(rows[below]) && in_numeric_columns(rows[below]).words > allowed_words) {
      refuse(
          "{}: lines {} and {} both read as a header; pass over the first with --skip-lines, or "
          "say --header yes if the second is a row",
          path, rows[*header].lines_before + 1, rows[below].lines_before + 1);
    }
    return header;
  }
  // NumPy and SNAP write the header as the last comment. Between blanks, the mark is no name.
  if (first > 0 && width() > 1 && rows[first - 1].cells.size() == width()) {
    const SampleRow& comment = rows[first - 1];
    if (comment.cells[0] != "#" || !comment.line.starts_with("# ")) return first - 1;
  }
  if (has_header || holds_hint(rows[first]))
    return find_below_titles(rows, first, true).value_or(first);
  const SampleRow& row = rows[first];
  const std::optional<bool> is_header = is_first_row_a_header(rows, first);
  if (!is_header) refuse_unclear(row, path);
  if (row.cells.size() == 1 && width() > 1) {
    refuse(
        "{} line {}: {} has 1 cell, but the rows have {}; pass over a title with --skip-lines, "
        "or name the --delimiter",
        path, row.lines_before + 1, excerpt(row.line), width());
  }
  return *is_header ? std::optional(first) : std::nullopt;
}

std::optional<size_t> HeaderFinder::find_names(const Sample& rows, const Names& names) const {
  for (size_t at = 0; at < rows.size(); ++at) {
    Names found = names_in(rows[at]);
    if (found.size() == names.size() + 1 && rows[at].cells.back().empty()) found.pop_back();
    if (found == names) return at;
    if (found.size() == names.size() &&
        std::multiset(found.begin(), found.end()) == std::multiset(names.begin(), names.end())) {
      return at;
    }
    if (!could_be_title(rows[at])) break;
  }
  return std::nullopt;
}

Names HeaderFinder::names_in(const SampleRow& row) const {
  Names names;
  std::set<std::string> taken;
  std::string scratch;
  for (std::string_view cell : row.cells) {
    if (names.empty() && row.starts_with_hash() && cell.size() > 1) cell.remove_prefix(1);
    std::string name(canonical(cell, scratch));
    if (name.empty()) name = std::to_string(names.size() + 1);
    while (!taken.insert(name).second) name += fmt::format("_{}", names.size() + 1);
    names.push_back(std::move(name));
  }
  return names;
}

bool HeaderFinder::last_cells_are_empty(const Sample& rows, size_t first) const {
  return std::all_of(rows.begin() + first, rows.end(), [&](const SampleRow& row) {
    return row.cells.size() != width() || row.cells.back().empty();
  });
}

bool is_year(std::string_view cell) {
  return cell.size() == 4 && std::ranges::all_of(cell, is_digit) && cell >= "1700" &&
         cell <= "2200";
}

}  // namespace bsp::io
