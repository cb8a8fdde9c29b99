#include "io/input/plan_dialect.h"

#include <algorithm>

#include "io/input/decimal_mark.h"
#include "io/input/header.h"
#include "io/input/messages.h"
#include "io/input/sniff.h"
#include "io/input/splitter.h"

namespace bsp::io {
namespace {

constexpr size_t kSampledRows = 2000;

// MATLAB and graph collections start comments with %, but so does the name "% change". True if the
// file starts with such lines, and they cannot be its header or its rows.
bool has_percent_comments(const Planning& planning, const Head& head, proto::Dialect dialect) {
  const size_t start = head.text().find_first_not_of("\r\n");
  if (start == std::string_view::npos || head.text()[start] != '%') return false;
  dialect.set_comment("%");
  const auto delimiter = planning.flags.delimiter();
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

}  // namespace

Sample settle_dialect(Planning& planning) {
  const ReaderFlags& flags = planning.flags;
  const Head& head = planning.head();
  proto::Dialect& dialect = *planning.plan.mutable_dialect();
  if (planning.model) *dialect.mutable_missing() = planning.model->missing_words();
  for (const std::string& word : flags.list("missing")) dialect.add_missing(word);
  if (const auto comment = flags.text("comment")) {
    if (comment->empty() || comment == "none") {
      dialect.set_rows_start_with_hash(true);
    } else {
      dialect.set_comment(*comment);
    }
  } else if (has_percent_comments(planning, head, dialect)) {
    dialect.set_comment("%");
  }
  const auto delimiter = flags.delimiter();
  dialect.set_delimiter(delimiter ? *delimiter : sniff_delimiter(head, dialect));
  Sample rows = head.split(dialect, kSampledRows);
  const std::string mark = flags.choice("decimal", {"point", "comma", ".", ","});
  dialect.set_decimal_comma(mark.empty() ? has_decimal_commas(rows, dialect, head.path())
                                         : mark == "comma" || mark == ",");
  return rows;
}

std::string describe_dialect(const proto::Dialect& dialect) {
  const std::string& delimiter = dialect.delimiter();
  const std::string cells = delimiter.empty()         ? "one column"
                            : delimiter == "\t"       ? "cells between tabs"
                            : delimiter == kBlankRuns ? "cells between blanks"
                                                      : "cells between " + excerpt(delimiter);
  return cells + (dialect.decimal_comma() ? ", with decimal commas" : "");
}

}  // namespace bsp::io
