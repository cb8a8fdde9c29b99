#include "io/table/csv/decimal_mark.h"

#include <algorithm>

#include "io/table/columns/cells.h"
#include "io/table/columns/formatted_numbers.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/sniff.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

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
struct Marked {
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

struct Column {
  Marked points;
  Marked commas;
  size_t unmarked = 0;
  size_t words = 0;
  bool has_euros = false;      // With a mark that is open. Their writers use either.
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

// Columns of text have no say.
std::vector<Column> numeric_columns(const Sample& rows, const proto::Dialect& dialect) {
  const CellReader reader(dialect);
  std::vector<Column> columns(usual_width(rows));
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
  std::erase_if(columns, [](const Column& column) { return column.is_text(); });
  return columns;
}

[[noreturn]] void refuse_mark(const Marked& cells, const std::string& path,
                              std::string_view doubt) {
  refuse("{} line {}: in {} {}", path, cells.first_line, excerpt(cells.first), doubt);
}

}  // namespace

void settle_decimal_mark(const Sample& rows, const std::string& path, proto::Dialect& dialect) {
  const std::string& delimiter = dialect.delimiter();
  const std::vector<Column> columns = numeric_columns(rows, dialect);
  size_t points = 0;
  size_t commas = 0;
  bool could_be_lists = delimiter != ";" && delimiter != kBlankRuns;
  bool has_euros = false;
  const Marked* some_commas = nullptr;
  const Marked* grouped_commas = nullptr;
  const Marked* grouped_points = nullptr;
  for (const Column& column : columns) {
    // Semicolons come from the countries where points group thousands.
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
  // Between commas, thousands are so much likelier that no other column can vouch for decimals.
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

}  // namespace bsp::io
