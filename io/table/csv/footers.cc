#include "io/table/csv/footers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/number_column.h"
#include "io/table/plan/files.h"

namespace bsp::io {
namespace {

using Line = proto::FileReport::Line;
using Footer = proto::SurveyHints::Footer;

// A longer run of odd lines is taken for bad rows, not for a footer.
constexpr int kMaxFooterLines = 100;

constexpr size_t kSummaryWords = 5;  // They come first.
constexpr auto kTotalWords = std::to_array<std::string_view>(
    {"all",    "overall",  "average",        "mean",   "sum",    "total",
     "totals", "subtotal", "sub-total",      "summe",  "gesamt", "insgesamt",
     "totale", "totaal",   "gesamtergebnis", "totalt", "somme",  "suma",
     "razem",  "Итого",    "Всего",          "合計",   "合计",   "总计"});
constexpr auto kNoteStarts = std::to_array<std::string_view>(
    {"source", "sources", "note", "notes", "quelle", "fuente", "copyright"});

// Five bits of each byte are kept, which drops the letter case.
constexpr size_t start_of(char first, char second) { return (first & 31) << 5 | (second & 31); }

// For each start, the lengths of the words that have it. Anything may follow "total".
constexpr std::array<uint32_t, 1024> kTotalLengths = [] {
  std::array<uint32_t, 1024> lengths{};
  for (const std::string_view word : kTotalWords)
    lengths[start_of(word[0], word[1])] |= 1U << word.size();
  lengths[start_of('t', 'o')] |= ~0U << 5;
  return lengths;
}();

int filled_lines(const proto::FileReport& file) {
  return file.trailing_size() -
         static_cast<int>(std::ranges::count(file.trailing(), Line::EMPTY, &Line::kind));
}

void append_line(proto::FileReport& file, uint64_t start, Line::Kind kind) {
  if (file.trailing_size() > 2 * kMaxFooterLines + 2) return;
  if (kind == Line::EMPTY && !file.trailing().empty() && file.trailing().rbegin()->kind() == kind)
    return;
  Line& line = *file.add_trailing();
  line.set_start(start);
  line.set_kind(kind);
}

void merge(proto::FileReport& into, const proto::FileReport& next) {
  for (int at = 0; at < next.columns_size(); ++at) {
    proto::FileReport::Sums& sums = *into.mutable_columns(at);
    const proto::FileReport::Sums& more = next.columns(at);
    sums.set_all(sums.all() + more.all());
    sums.set_squares(sums.squares() + more.squares());
    sums.set_total_rows(sums.total_rows() + more.total_rows());
    if (into.total_rows() == 0) sums.set_first_total_row(more.first_total_row());
    if (next.has_last_row_start()) sums.set_last_row(more.last_row());
  }
  into.set_rows(into.rows() + next.rows());
  into.set_total_rows(into.total_rows() + next.total_rows());
  if (next.has_last_row_start()) {
    into.set_last_row_start(next.last_row_start());
    into.set_last_row_name(next.last_row_name());
    into.clear_trailing();
  }
  for (const Line& line : next.trailing()) append_line(into, line.start(), line.kind());
}

bool is_near(double value, double sum, double tolerance) {
  return value != 0 && std::abs(value - sum) <= tolerance * std::abs(value);
}

// The squares of the other rows, over that of this value. It is 1 if a single row makes up the sum.
double concentration(const proto::FileReport::Sums& sums, double value) {
  return sums.squares() / (value * value) - 1;
}

// How many columns of a row hold the sum of the other rows.
struct SumMatches {
  int filled = 0;
  int summed = 0;
  double bits = 0;  // Of evidence: small whole numbers often add up by chance.

  void add(double value, bool is_sum) {
    filled += value != 0 ? 1 : 0;
    if (!is_sum) return;
    ++summed;
    bits += value == std::trunc(value) ? std::ilogb(value) : 10;
  }
  bool are_most() const { return 2 * summed > filled; }
};

// Some of its cells may be means, and all may be rounded.
bool has_one_total_row(const proto::FileReport& file) {
  SumMatches matches;
  for (const auto& sums : file.columns()) {
    const double value = sums.total_rows();
    matches.add(value, is_near(value, sums.all() - value, 5e-3) &&
                           std::abs(concentration(sums, value) - 1) > 1e-6);
  }
  const bool is_plain = file.last_row_name() == proto::FileReport::TOTAL;
  return file.total_rows() == 1 && (is_plain ? matches.summed > 0 : matches.are_most());
}

// Subtotals, with or without a grand total; or a total and then a mean. A category named "all" or
// "average" that half the rows have adds up to the other half by chance.
bool has_several_total_rows(const proto::FileReport& file) {
  if (file.total_rows() < 2 || 2 * file.total_rows() >= file.rows()) return false;
  SumMatches matches;
  for (const auto& sums : file.columns()) {
    const double others = sums.all() - sums.total_rows();
    matches.add(sums.total_rows(), is_near(sums.total_rows(), others, 1e-7) ||
                                       is_near(sums.total_rows(), 2 * others, 1e-7) ||
                                       is_near(sums.first_total_row(), others, 1e-7));
  }
  return 2 * matches.summed >= matches.filled && matches.bits >= 3;
}

// Detects totals that have no name by their numbers alone. The limit on concentration rules out
// series such as 1, 2, 4, 8, in which each number is nearly the sum of those before it.
bool ends_with_totals(const proto::FileReport& file) {
  SumMatches matches;
  for (const auto& sums : file.columns()) {
    const double value = sums.last_row();
    const double others = sums.all() - value;
    matches.add(value, (is_near(value, others, 1e-3) && concentration(sums, value) < 0.3) ||
                           (is_near(value, others, 1e-9) && concentration(sums, value) < 0.8));
  }
  const bool is_nameless = file.last_row_name() == proto::FileReport::NAMELESS;
  return file.rows() >= 5 && matches.are_most() && matches.bits >= (is_nameless ? 3 : 10) &&
         (matches.summed > 1 || file.rows() >= 8);
}

// The only row with such a name comes last, but its numbers are not the sums. Among many files,
// some end with a common category by chance.
bool may_end_with_totals(const proto::InputPlan& plan, const proto::FileReport& file) {
  const RowName least =
      plan.files_size() == 1 ? proto::FileReport::SUMMARY : proto::FileReport::TOTAL;
  return file.last_row_name() >= least && file.total_rows() == 1 && file.rows() > 2 &&
         !file.columns().empty() && !has_one_total_row(file);
}

// Scoring writes a line for every row, so it never drops a row on a guess.
bool is_scored(const proto::InputPlan& plan) {
  return plan.options().use() == proto::InputOptions::SCORED;
}

// If the file has no footer, only the file's number is set.
Footer find_footer(const proto::InputPlan& plan, const proto::FileReport& file) {
  Footer footer;
  footer.set_file(file.file());
  const bool judges = plan.totals() == proto::InputPlan::JUDGE_TOTALS;
  if (judges && has_one_total_row(file)) footer.set_skips_total_rows(true);
  if (!file.has_last_row_start() || filled_lines(file) > kMaxFooterLines) return footer;
  if (plan.totals() != proto::InputPlan::KEEP_TOTALS && !footer.skips_total_rows() &&
      !is_scored(plan) && ends_with_totals(file)) {
    footer.set_start(file.last_row_start());
    footer.set_starts_with_totals(true);
    return footer;
  }
  bool is_set_apart = footer.skips_total_rows() && says_total(file.last_row_name());
  for (const Line& line : file.trailing()) {
    if (line.kind() == Line::NOTE || (line.kind() == Line::ROW_OR_NOTE && is_set_apart)) {
      footer.set_start(line.start());
      break;
    }
    is_set_apart |= line.kind() == Line::EMPTY;
  }
  return footer;
}

bool has_footer(const Footer& footer) { return footer.has_start() || footer.skips_total_rows(); }

}  // namespace

bool starts_like_note(std::string_view word) {
  if (word.starts_with('*') || word.starts_with("©")) return true;
  return std::ranges::any_of(kNoteStarts, [&](std::string_view start) {
    const std::string_view rest = word.substr(std::min(start.size(), word.size()));
    return starts_with_folded(word, start) && (rest.starts_with(':') || rest.starts_with(" :"));
  });
}

RowName row_name_in(std::string_view cell) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (cell.size() < 3) return proto::FileReport::ORDINARY;
  constexpr std::string_view kEnd = " total";
  if (starts_with_folded(cell, "total ") ||
      (cell.size() > kEnd.size() &&
       starts_with_folded(cell.substr(cell.size() - kEnd.size()), kEnd)))
    return proto::FileReport::TOTAL;
  const auto found = std::ranges::find_if(kTotalWords, [&](std::string_view word) {
    return cell.size() == word.size() && starts_with_folded(cell, word);
  });
  return found == kTotalWords.end()                    ? proto::FileReport::ORDINARY
         : found < kTotalWords.begin() + kSummaryWords ? proto::FileReport::SUMMARY
                                                       : proto::FileReport::TOTAL;
}

bool may_say_total(std::string_view raw) {
  if (raw.size() < 3) return raw.empty() || raw == "\"\"";
  const size_t quote = raw[0] == '"' ? 1 : 0;
  const std::string_view text(raw.data() + quote, raw.size() - 2 * quote);
  const char last = text.back();
  const bool starts_so =
      (kTotalLengths[start_of(raw[quote], raw[quote + 1])] >> std::min<size_t>(text.size(), 31) &
       1) != 0;
  const bool ends_so = ((last | 0x20) == 'l') & ((raw[raw.size() - 2 - quote] | 0x20) == 'a');
  return starts_so | ends_so | (last == ':') | (text[0] == ' ') | (last == ' ');
}

std::optional<Line::Kind> classify_line(const TextLine& line) {
  const bool is_lone = line.filled_cells == 1;
  const size_t words = std::ranges::count(line.word, ' ') + 1;
  const bool is_row_of_text = line.has_that_width && line.is_in_text_column;
  const bool could_be_name =
      is_row_of_text && (line.width == 1 || (!is_lone && line.word[0] == '*'));
  if (starts_like_note(line.word) && !could_be_name && !(is_row_of_text && line.has_numbers))
    return Line::NOTE;
  if (line.width == 1) return std::nullopt;
  if (is_lone && !line.is_in_text_column) return Line::NOTE;
  // A file that was cut off in mid-row ends with a short line too.
  if (line.has_numbers) return std::nullopt;
  if (line.has_that_width) return Line::ROW_OR_NOTE;
  const bool is_prose =
      words >= 4 || line.word.starts_with('(') || line.word.find(": ") != line.word.npos;
  return is_prose ? Line::NOTE : Line::ROW_OR_NOTE;
}

FooterScanner::FooterScanner(uint32_t file, size_t first_row) : first_row_(first_row) {
  report_.set_file(file);
}

void FooterScanner::add_row_line(uint64_t start, std::optional<size_t> row, RowName name) {
  report_.set_last_row_start(start);
  report_.set_last_row_name(row ? name : proto::FileReport::ORDINARY);
  report_.clear_trailing();
  last_row_ = row;
}

void FooterScanner::add_trailing_line(uint64_t start, Line::Kind kind) {
  append_line(report_, start, kind);
}

void FooterScanner::close(size_t end_row, bool is_whole_file) {
  report_.set_rows(end_row - first_row_);
  report_.set_total_rows(total_rows_.size());
  is_whole_file_ = is_whole_file;
}

// In most columns, a final row of totals is greater than the other rows.
bool FooterScanner::needs_sums(std::span<const std::span<const double>> columns) const {
  constexpr size_t kCompared = 4;
  if (!is_whole_file_ || !total_rows_.empty()) return true;
  if (!last_row_ || *last_row_ < first_row_ + kCompared) return last_row_.has_value();
  SumMatches matches;
  for (const std::span<const double> cells : columns) {
    const double last = std::abs(cells[*last_row_]);
    const auto reaches_it = [&](double cell) { return std::abs(cell) >= last; };
    if (last > 0)
      matches.add(last, std::ranges::none_of(cells.subspan(first_row_, kCompared), reaches_it));
  }
  return matches.are_most();
}

void FooterScanner::add_column(std::span<const double> cells, const proto::ColumnReport* whole) {
  proto::ColumnReport own;
  if (!whole || report_.rows() != cells.size()) {
    summarise_numbers(cells.subspan(first_row_, report_.rows()), {}, own);
    whole = &own;
  }
  const auto value = [&](size_t row) { return std::isnan(cells[row]) ? 0 : cells[row]; };
  proto::FileReport::Sums& sums = *report_.add_columns();
  sums.set_all(whole->mean() * whole->weight());
  sums.set_squares((whole->mean() * whole->mean() + whole->stddev() * whole->stddev()) *
                   whole->weight());
  if (last_row_) sums.set_last_row(value(*last_row_));
  if (!total_rows_.empty()) sums.set_first_total_row(value(total_rows_.front()));
  for (const size_t row : total_rows_) sums.set_total_rows(sums.total_rows() + value(row));
}

void FooterScanner::write(const proto::InputPlan& plan, proto::SurveyReport& report) {
  if (!is_whole_file_ || report_.total_rows() > 0 || has_footer(find_footer(plan, report_)))
    *report.add_files() = std::move(report_);
  report_ = {};
}

void merge_file_reports(const proto::SurveyReport& next, proto::SurveyReport& total) {
  for (const proto::FileReport& file : next.files()) {
    if (total.files().empty() || total.files().rbegin()->file() != file.file()) {
      *total.add_files() = file;
    } else {
      merge(*total.mutable_files()->rbegin(), file);
    }
  }
}

void add_footers(const proto::InputPlan& plan, const proto::SurveyReport& total,
                 proto::SurveyHints& hints) {
  for (const proto::FileReport& file : total.files()) {
    if (plan.totals() == proto::InputPlan::JUDGE_TOTALS && has_several_total_rows(file)) {
      refuse(
          "{} has {} that are named as totals and add up to the others; say --totals skip to pass "
          "over them, or --totals keep to read them as rows",
          path_of(plan, plan.files(file.file())), counted(file.total_rows(), "row"));
    }
    if (plan.totals() == proto::InputPlan::JUDGE_TOTALS && !is_scored(plan) &&
        may_end_with_totals(plan, file)) {
      refuse(
          "the last row of {} is named like totals, but does not hold the sums of the others; say "
          "--totals skip to pass over it, or --totals keep to read it as a row",
          path_of(plan, plan.files(file.file())));
    }
    if (const Footer footer = find_footer(plan, file); has_footer(footer))
      *hints.add_footers() = footer;
  }
}

}  // namespace bsp::io
