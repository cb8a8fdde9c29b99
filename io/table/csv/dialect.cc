#include "io/table/csv/dialect.h"

#include <algorithm>

#include "io/table/columns/messages.h"
#include "io/table/csv/decimal_mark.h"
#include "io/table/csv/header.h"
#include "io/table/csv/sniff.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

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

// Spark and MySQL write \" for a quote, but a Windows path may end so too.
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

void take_spelling_flags(const PlanContext& context, proto::Dialect& dialect) {
  const ReaderFlags& flags = context.flags;
  if (context.model) {
    *dialect.mutable_missing() = context.model->missing_words();
    *dialect.mutable_not_missing() = context.model->not_missing_words();
  }
  for (const std::string& word : flags.list("missing")) dialect.add_missing(word);
  for (const std::string& word : flags.list("not-missing")) dialect.add_not_missing(word);
  if (const std::string quotes = flags.choice("quotes", {"doubled", "backslash", "none"});
      !quotes.empty()) {
    dialect.set_quotes(quotes == "doubled" ? proto::Dialect::DOUBLED
                       : quotes == "none"  ? proto::Dialect::NONE
                                           : proto::Dialect::BACKSLASH);
  }
  if (const std::string order = flags.choice("dates", {"day-first", "month-first", "year-first"});
      !order.empty()) {
    dialect.set_date_order(order == "day-first"     ? proto::DAY_FIRST
                           : order == "month-first" ? proto::MONTH_FIRST
                                                    : proto::YEAR_FIRST);
  }
}

}  // namespace

Sample settle_dialect(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  const FileHead& head = context.head();
  proto::Dialect& dialect = *context.plan.mutable_dialect();
  if (context.format > 1) dialect.set_format(context.format);
  take_spelling_flags(context, dialect);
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
