#include "io/table/csv/dialect.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/footers.h"
#include "io/table/csv/header.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

constexpr size_t kSniffedRows = 64;

// Drops the lines that start with #, unless there are no others.
Sample without_comments(Sample rows) {
  if (!std::ranges::all_of(rows, &SampleRow::starts_with_hash)) {
    std::erase_if(rows, [](const SampleRow& row) { return row.starts_with_hash(); });
  }
  return rows;
}

struct DelimiterFit {
  size_t width = 0;
  double regular = 0;  // The share of rows with that width.
  double numeric = 0;  // The share of their cells that are numbers.
  bool splits_first_row = false;
  bool has_names = false;  // One of those rows has no digit.
};

DelimiterFit measure_fit(const Sample& rows) {
  DelimiterFit fit{.width = usual_width(rows)};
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

// Counts the blank-separated numbers and missing values in a cell. 0 if it holds anything else.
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

// Drops the last lines if they may be a footer, since they say nothing about how rows are written.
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

// As in 1,234 or 1.234, where the mark may as well group thousands.
bool could_be_grouped(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell[0] != '0' &&
         std::ranges::all_of(cell.substr(at + 1), is_digit);
}

// As in 3,7 but not in 0,5 or 3,07 or -3,7.
bool could_be_list(std::string_view cell) {
  return cell.find_first_not_of("0123456789,") == cell.npos && cell[0] > '0' &&
         cell.back() != ',' && cell.find(",0") == cell.npos;
}

// The numbers of a column that have one of the two marks.
struct MarkedNumbers {
  size_t count = 0;
  size_t sure = 0;  // Not thousands.
  std::string_view first;
  uint32_t first_line = 0;

  void add(std::string_view cell, bool is_sure, const SampleRow& row) {
    if (count++ == 0) {
      first = cell;
      first_line = row.lines_before + 1;
    }
    sure += is_sure ? 1 : 0;
  }
};

struct ColumnMarks {
  MarkedNumbers points;
  MarkedNumbers commas;
  size_t unmarked = 0;
  size_t words = 0;
  bool has_euros = false;      // With an ambiguous mark: euros are written with either.
  bool has_only_lists = true;  // Among the cells with a comma.

  // False unless it is a number with either mark.
  bool add_number(std::string_view cell, const SampleRow& row) {
    if (cell.find(',') != cell.npos) {
      if (!parse_number(cell, ',')) return add_formatted(cell, row);
      commas.add(cell, !could_be_grouped(cell, ','), row);
      has_only_lists &= could_be_list(cell);
    } else if (!parse_number(cell)) {
      return add_formatted(cell, row);
    } else if (cell.find('.') != cell.npos) {
      points.add(cell, !could_be_grouped(cell, '.'), row);
    } else {
      ++unmarked;
    }
    return true;
  }

  bool add_formatted(std::string_view cell, const SampleRow& row) {
    const auto with_point = parse_formatted_number(cell, '.');
    const auto with_comma = parse_formatted_number(cell, ',');
    if (!with_point && !with_comma) return false;
    if (with_point && (!with_comma || with_point->proves_mark)) {
      points.add(cell, true, row);
    } else if (!with_point) {
      commas.add(cell, true, row);
      has_only_lists = false;
    } else if (with_point->may_be_decimal || with_comma->may_be_decimal) {
      (with_point->may_be_decimal ? commas : points).add(cell, false, row);
      has_euros |= with_point->unit == kEuro;
    } else {
      ++unmarked;
    }
    return true;
  }

  bool is_text() const { return 99 * words > points.count + commas.count + unmarked; }
  bool could_be_lists() const { return has_only_lists && unmarked > 0; }
};

// Columns of text are left out.
std::vector<ColumnMarks> numeric_columns(const Sample& rows, const proto::Dialect& dialect) {
  const CellReader reader(dialect);
  std::vector<ColumnMarks> columns(usual_width(rows));
  // Words count only below the first number, and not in a repeat of the line above that.
  bool is_below_names = false;
  const SampleRow* names = nullptr;
  for (const SampleRow& row : rows) {
    if (row.cells.size() != columns.size() || row.line.starts_with("# ")) continue;
    if (names && row.cells == names->cells) continue;
    bool has_number = false;
    for (size_t at = 0; at < columns.size(); ++at) {
      const std::string_view cell = trim_spaces(row.cells[at]);
      if (columns[at].add_number(cell, row)) {
        has_number = true;
      } else if (is_below_names &&
                 (reader.kind(cell) == CellKind::kWord || is_time(reader.kind(cell)) ||
                  std::ranges::count(cell, ',') > 1 || std::ranges::count(cell, '.') > 1)) {
        ++columns[at].words;
      }
    }
    is_below_names |= has_number;
    if (!is_below_names) names = &row;
  }
  std::erase_if(columns, [](const ColumnMarks& column) { return column.is_text(); });
  return columns;
}

[[noreturn]] void refuse_mark(const MarkedNumbers& cells, const std::string& path,
                              std::string_view warning) {
  refuse("{} line {}: in {} {}", path, cells.first_line, excerpt(cells.first), warning);
}

// Decides between a decimal point and a decimal comma. Refuses numbers such as 1,234 if no other
// cell decides it.
void settle_decimal_mark(const Sample& rows, const std::string& path, proto::Dialect& dialect) {
  const std::string& delimiter = dialect.delimiter();
  const std::vector<ColumnMarks> columns = numeric_columns(rows, dialect);
  size_t points = 0;
  size_t commas = 0;
  bool could_be_lists = delimiter != ";" && delimiter != kBlankRuns;
  bool has_euros = false;
  const MarkedNumbers* some_commas = nullptr;
  const MarkedNumbers* grouped_commas = nullptr;
  const MarkedNumbers* grouped_points = nullptr;
  for (const ColumnMarks& column : columns) {
    // Files with semicolons come from locales in which points group thousands.
    has_euros |= column.has_euros;
    points += delimiter == ";" || column.has_euros ? column.points.sure : column.points.count;
    commas += column.commas.sure;
    if (column.commas.sure > 0) {
      could_be_lists &= column.could_be_lists();
      if (!some_commas) some_commas = &column.commas;
    } else if (column.commas.count > 0 && !grouped_commas) {
      grouped_commas = &column.commas;
    }
    if (column.points.count > 0 && !grouped_points) grouped_points = &column.points;
  }
  const bool has_commas = commas > points;
  const bool has_no_proof = points == 0 && commas == 0;
  // In a comma-separated file, "1,234" is most likely thousands, even if another column has decimal
  // commas.
  if (grouped_commas && (delimiter == "," && !has_euros ? has_commas : has_no_proof)) {
    refuse_mark(*grouped_commas, path,
                "the comma may mark decimals or thousands; if decimals, say --decimal comma, and "
                "otherwise --decimal point");
  }
  if (grouped_points && has_no_proof) {
    refuse_mark(*grouped_points, path,
                "the point may mark decimals or thousands; if decimals, say --decimal point, and "
                "otherwise --decimal comma");
  }
  if (some_commas && has_commas && could_be_lists) {
    refuse_mark(*some_commas, path,
                "the comma may mark decimals or a list; say --decimal comma, or else --decimal "
                "point and name the column in --categorical");
  }
  dialect.set_decimal_comma(has_commas);
  if (has_no_proof && delimiter != ",") dialect.set_decimal_mark_is_open(true);
}

constexpr size_t kSampledRows = 2000;

// MATLAB and graph collections start comments with %, but so does the name "% change". True if the
// file starts with such lines, and they cannot be its header or its rows.
bool has_percent_comments(const PlanContext& context, const FileHead& head,
                          proto::Dialect dialect) {
  const size_t start = head.text().find_first_not_of("\r\n");
  if (start == std::string_view::npos || head.text()[start] != '%') return false;
  dialect.set_comment("%");
  const auto delimiter = context.flags.delimiter();
  dialect.set_delimiter(delimiter ? *delimiter : sniff_delimiter(head, dialect));
  const Sample body = head.split(dialect, kSampledRows);
  const bool has_blanks = dialect.delimiter() == kBlankRuns;
  // LIBSVM has no such comments, and must not pass for a table.
  if (body.empty() || (has_blanks && body[0].line.find(':') != std::string_view::npos))
    return false;
  const HeaderFinder finder(body, dialect);
  const bool has_header = finder.reads_as_names(body[0]);
  dialect.clear_comment();
  return std::ranges::all_of(head.split(dialect, kSampledRows), [&](const SampleRow& row) {
    if (!row.line.starts_with('%') || row.cells.empty()) return true;
    if (has_blanks && row.cells[0].find_first_not_of('%') == std::string::npos) return true;
    const bool fits = row.cells.size() == finder.width() ||
                      (row.cells.size() == finder.width() + 1 && row.cells.back().empty());
    return !fits || (has_header && finder.reads_as_names(row));
  });
}

size_t irregular_rows(const Sample& rows) {
  const size_t width = usual_width(rows);
  return std::ranges::count_if(
      rows, [&](const SampleRow& row) { return row.cells.size() != width || row.lines > 1; });
}

// Spark and MySQL write \" for a quote, but a quoted Windows path can end in \" too.
Sample settle_delimiter_and_quotes(const ReaderFlags& flags, const FileHead& head,
                                   proto::Dialect& dialect) {
  const auto split = [&](proto::Dialect& tried) {
    const auto delimiter = flags.delimiter();
    tried.set_delimiter(delimiter ? *delimiter : sniff_delimiter(head, tried));
    return without_footer(head.split(tried, kSampledRows));
  };
  Sample rows = split(dialect);
  if (dialect.has_quotes() || dialect.format() == 1 ||
      head.text().find("\\\"") == std::string_view::npos)
    return rows;
  proto::Dialect escaped = dialect;
  escaped.set_quotes(proto::Dialect::BACKSLASH);
  Sample escaped_rows = split(escaped);
  if (irregular_rows(escaped_rows) >= irregular_rows(rows)) return rows;
  dialect = escaped;
  return escaped_rows;
}

}  // namespace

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
    const DelimiterFit fit = fit_of(candidate);
    if (fit.splits_first_row && in_first_row.empty()) in_first_row = candidate;
    // One column of decimal commas cuts every row in two, but not the header.
    const double score = fit.regular + fit.numeric / 2 + (fit.has_names ? 0.25 : 0);
    if (fit.width > 1 && score > best_score)
      std::tie(best, best_score) = std::pair(candidate, score);
  }
  if (best.empty() || best == "\t") {
    // Blanks must also set numbers apart, or else a column of names would be cut into words.
    const DelimiterFit fit = fit_of(kBlankRuns);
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
            "put quotes around text with blanks, or say --delimiter tab",
            head.path(), rows[0].lines_before + 1, excerpt(rows[0].line));
      }
    }
  }
  if (best == ",") {
    // Decimal commas between blanks.
    const DelimiterFit fit = fit_of(kBlankRuns);
    const DelimiterFit commas = fit_of(best);
    if (fit.width > 1 && fit.regular >= commas.regular && fit.numeric > 0.9 &&
        commas.numeric < 0.9 * fit.numeric && head.text().find(", ") == std::string_view::npos) {
      best = kBlankRuns;
    }
  }
  return std::string(best.empty() ? in_first_row : best);
}

Sample settle_dialect(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  const FileHead& head = input_head(context);
  proto::Dialect& dialect = start_dialect(context);
  if (const auto comment = flags.text("comment")) {
    if (comment->empty() || comment == "none") {
      dialect.set_rows_start_with_hash(true);
    } else {
      dialect.set_comment(*comment);
    }
  } else if (has_percent_comments(context, head, dialect)) {
    dialect.set_comment("%");
  }
  Sample rows = settle_delimiter_and_quotes(flags, head, dialect);
  const std::string mark = flags.choice("decimal", {"point", "comma", ".", ","});
  dialect.set_decimal_comma(mark == "comma" || mark == ",");
  if (mark.empty()) settle_decimal_mark(rows, head.path(), dialect);
  return rows;
}

std::string describe_dialect(const proto::Dialect& dialect) {
  const std::string& delimiter = dialect.delimiter();
  const std::string cells = delimiter.empty()         ? "one column"
                            : delimiter == "\t"       ? "cells between tabs"
                            : delimiter == kBlankRuns ? "cells between blanks"
                                                      : "cells between " + excerpt(delimiter);
  return cells + (dialect.decimal_comma() ? ", with decimal commas" : "") +
         (dialect.quotes() == proto::Dialect::BACKSLASH ? ", with \\\" for a quote" : "");
}

}  // namespace bsp::io
