#include "io/table/csv/record_classifier.h"

#include <utility>

#include "io/table/plan/fields.h"

namespace bsp::io {

RecordClassifier::RecordClassifier(const ParserSetup& setup, const CellReader& reader,
                                   const SplitRows& batch)
    : plan_(setup.plan),
      dialect_(plan_.dialect()),
      reader_(reader),
      batch_(batch),
      width_(cells_in_a_row(plan_)),
      checker_(setup, reader) {
  for (uint32_t index = 0; std::cmp_less(index, plan_.fields_size()); ++index) {
    const auto& field = plan_.fields(index);
    if (plan_.named_fields() && index < width_)
      needs_full_check_[static_cast<unsigned char>(field.name()[0])] = true;
    if (index < width_ && field.guess() != proto::AS_NUMBER && !first_text_field_)
      first_text_field_ = index;
    has_number_fields_ |= index < width_ && field.guess() == proto::AS_NUMBER &&
                          field.guessed_notation() == proto::NUMBERS;
  }
  for (const unsigned char byte : {'#', '"', ' ', '\t', '\r', '\n', kByteOrderMark[0],
                                   dialect_.delimiter()[0], dialect_.comment()[0]}) {
    needs_full_check_[byte] = true;
  }
}

std::string_view RecordClassifier::first_line() const {
  const std::string_view rest = batch_.text.substr(row_[0]);
  return rest.substr(0, rest.find_first_of("\r\n"));
}

size_t RecordClassifier::count_plain_rows(size_t rows, uint64_t end) {
  const Record record{.cells = width_};
  const uint32_t first_text_place = first_text_field_ ? batch_.place_of(*first_text_field_) : 0;
  size_t plain = 0;
  for (row_ = batch_.starts; plain < rows && *row_ < end; ++plain, row_ += width_) {
    if (needs_full_check_[static_cast<unsigned char>(batch_.text[*row_])]) {
      if (batch_.text.substr(*row_).starts_with(kByteOrderMark)) break;
      if (is_comment(record) || is_empty(record) || holds_only_names()) break;
    }
    const std::string_view first = raw_cell(0);
    const bool is_digits = !first.empty() && is_digit(first.back()) && is_digit(first[0]);
    const bool may_be_named = (!is_digits && may_say_total(first)) ||
                              (first_text_place != 0 && may_say_total(raw_cell(first_text_place)));
    if (may_be_named && says_total(row_name(record))) break;
    if (!checker_.checks().empty() && !passes_plainly() && (has_zero_weight() || cell_error()))
      break;
  }
  // Only those at the end can be notes.
  for (; plain > 0; --plain) {
    row_ = batch_.starts + (plain - 1) * width_;
    if (!note_kind(record)) break;
  }
  return plain;
}

// Null past the table's width.
const proto::InputPlan::Field* RecordClassifier::field_at(uint32_t place) const {
  for (uint32_t field = 0; field < width_; ++field) {
    if (batch_.place_of(field) == place) return &plan_.fields(field);
  }
  return nullptr;
}

bool RecordClassifier::has_full_width(const Record& record) const {
  if (record.flaw != Record::Flaw::kNone) return false;
  return record.cells == width_ || (dialect_.trailing_delimiter() && record.cells == width_ + 1 &&
                                    trim(raw_cell(width_)).empty());
}

// Unless the user named the mark, a line that could be a row is no comment.
bool RecordClassifier::is_comment(const Record& record) {
  const std::string_view line = batch_.text.substr(row_[0]);
  if (dialect_.has_comment()) return line.starts_with(dialect_.comment());
  if (line[0] != '#' || dialect_.rows_start_with_hash()) return false;
  if (!has_full_width(record)) return true;
  bool has_numeric_field = false;
  for (uint32_t field = 0; field < width_; ++field) {
    if (plan_.fields(field).guess() != proto::AS_NUMBER) continue;
    if (reader_.kind(cell_of(field)) != CellKind::kWord) return false;
    has_numeric_field = true;
  }
  return has_numeric_field && line.starts_with("# ");
}

bool RecordClassifier::is_empty(const Record& record) {
  if (record.flaw != Record::Flaw::kNone || record.cells > max_cells()) return false;
  if (width_ == 1 && record.cells == 1) return trim(raw_cell(0)).empty();  // "" is a missing cell.
  return !first_filled(record);
}

// Detects a repeated header, as in files joined with `cat`, in any order. A single word or only
// numbers could be a row, and so do not count.
bool RecordClassifier::holds_only_names() {
  if (!plan_.named_fields()) return false;
  for (uint32_t field = fields_by_name_.size(); field < width_; ++field) {
    fields_by_name_.emplace(plan_.fields(field).name(), field);
  }
  std::vector<bool> is_seen;
  size_t words = 0;
  for (uint32_t place = width_; place-- > 0;) {
    const std::string_view cell = cell_at(place);
    if (cell.empty()) continue;
    const auto found = fields_by_name_.find(cell);
    if (found == fields_by_name_.end()) return false;
    is_seen.resize(width_);
    if (is_seen[found->second]) return false;
    is_seen[found->second] = true;
    if (parse_number(cell)) continue;
    words += plan_.fields(found->second).guess() == proto::AS_NUMBER ? 2 : 1;
  }
  if (words < 2) return false;
  for (uint32_t field = 0; field < width_; ++field) {
    // An empty name became the column's number.
    if (!is_seen[field] && plan_.fields(field).name() != std::to_string(field + 1)) return false;
  }
  return true;
}

bool RecordClassifier::has_names_in_order() {
  for (uint32_t field = 0; field < width_; ++field) {
    const std::string_view cell = cell_of(field);
    if (!cell.empty() && cell != plan_.fields(field).name()) return false;
  }
  return true;
}

// The place of the first cell that is not empty, if the cells can be told apart.
std::optional<uint32_t> RecordClassifier::first_filled(const Record& record) {
  if (record.flaw != Record::Flaw::kNone || record.cells > max_cells()) return std::nullopt;
  for (uint32_t place = 0; place < record.cells; ++place) {
    if (!cell_at(place).empty()) return place;
  }
  return std::nullopt;
}

RowName RecordClassifier::row_name(const Record& record) {
  const auto place = first_filled(record);
  if (!place || plan_.totals() == proto::InputPlan::KEEP_TOTALS) return proto::FileReport::ORDINARY;
  RowName name = row_name_in(cell_at(*place));
  if (!says_total(name) && first_text_field_ && has_full_width(record))
    name = row_name_in(cell_of(*first_text_field_));
  return says_total(name) || *place == 0 ? name : proto::FileReport::NAMELESS;
}

bool RecordClassifier::starts_with_misplaced_word(const Record& record) {
  const auto place = first_filled(record);
  return place && !holds_text_at(*place) && reader_.kind(cell_at(*place)) == CellKind::kWord;
}

std::optional<proto::FileReport::Line::Kind> RecordClassifier::note_kind(const Record& record) {
  const auto first = first_filled(record);
  if (!first) return std::nullopt;
  const std::string_view start = cell_at(*first);
  if (is_digit(start.front()) && is_digit(start.back())) return std::nullopt;
  TextLine line{.width = width_,
                .has_that_width = has_full_width(record),
                .is_in_text_column = *first > 0 || holds_text_at(0)};
  for (uint32_t place = *first; place < record.cells; ++place) {
    const std::string_view cell = cell_at(place);
    line.filled_cells += cell.empty() ? 0 : 1;
    line.has_numbers |= is_number(reader_.kind(cell));
    const bool is_like_a_row = has_number_fields_ ? line.has_numbers : line.filled_cells > 1;
    if (is_like_a_row && line.has_that_width && line.is_in_text_column) return std::nullopt;
  }
  line.word = cell_at(*first);
  return reader_.kind(line.word) == CellKind::kWord ? classify_line(line) : std::nullopt;
}

// Two stray quotes, as in 5" and 7", would join rows. Then each line is a row without them.
bool RecordClassifier::joins_rows(const Record& record) {
  if (record.lines == 1 || dialect_.has_quotes() || reader_.has_format_1()) return false;
  proto::Dialect unquoted = dialect_;
  unquoted.set_quotes(proto::Dialect::NONE);
  const Splitter splitter(unquoted);
  std::vector<uint32_t> starts(Splitter::room(width_));
  for (uint32_t at = row_[0]; at < record.next;) {
    const Record line = splitter.split(batch_.text, at, starts.data(), width_);
    if (line.cells != width_) return false;
    bool has_numbers = false;
    const CellRun cells{batch_.text, starts.data(), 1, splitter.gap(), width_};
    for (uint32_t field = 0; field < width_; ++field) {
      if (plan_.fields(field).guess() != proto::AS_NUMBER) continue;
      const CellKind kind = reader_.kind(cells[batch_.place_of(field)]);
      if (kind >= CellKind::kInvalidNumber) return false;
      has_numbers |= !may_be_missing(kind);
    }
    if (!has_numbers) return false;
    at = line.next;
  }
  return true;
}

RowError RecordClassifier::shape_error(const Record& record, bool wants_text) const {
  const bool has_backslash = dialect_.quotes() == proto::Dialect::DOUBLED &&
                             first_line().find("\\\"") != std::string_view::npos;
  const bool is_flawed = record.flaw != Record::Flaw::kNone;
  RowError error{has_backslash ? proto::ReportedLine::BACKSLASH
                 : is_flawed   ? proto::ReportedLine::QUOTES
                               : proto::ReportedLine::WIDTH};
  if (!wants_text) return error;
  const bool countless = record.cells > max_cells();
  error.text = is_flawed
                   ? fmt::format("column {}: {}", name_at(record.cells - 1),
                                 record.flaw == Record::Flaw::kOpenQuote
                                     ? "its opening quote is never closed"
                                     : "text follows the closing quote")
                   : fmt::format("column {}: the row has {}{}, but the table has {}",
                                 name_at(std::min(record.cells, width_)), countless ? "over " : "",
                                 counted(countless ? max_cells() : record.cells, "cell"),
                                 counted(width_, "column"));
  if (has_backslash) {
    error.text += "; if \\\" stands for a quote, say --quotes backslash";
  } else if (is_flawed) {
    error.text +=
        "; inside quotes, write a quote twice, or say --quotes none if quotes are ordinary "
        "characters";
  }
  return error;
}

std::optional<RowError> RecordClassifier::find_error(const Record& record, bool wants_text) {
  if (!has_full_width(record)) return shape_error(record, wants_text);
  if (joins_rows(record)) {
    return RowError{
        proto::ReportedLine::QUOTES,
        fmt::format(
            "quotes join {} lines that could each be a row; say --quotes none if they are, or "
            "--quotes doubled if this is one row",
            record.lines)};
  }
  const std::string_view row = batch_.text.substr(row_[0], record.next - row_[0]);
  if (const size_t bad = is_plain_ascii(row) ? row.npos : find_non_text(row); bad != row.npos) {
    const uint32_t place = std::upper_bound(row_, row_ + width_, row_[0] + bad) - row_ - 1;
    const bool is_nul = row[bad] == 0;
    return RowError{
        is_nul ? proto::ReportedLine::CELL : proto::ReportedLine::ENCODING,
        fmt::format("column {}: {} {}", name_at(place), excerpt(raw_cell(place)),
                    is_nul ? "holds a NUL byte, which no text does"
                           : "is not UTF-8 text; name the file's encoding with --encoding")};
  }
  return passes_plainly() ? std::nullopt : cell_error();
}

bool RecordClassifier::has_zero_weight() {
  return checker_.weight_field() && checker_.is_zero(raw_cell_of(*checker_.weight_field()));
}

std::optional<RowError> RecordClassifier::cell_error() {
  for (const CellChecker::Check& check : checker_.checks()) {
    if (auto error = checker_.find_error(check, raw_cell_of(check.field))) return error;
  }
  return std::nullopt;
}

}  // namespace bsp::io
