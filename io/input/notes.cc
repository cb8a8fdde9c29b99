#include "io/input/notes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "io/input/bounds.h"
#include "io/input/cells.h"
#include "io/input/files.h"
#include "io/input/messages.h"

namespace bsp::io {
namespace {

// Two categories that differ only in letter case or width, or in a final period, as typing errors
// do. Columns with very many categories are not searched.
std::optional<std::pair<std::string, std::string>> find_lookalikes(const proto::Column& column) {
  constexpr int kMostSearched = 1000;
  if (column.categories_size() > kMostSearched) return std::nullopt;
  std::map<std::string, std::string> by_core;
  for (const std::string& category : column.categories()) {
    std::string core = folded(category);
    core.erase(core.find_last_not_of(". ") + 1);
    const auto [first, is_new] = by_core.try_emplace(core, category);
    if (!is_new) return std::pair(first->second, category);
  }
  return std::nullopt;
}

// Its greatest number is the sum of the others, of which no one makes up nearly all.
bool holds_own_total(const proto::Column& column) {
  const auto count = static_cast<double>(column.count());
  if (count < 4 || column.max() <= 0) return false;
  const double mean = column.mean() / column.max();
  const double spread = column.stddev() / column.max();
  return std::abs(mean * count - 2) < 1e-4 && (mean * mean + spread * spread) * count < 1.8;
}

// A spreadsheet's row of totals outweighs all others. It could be true data, so it is not refused.
void note_totals(proto::Layout& layout) {
  std::string names;
  size_t numeric = 0;
  size_t summed = 0;
  for (const proto::Column& column : layout.columns()) {
    if (column.type() != proto::Column::NUMBER) continue;
    ++numeric;
    if (!holds_own_total(column)) continue;
    ++summed;
    append_item(names, column.name());
  }
  const auto says_total = [](const proto::Column& column) {
    return std::ranges::any_of(
        std::array{"Total", "TOTAL", "total", "Grand Total"}, [&](auto word) {
          return std::binary_search(column.categories().begin(), column.categories().end(), word);
        });
  };
  if (summed == 0 || (2 * summed <= numeric && std::ranges::none_of(layout.columns(), says_total)))
    return;
  layout.add_notes(fmt::format(
      "a row seems to hold the totals of {}, and counts like any other; if so, remove it or pass "
      "over it as in --comment Total",
      names));
}

void note_types(proto::Layout& layout) {
  std::string names;
  size_t texts = 0;
  for (const proto::Column& column : layout.columns()) {
    if (column.type() != proto::Column::TEXT) continue;
    ++texts;
    append_item(names, column.name());
  }
  layout.add_notes(fmt::format("{} of numbers; {} of text{}{}",
                               counted(layout.columns_size() - texts, "column"), texts,
                               names.empty() ? "" : ": ", names));
}

void note_kind(const proto::InputPlan& plan, const proto::LineRemarks& remarks,
               std::string_view kind, proto::Layout& layout) {
  if (remarks.count() == 0) return;
  std::string list;
  for (int at = 0; at < remarks.first_size(); ++at) {
    const proto::LineRemark& remark = remarks.first(at);
    const bool same_file = at > 0 && remarks.first(at - 1).file() == remark.file();
    append_item(list, same_file ? std::to_string(remark.line()) : place_of(plan, remark));
  }
  if (remarks.count() > kMaxListedLines) append_item(list, "...");
  layout.add_notes(fmt::format("passed over {}: {}", counted(remarks.count(), kind), list));
}

}  // namespace

std::string place_of(const proto::InputPlan& plan, const proto::LineRemark& remark) {
  return fmt::format("{} line {}", path_of(plan, plan.files(remark.file())), remark.line());
}

void note_columns(const proto::InputPlan& plan, std::span<const ColumnTotal> columns,
                  proto::Layout& layout) {
  if (columns.empty() || layout.sparse()) return;
  note_types(layout);
  note_totals(layout);
  for (size_t at = 0; at < columns.size(); ++at) {
    const ColumnTotal& column = columns[at];
    const std::string name = excerpt(column.name());
    if (const auto doubt = column.doubt()) {
      layout.add_notes(fmt::format("column {} is text because of cells like {} ({}), although {}",
                                   name, excerpt(column.first_stray()->text()),
                                   place_of(plan, *column.first_stray()), *doubt));
    }
    if (const auto pair = find_lookalikes(layout.columns(at))) {
      layout.add_notes(fmt::format("column {}: {} and {} count as two categories", name,
                                   excerpt(pair->first), excerpt(pair->second)));
    }
    if (column.unseen() > 0) {
      layout.add_notes(fmt::format(
          "column {}: {} with a category that the training input lacks, such as {} ({})", name,
          counted(column.unseen(), "cell"), excerpt(column.first_unseen().text()),
          place_of(plan, column.first_unseen())));
    }
  }
}

void note_lines(const proto::InputPlan& plan, const proto::SurveyReport& total,
                proto::Layout& layout) {
  // Two stray quotes would hide the rows between them so.
  if (const proto::LineRemarks& rows = total.rows_of_many_lines(); rows.count() > 0) {
    layout.add_notes(fmt::format("{} with line breaks inside quotes, the first at {}",
                                 counted(rows.count(), "row"), place_of(plan, rows.first(0))));
  }
  if (total.weightless_rows() > 0) {
    layout.add_notes(
        fmt::format("left out {} of weight 0", counted(total.weightless_rows(), "row")));
  }
  note_kind(plan, total.empty_rows(), "empty row", layout);
  note_kind(plan, total.comments(), "comment", layout);
  note_kind(plan, total.repeated_headers(), "repeated header", layout);
  note_kind(plan, total.bad_rows(), "bad row", layout);
  for (const proto::LineRemark& row : total.bad_rows().first()) {
    layout.add_notes(fmt::format("skipped {}, {}", place_of(plan, row), row.text()));
  }
}

}  // namespace bsp::io
