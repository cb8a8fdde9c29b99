#include "io/table/notes.h"

#include <array>
#include <map>
#include <utility>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"

namespace bsp::io {
namespace {

// Two categories that differ only in letter case or width, or in a final period, as typing errors
// do. Columns with very many categories are not searched.
std::optional<std::pair<std::string, std::string>> find_lookalikes(const proto::Column& column) {
  constexpr int kMaxSearched = 1000;
  if (column.categories_size() > kMaxSearched) return std::nullopt;
  std::map<std::string, std::string> by_core;
  for (const std::string& category : column.categories()) {
    std::string core = folded(category);
    core.erase(core.find_last_not_of(". ") + 1);
    const auto [first, is_new] = by_core.try_emplace(core, category);
    if (!is_new) return std::pair(first->second, category);
  }
  return std::nullopt;
}

std::string_view notation_name(proto::Notation notation) {
  constexpr std::array kNames = {"numbers",
                                 "dates with the day first",
                                 "dates with the month first",
                                 "dates with the year first",
                                 "dates",
                                 "times of day"};
  return kNames[notation];
}

// The layout has the parts of times after the `columns`.
void note_types(std::span<const ColumnTotal> columns, proto::Layout& layout) {
  std::string names;
  size_t texts = 0;
  size_t numbers = 0;
  std::vector<std::string> times;
  for (int at = 0; std::cmp_less(at, columns.size()); ++at) {
    const proto::Column& column = layout.columns(at);
    if (column.type() == proto::Column::TEXT) {
      ++texts;
      append_item(names, column.name());
    } else if (!column.has_notation()) {
      ++numbers;
    } else {
      std::string parts;
      for (int part = static_cast<int>(columns.size()); part < layout.columns_size(); ++part) {
        if (std::cmp_equal(layout.columns(part).time_column(), at))
          append_item(parts, layout.columns(part).name());
      }
      times.push_back(fmt::format("column {} holds {}{}{}", excerpt(column.name()),
                                  notation_name(column.notation()),
                                  parts.empty() ? "" : ", which add ", parts));
    }
  }
  layout.add_notes(fmt::format("{} of numbers; {} of text{}{}", counted(numbers, "column"), texts,
                               names.empty() ? "" : ": ", names));
  for (const std::string& note : times) layout.add_notes(note);
}

void note_causes(const proto::SurveyReport& total, proto::Layout& layout) {
  constexpr std::array<std::string_view, proto::ReportedLine::Cause_ARRAYSIZE> kCauses = {
      "with a cell that does not fit its column",
      "with too many or too few cells",
      "with misplaced quotes, which --quotes none may read",
      "with \\\" for a quote, which --quotes backslash reads",
      "that are not UTF-8, which --encoding reads",
      "without a label",
      "without a valid weight",
      "with a header in another order"};
  std::string list;
  for (int cause = 0; cause < total.bad_rows_by_cause_size(); ++cause) {
    if (const uint64_t count = total.bad_rows_by_cause(cause); count > 0)
      list += fmt::format("{}{} {}", list.empty() ? "" : "; ", count, kCauses[cause]);
  }
  if (!list.empty()) layout.add_notes("the bad rows by cause: " + list);
}

void note_kind(const proto::InputPlan& plan, const proto::ReportedLines& reported_lines,
               std::string_view kind, proto::Layout& layout, bool shows_first = false) {
  if (reported_lines.count() == 0) return;
  std::string list;
  for (int at = 0; at < reported_lines.first_size(); ++at) {
    const proto::ReportedLine& reported = reported_lines.first(at);
    const bool same_file = at > 0 && reported_lines.first(at - 1).file() == reported.file();
    append_item(list, same_file ? std::to_string(reported.line()) : place_of(plan, reported));
  }
  if (reported_lines.count() > kMaxListedLines) append_item(list, "...");
  if (shows_first) list += ": " + excerpt(reported_lines.first(0).text());
  layout.add_notes(fmt::format("passed over {}: {}", counted(reported_lines.count(), kind), list));
}

}  // namespace

std::string bad_row_advice(const proto::InputPlan& plan, const proto::SurveyReport& total,
                           uint64_t good_rows, const proto::ReportedLine& row) {
  using Line = proto::ReportedLine;
  const Line::Cause cause = row.cause();
  // The errors for these causes already name the flag that helps.
  if (cause == Line::QUOTES || cause == Line::BACKSLASH || cause == Line::ENCODING ||
      cause == Line::HEADER)
    return "";
  if (cause == Line::WIDTH && total.bad_rows_by_cause(cause) > good_rows) {
    return " (most rows are so: the header may be misjudged, which --header and --skip-lines "
           "settle, or else the --delimiter)";
  }
  if (plan.has_dialect() && !plan.named_fields() &&
      row.line() == plan.files(row.file()).lines_before() + 1) {
    return " (if the line is a header, say --header yes; if it is a title, --skip-lines 1)";
  }
  return " (--bad-rows skip passes over such rows)";
}

void note_columns(const proto::InputPlan& plan, std::span<const ColumnTotal> columns,
                  proto::Layout& layout) {
  if (columns.empty() || layout.sparse()) return;
  note_types(columns, layout);
  for (size_t at = 0; at < columns.size(); ++at) {
    const ColumnTotal& column = columns[at];
    const std::string name = excerpt(column.name());
    if (const auto warning = column.warning()) {
      layout.add_notes(fmt::format("column {} is text, with cells like {} ({}), although {}", name,
                                   excerpt(column.first_mismatch()->text()),
                                   place_of(plan, *column.first_mismatch()), *warning));
    }
    if (const auto pair = find_lookalikes(layout.columns(at))) {
      layout.add_notes(fmt::format("column {}: {} and {} count as two categories", name,
                                   excerpt(pair->first), excerpt(pair->second)));
    }
    if (column.total().unseen() > 0) {
      layout.add_notes(fmt::format(
          "column {}: {} with a category that the training input lacks, such as {} ({})", name,
          counted(column.total().unseen(), "cell"), excerpt(column.total().first_unseen().text()),
          place_of(plan, column.total().first_unseen())));
    }
  }
}

void note_lines(const proto::InputPlan& plan, const proto::SurveyReport& total,
                proto::Layout& layout) {
  if (const proto::ReportedLines& rows = total.rows_of_many_lines(); rows.count() > 0) {
    layout.add_notes(fmt::format("{} with line breaks inside quotes, the first at {}",
                                 counted(rows.count(), "row"), place_of(plan, rows.first(0))));
  }
  if (total.zero_weight_rows() > 0) {
    layout.add_notes(
        fmt::format("left out {} of weight 0", counted(total.zero_weight_rows(), "row")));
  }
  note_kind(plan, total.empty_rows(), "empty row", layout);
  note_kind(plan, total.comments(), "comment", layout);
  note_kind(plan, total.repeated_headers(), "repeated header", layout);
  note_kind(plan, total.total_rows(), "totals row", layout, true);
  note_kind(plan, total.footnotes(), "footnote", layout, true);
  note_kind(plan, total.bad_rows(), "bad row", layout);
  note_causes(total, layout);
  for (const proto::ReportedLine& row : total.bad_rows().first()) {
    layout.add_notes(fmt::format("skipped {}, {}", place_of(plan, row), row.text()));
  }
}

}  // namespace bsp::io
