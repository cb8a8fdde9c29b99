#include "io/table/csv/sniff.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "io/table/columns/cells.h"
#include "io/table/columns/formatted_numbers.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/footers.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

constexpr size_t kSniffedRows = 64;

// Lines that start with # have no say, unless there are no others.
Sample without_comments(Sample rows) {
  if (!std::ranges::all_of(rows, &SampleRow::starts_with_hash)) {
    std::erase_if(rows, [](const SampleRow& row) { return row.starts_with_hash(); });
  }
  return rows;
}

struct Fit {
  size_t width = 0;
  double regular = 0;  // The share of rows with that width.
  double numeric = 0;  // The share of their cells that are numbers.
  bool splits_first_row = false;
  bool has_names = false;  // One of those rows has no digit.
};

Fit measure_fit(const Sample& rows) {
  Fit fit{.width = usual_width(rows)};
  if (rows.empty()) return fit;
  fit.splits_first_row = rows.front().cells.size() > 1;
  size_t regular = 0;
  size_t numbers = 0;
  for (const SampleRow& row : rows) {
    if (row.cells.size() != fit.width) continue;
    ++regular;
    fit.has_names |= std::ranges::none_of(row.line, is_digit);
    numbers += std::ranges::count_if(row.cells, [](const std::string& cell) {
      return parse_number(cell) || parse_number(cell, ',') || parse_formatted_number(cell, '.') ||
             parse_formatted_number(cell, ',');
    });
  }
  fit.regular = static_cast<double>(regular) / rows.size();
  fit.numeric = static_cast<double>(numbers) / std::max<size_t>(1, regular * fit.width);
  return fit;
}

// How many numbers and gaps the cell has between blanks; none if it has anything else.
size_t numbers_in(std::string_view cell, const CellReader& reader) {
  if (reader.kind(cell) == CellKind::kFormattedNumber) return 1;
  size_t count = 0;
  for (; !(cell = trim(cell)).empty(); ++count) {
    const std::string_view word = cell.substr(0, cell.find(' '));
    if (!parse_number(word) && reader.kind(word) != CellKind::kMissing) return 0;
    cell.remove_prefix(word.size());
  }
  return count;
}

// As when blanks line up the numbers, and one tab sets off a name.
bool has_column_of_several_numbers(std::span<const SampleRow> rows, const proto::Dialect& dialect) {
  const CellReader reader(dialect);
  for (size_t column = 0; !rows.empty() && column < rows[0].cells.size(); ++column) {
    const size_t count = numbers_in(rows[0].cells[column], reader);
    const auto is_alike = [&](const SampleRow& row) {
      return column < row.cells.size() && numbers_in(row.cells[column], reader) == count;
    };
    if (count > 1 && std::ranges::all_of(rows, is_alike)) return true;
  }
  return false;
}

}  // namespace

Sample without_footer(Sample rows) {
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  const auto has_numbers = [](const SampleRow& row) {
    return std::ranges::any_of(
        row.cells, [](const std::string& cell) { return parse_number(cell).has_value(); });
  };
  const auto may_be_note = [&](const SampleRow& row) {
    return !row.cells.empty() && !has_numbers(row) &&
           (std::ranges::count_if(row.cells, is_filled) == 1 || starts_like_note(row.cells[0]));
  };
  size_t end = rows.size();
  // Lines without numbers that an empty one sets apart from rows with numbers.
  for (size_t at = end; at > 1 && !has_numbers(rows[at - 1]); --at) {
    const SampleRow& above = rows[at - 2];
    if (has_numbers(above) && rows[at - 1].lines_before > above.lines_before + above.lines)
      end = at - 1;
  }
  while (end > 0 && may_be_note(rows[end - 1])) --end;
  // One or two lines with a comma in them do not make a table of a long list of names.
  if (end < 2 || rows.size() - end > 3 * end) return rows;
  if (end > 2 && !rows[end - 1].cells.empty() && says_total(row_name_in(rows[end - 1].cells[0])))
    --end;
  rows.resize(end);
  return rows;
}

size_t usual_width(const Sample& rows) {
  std::map<size_t, size_t> counts;
  size_t usual = 0;
  for (const SampleRow& row : rows) {
    if (!row.cells.empty() && !row.starts_with_hash()) ++counts[row.cells.size()];
  }
  if (counts.empty()) return rows.empty() ? 0 : rows.back().cells.size();
  size_t most = 0;
  for (const auto& [width, count] : counts) {
    if (count >= most) std::tie(usual, most) = std::pair(width, count);
  }
  return usual;
}

std::string sniff_delimiter(const FileHead& head, proto::Dialect dialect) {
  const auto rows_of = [&](std::string_view delimiter) {
    dialect.set_delimiter(std::string(delimiter));
    return without_comments(head.split(dialect, kSniffedRows));
  };
  const auto fit_of = [&](std::string_view delimiter) {
    return measure_fit(without_footer(rows_of(delimiter)));
  };
  std::string_view best;
  std::string_view in_first_row;
  double best_score = 0;
  // Rarer marks come first and win a tie, since commas are also common inside cells.
  for (const std::string_view candidate : {"\t", ";", "|", ",", "::", "\x01"}) {
    if (head.text().find(candidate) == std::string_view::npos) continue;
    const Fit fit = fit_of(candidate);
    if (fit.splits_first_row && in_first_row.empty()) in_first_row = candidate;
    // One column of decimal commas cuts every row in two, but not the header.
    const double score = fit.regular + fit.numeric / 2 + (fit.has_names ? 0.25 : 0);
    if (fit.width > 1 && score > best_score)
      std::tie(best, best_score) = std::pair(candidate, score);
  }
  if (best.empty() || best == "\t") {
    // Blanks must also set numbers apart, or else a column of names would be cut into words.
    const Fit fit = fit_of(kBlankRuns);
    if (fit.width > 1 && fit.numeric > 0 && fit.regular > 0.6 &&
        (best.empty() || fit.regular > fit_of(best).regular)) {
      best = kBlankRuns;
    }
  }
  if (best == "\t" && dialect.format() > 1) {
    const Sample rows = rows_of(best);
    const size_t headed = rows.size() > 2 ? 1 : 0;
    if (has_column_of_several_numbers(std::span(rows).subspan(headed), dialect)) {
      if (fit_of(kBlankRuns).regular == 1) return std::string(kBlankRuns);
      if (has_column_of_several_numbers(rows, dialect)) {
        refuse(
            "{} line {}: {} has both tabs and blanks between its cells; say --delimiter space, and "
            "put "
            "quotes around text with blanks, or say --delimiter tab",
            head.path(), rows[0].lines_before + 1, excerpt(rows[0].line));
      }
    }
  }
  if (best == ",") {
    // Decimal commas between blanks.
    const Fit fit = fit_of(kBlankRuns);
    const Fit commas = fit_of(best);
    if (fit.width > 1 && fit.regular >= commas.regular && fit.numeric > 0.9 &&
        commas.numeric < 0.9 * fit.numeric && head.text().find(", ") == std::string_view::npos) {
      best = kBlankRuns;
    }
  }
  return std::string(best.empty() ? in_first_row : best);
}

}  // namespace bsp::io
