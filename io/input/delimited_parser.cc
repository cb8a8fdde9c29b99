// Delimited text: splits a batch of rows, then converts it column by column.
#include "io/input/delimited_parser.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "io/input/folder_columns.h"
#include "io/input/messages.h"
#include "io/input/splitter.h"
#include "io/input/table_builder.h"
#include "io/input/text_parser.h"
#include "io/input/text_window.h"

namespace bsp::io {
namespace {

constexpr size_t kBatchCells = 8 << 10;
constexpr size_t kMinBatchRows = 64;
constexpr size_t kUsualCellBytes = 8;

class DelimitedParser final : public TextParser {
 public:
  explicit DelimitedParser(const ParserSetup& setup)
      : TextParser(setup),
        dialect_(plan_.dialect()),
        splitter_(dialect_),
        reader_(dialect_),
        width_(cells_in_a_row(plan_)),
        batch_rows_(std::max(kMinBatchRows, kBatchCells / width_ / 8 * 8)),
        types_are_dictated_(setup.model != nullptr),
        hints_(setup.hints),
        table_(setup, reader_) {
    preferred_block_bytes_ = batch_rows_ * width_ * kUsualCellBytes;
    const bool labelled = plan_.options().use() == proto::InputOptions::LABELLED;
    auto reading = setup.readings.begin();
    for (uint32_t index = 0; std::cmp_less(index, plan_.fields_size()); ++index) {
      const auto& field = plan_.fields(index);
      if (plan_.named_fields() && index < width_)
        is_doubtful_[static_cast<unsigned char>(field.name()[0])] = true;
      if (field.ignored()) continue;
      const bool is_weight = plan_.applies_weights() && field.role() == proto::Column::WEIGHT;
      if (is_weight) weight_field_ = index;
      const bool required = is_weight || (labelled && field.role() != proto::Column::FEATURE);
      const auto [mode, notation] = *reading++;
      const bool strict =
          mode == proto::AS_STRICT_NUMBER || (required && field.role() == proto::Column::WEIGHT);
      if (required || strict) checks_.push_back({index, required, strict, notation});
    }
    for (const unsigned char byte : {'#', '"', ' ', '\t', '\r', '\n', kByteOrderMark[0],
                                     dialect_.delimiter()[0], dialect_.comment()[0]}) {
      is_doubtful_[byte] = true;
    }
  }

  void read(const Segment& segment, std::optional<uint64_t> start) override {
    const proto::SurveyHints::Footer* footer = footer_of(hints_, segment.file);
    footer_ = footer ? *footer : proto::SurveyHints::Footer();
    if (!footer_.has_start()) footer_.set_start(kEndOfFile);
    if (plan_.totals() == proto::InputPlan::SKIP_TOTALS) footer_.set_skips_total_rows(true);
    take_folder_cells(plan_.files(segment.file).folder());
    watches_.emplace_back(segment.file, progress_.report.rows());
    TextParser::read(segment, start);
    watches_.back().close(progress_.report.rows(), !segment.continues && segment.end == kEndOfFile);
  }

  size_t parse(const Block& block) override {
    const proto::InputFile& file = plan_.files(progress_.file);
    starts_.resize(batch_rows_ * (width_ + 1) + Splitter::room(most_cells()));
    batch_ = {.text = block.text,
              .starts = starts_.data(),
              .last_place = width_ - 1,
              .folder_text = folder_text_,
              .folder_starts = folder_starts_.data()};
    if (file.has_order()) batch_.places = plan_.orders(file.order()).places().data();
    lines_.clear();
    const uint64_t first_line = progress_.line;
    size_t taken = take_plain_rows(block);
    if (taken == 0) taken = take_any_rows(block);
    if (batch_.rows == 0) return taken;
    if (progress_.report.rows() > reserved_rows_) {
      reserved_rows_ = block.project(progress_.report.rows(), taken);
      table_.reserve(reserved_rows_);
    }
    table_.append(batch_, {progress_.file, first_line, lines_});
    return taken;
  }

  void finish() override {
    table_.finish(progress_.report);
    for (FileWatch& watch : watches_) {
      table_.show_numbers(progress_.report, watch);
      watch.write(plan_, progress_.report);
    }
    watches_ = std::vector<FileWatch>();
    starts_ = std::vector<uint32_t>();
    lines_ = std::vector<uint64_t>();
  }

  void pack() override { table_.pack(); }
  size_t bytes_held() const override { return table_.bytes_held(); }

  void hand_over(const proto::Layout& layout, uint64_t, Rows& rows) override {
    table_.hand_over(progress_.report, layout, rows);
  }

 private:
  // A field whose cell can make a row bad.
  struct Check {
    uint32_t field;
    bool required;
    bool strict;
    proto::Notation notation;
  };

  struct Complaint {
    proto::LineRemark::Cause cause;
    std::string text;
  };

  void take_folder_cells(uint32_t folder) {
    folder_text_.assign(kTextPadding, ' ');
    folder_starts_.assign(1, folder_text_.size());
    for (int field = static_cast<int>(width_); field < plan_.fields_size(); ++field) {
      folder_text_ += plan_.fields(field).folder_cells(static_cast<int>(folder));
      folder_starts_.push_back(folder_text_.size());
    }
    folder_text_.append(kTextPadding, ' ');
  }

  // The fast way, for good rows of one line each. Both return the bytes that they took.
  size_t take_plain_rows(const Block& block) {
    const std::string& delimiter = dialect_.delimiter();
    if (delimiter.size() != 1 || delimiter == kBlankRuns) return 0;
    const PlainRows found =
        scan_plain_rows(block.text, delimiter[0], width_, starts_.data(), batch_rows_ * width_);
    const std::string_view text = block.text.substr(0, starts_[found.rows * width_]);
    if (!found.is_ascii && find_non_text(text) != std::string_view::npos) return 0;
    if (dialect_.quotes() != proto::Dialect::DOUBLED &&
        text.find(dialect_.quotes() == proto::Dialect::NONE ? "\"" : "\\\"") !=
            std::string_view::npos)
      return 0;
    const uint64_t owned =
        std::min<uint64_t>(block.owned, footer_.start() - std::min(footer_.start(), block.offset));
    const Record record{.cells = width_};
    batch_.stride = width_;
    batch_.gap = 1;
    batch_.last_gap = found.line_end_bytes;
    size_t rows = 0;
    for (row_ = starts_.data(); rows < found.rows && *row_ < owned; ++rows, row_ += width_) {
      if (is_doubtful_[static_cast<unsigned char>(text[*row_])]) {
        if (text.substr(*row_).starts_with(kByteOrderMark)) break;
        if (is_comment(record) || is_empty(record) || holds_only_names()) break;
      }
      const std::string_view first = raw_cell(0);
      const bool ends_with_digit = !first.empty() && is_digit(first.back());
      if (!(ends_with_digit && is_digit(first[0])) && may_say_total(first) &&
          is_named_as_totals(record))
        break;
      if (!checks_.empty() && !passes_plainly() && (is_weightless() || check_complaint())) break;
    }
    // What may be notes is left for the slow way.
    for (; rows > 0; --rows) {
      row_ = &starts_[(rows - 1) * width_];
      if (!note_kind(record)) break;
    }
    if (rows == 0) return 0;
    progress_.count_rows(rows);
    watches_.back().add_row_line(block.offset + *row_, progress_.report.rows() - 1);
    progress_.line += rows;
    batch_.rows = rows;
    return row_[width_];
  }

  size_t take_any_rows(const Block& block) {
    batch_.stride = width_ + 1;
    batch_.gap = batch_.last_gap = splitter_.gap();
    uint32_t at = 0;
    bool false_start = false;
    while (at < block.owned && lines_.size() < batch_rows_ && !false_start) {
      row_ = &starts_[lines_.size() * batch_.stride];
      Record record = splitter_.split(block.text, at, row_, most_cells());
      if (is_comment(record)) {
        progress_.comment();
        record = {.next = next_line(block.text, at)};
      } else if (record.flaw == Record::Flaw::kOpenQuote && !block.is_last) {
        break;
      } else {
        false_start = take_record(record, block.offset + at);
        if (false_start) watches_.back() = FileWatch(progress_.file, 0);
      }
      progress_.line += record.lines;
      at = record.next;
    }
    batch_.rows = lines_.size();
    return at;
  }

  // Enough to tell the user how many cells a ragged row has.
  size_t most_cells() const { return 2 * width_ + 1000; }
  std::string_view raw_cell(uint32_t place) const {
    CellRun cells = batch_.at_place(place);
    cells.starts = row_ + place;
    return cells[0];
  }
  std::string_view raw_cell_of(uint32_t field) const {
    return field < width_ ? raw_cell(batch_.place_of(field)) : batch_.cells_of(field)[0];
  }
  std::string_view cell_at(uint32_t place) { return reader_.unquote(raw_cell(place), scratch_); }
  std::string_view cell_of(uint32_t field) { return reader_.unquote(raw_cell_of(field), scratch_); }
  std::string_view first_line() const {
    const std::string_view rest = batch_.text.substr(row_[0]);
    return rest.substr(0, rest.find_first_of("\r\n"));
  }

  std::string name_at(uint32_t place) const {
    for (uint32_t field = 0; field < width_; ++field) {
      if (batch_.place_of(field) == place) return excerpt(plan_.fields(field).name());
    }
    return std::to_string(place + 1);
  }

  bool has_full_width(const Record& record) const {
    if (record.flaw != Record::Flaw::kNone) return false;
    return record.cells == width_ || (dialect_.trailing_delimiter() && record.cells == width_ + 1 &&
                                      trim(raw_cell(width_)).empty());
  }

  // Unless the user named the mark, a line that could be a row is no comment.
  bool is_comment(const Record& record) {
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

  bool is_empty(const Record& record) {
    if (record.flaw != Record::Flaw::kNone || record.cells > most_cells()) return false;
    if (width_ == 1 && record.cells == 1)
      return trim(raw_cell(0)).empty();  // "" is a missing cell.
    for (uint32_t place = 0; place < record.cells; ++place) {
      if (!cell_at(place).empty()) return false;
    }
    return true;
  }

  // An empty name became the column's number.
  bool is_unnamed(uint32_t field) const {
    return plan_.fields(field).name() == std::to_string(field + 1);
  }

  // A header as `cat` leaves it, in any order. A lone word, or numbers alone, could be a row.
  bool holds_only_names() {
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
      if (!is_seen[field] && !is_unnamed(field)) return false;
    }
    return true;
  }

  // In another order, it would swap the columns of the rows below, so it is never skipped.
  bool take_header() {
    bool is_in_order = true;
    for (uint32_t field = 0; field < width_; ++field) {
      const std::string_view cell = cell_of(field);
      is_in_order &= cell.empty() || cell == plan_.fields(field).name();
    }
    if (is_in_order) {
      progress_.repeated_header();
      return false;
    }
    const std::string cause =
        "the header comes again in another order; give the joined files one by one, or say "
        "--header no --skip-lines 1 if this is a row";
    if (progress_.bad_row(proto::LineRemark::HEADER, cause)) return true;
    if (plan_.skip_bad_rows() && !progress_.report.has_fatal_line()) {
      // The report's place for a line that ends the job; the text replaces the usual cause.
      proto::LineRemark& fatal = *progress_.report.mutable_fatal_line();
      fatal.set_file(progress_.file);
      fatal.set_line(progress_.line);
      fatal.set_text(cause);
    }
    return false;
  }

  // The place of the first cell that is not empty, if the cells can be told apart.
  std::optional<uint32_t> first_filled(const Record& record) {
    if (record.flaw != Record::Flaw::kNone || record.cells > most_cells()) return std::nullopt;
    for (uint32_t place = 0; place < record.cells; ++place) {
      if (!cell_at(place).empty()) return place;
    }
    return std::nullopt;
  }

  bool is_named_as_totals(const Record& record) {
    const auto place = first_filled(record);
    return place && plan_.totals() != proto::InputPlan::KEEP_TOTALS && says_total(cell_at(*place));
  }

  bool holds_text_at(uint32_t place) const {
    for (uint32_t field = 0; field < width_; ++field) {
      if (batch_.place_of(field) == place) return plan_.fields(field).guess() != proto::AS_NUMBER;
    }
    return true;
  }

  // What the line would be at the end of its file; nothing if it can only be a row.
  std::optional<proto::FileReport::Line::Kind> note_kind(const Record& record) {
    const auto first = first_filled(record);
    if (!first || is_digit(cell_at(*first)[0])) return std::nullopt;
    WordyLine line{.width = width_,
                   .has_that_width = has_full_width(record),
                   .is_in_text_column = *first > 0 || holds_text_at(0)};
    for (uint32_t place = *first; place < record.cells; ++place) {
      const std::string_view cell = cell_at(place);
      line.filled_cells += cell.empty() ? 0 : 1;
      if (line.filled_cells > 1 && line.has_that_width && line.is_in_text_column)
        return std::nullopt;
      if (!line.has_that_width) line.has_numbers |= is_number(reader_.kind(cell));
    }
    line.word = cell_at(*first);
    return reader_.kind(line.word) == CellKind::kWord ? judge_line(line) : std::nullopt;
  }

  // Two stray quotes, as in 5" and 7", would join rows. Then each line is a row without them.
  bool joins_rows(const Record& record) {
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
        if (kind >= CellKind::kOddNumber) return false;
        has_numbers |= !is_gap(kind);
      }
      if (!has_numbers) return false;
      at = line.next;
    }
    return true;
  }

  Complaint shape_complaint(const Record& record) const {
    const bool has_backslash = dialect_.quotes() == proto::Dialect::DOUBLED &&
                               first_line().find("\\\"") != std::string_view::npos;
    const bool is_flawed = record.flaw != Record::Flaw::kNone;
    Complaint complaint{has_backslash ? proto::LineRemark::BACKSLASH
                        : is_flawed   ? proto::LineRemark::QUOTES
                                      : proto::LineRemark::WIDTH};
    if (!progress_.wants_complaint()) return complaint;
    const bool countless = record.cells > most_cells();
    complaint.text =
        is_flawed ? fmt::format("column {}: {}", name_at(record.cells - 1),
                                record.flaw == Record::Flaw::kOpenQuote
                                    ? "its opening quote is never closed"
                                    : "text follows the closing quote")
                  : fmt::format("column {}: the row has {}{}, but the table has {}",
                                name_at(std::min(record.cells, width_)), countless ? "over " : "",
                                counted(countless ? most_cells() : record.cells, "cell"),
                                counted(width_, "column"));
    if (has_backslash) {
      complaint.text += "; if \\\" stands for a quote, say --quotes backslash";
    } else if (is_flawed) {
      complaint.text +=
          "; inside quotes, write a quote twice, or say --quotes none if quotes are ordinary "
          "characters";
    }
    return complaint;
  }

  // Nothing if the row is good.
  std::optional<Complaint> row_complaint(const Record& record) {
    if (!has_full_width(record)) return shape_complaint(record);
    if (joins_rows(record)) {
      return Complaint{
          proto::LineRemark::QUOTES,
          fmt::format(
              "quotes join {} lines that could each be a row; say --quotes none if they are, or "
              "--quotes doubled if this is one row",
              record.lines)};
    }
    const std::string_view row = batch_.text.substr(row_[0], record.next - row_[0]);
    if (const size_t bad = is_plain_ascii(row) ? row.npos : find_non_text(row); bad != row.npos) {
      const uint32_t place = std::upper_bound(row_, row_ + width_, row_[0] + bad) - row_ - 1;
      const bool is_nul = row[bad] == 0;
      return Complaint{
          is_nul ? proto::LineRemark::CELL : proto::LineRemark::ENCODING,
          fmt::format("column {}: {} {}", name_at(place), excerpt(raw_cell(place)),
                      is_nul ? "holds a NUL byte, which no text does"
                             : "is not UTF-8 text; name the file's encoding with --encoding")};
    }
    return passes_plainly() ? std::nullopt : check_complaint();
  }

  bool passes_plainly() const {
    return std::ranges::all_of(checks_, [&](const Check& check) {
      return !check.strict && reader_.is_plainly_present(raw_cell_of(check.field));
    });
  }

  bool is_weightless() {
    if (!weight_field_) return false;
    const Cell weight = reader_.read_raw(raw_cell_of(*weight_field_), scratch_);
    return is_number(weight.kind) && weight.value == 0;
  }

  std::optional<Complaint> check_complaint() {
    for (const Check& check : checks_) {
      const auto& field = plan_.fields(check.field);
      const bool is_weight = check.required && field.role() == proto::Column::WEIGHT;
      const auto cause = is_weight ? proto::LineRemark::WEIGHT : proto::LineRemark::LABEL;
      const Cell cell = reader_.read_raw(raw_cell_of(check.field), scratch_);
      if (check.required && (check.strict ? is_gap(cell.kind) : cell.kind == CellKind::kMissing))
        return Complaint{cause, absence_complaint(field, cell_of(check.field))};
      if (is_weight && (!is_number(cell.kind) || cell.value < 0)) {
        return Complaint{cause,
                         fmt::format("column {}: the weight {} is negative or not a finite number",
                                     excerpt(field.name()), excerpt(cell_of(check.field)))};
      }
      if (check.strict && !is_gap(cell.kind) && !fits(cell.kind, check.notation)) {
        return Complaint{proto::LineRemark::CELL,
                         stray_complaint(field.name(), cell_of(check.field), check.notation,
                                         types_are_dictated_)};
      }
    }
    return std::nullopt;
  }

  // Returns true after a false start. `start` is the record's in its file.
  bool take_record(const Record& record, uint64_t start) {
    constexpr size_t kShownBytes = 100;
    if (is_empty(record)) {
      progress_.empty_row();
      watches_.back().add_trailing_line(start, proto::FileReport::Line::EMPTY);
      return false;
    }
    const bool says_total = is_named_as_totals(record);
    if (says_total ? footer_.skips_total_rows() || start >= footer_.start()
                   : start == footer_.start() && footer_.starts_with_totals()) {
      progress_.total_row(first_line().substr(0, kShownBytes));
    } else if (start >= footer_.start()) {
      progress_.footnote(first_line().substr(0, kShownBytes));
    } else if (has_full_width(record) && holds_only_names()) {
      watches_.back().add_row_line(start, std::nullopt);
      return take_header();
    } else {
      return take_row(record, start, says_total);
    }
    return false;
  }

  bool take_row(const Record& record, uint64_t start, bool says_total) {
    FileWatch& watch = watches_.back();
    const bool is_left_out = has_full_width(record) && is_weightless();
    const auto complaint = is_left_out ? std::nullopt : row_complaint(record);
    std::optional<size_t> row;
    if (is_left_out) {
      progress_.weightless_row();
    } else if (!complaint) {
      if (record.lines > 1) progress_.row_of_many_lines();
      lines_.push_back(progress_.line);
      row = progress_.report.rows();
      progress_.count_row();
      if (says_total) watch.add_total_row(*row);
    }
    // Totals that cannot be a row need no proof, if only they come last.
    if (says_total && (complaint || !holds_text_at(*first_filled(record)))) {
      watch.add_trailing_line(start, proto::FileReport::Line::NOTE);
    } else if (const auto kind = note_kind(record)) {
      watch.add_trailing_line(start, *kind);
    } else {
      watch.add_row_line(start, row);
    }
    return complaint && progress_.bad_row(complaint->cause, complaint->text);
  }

  const proto::Dialect& dialect_;
  const Splitter splitter_;
  const CellReader reader_;
  const uint32_t width_;
  const size_t batch_rows_;
  const bool types_are_dictated_;
  const proto::SurveyHints& hints_;
  TableBuilder table_;
  std::vector<Check> checks_;
  std::optional<uint32_t> weight_field_;
  // A row that is empty, a comment or a header shows it in its first byte.
  std::array<bool, 256> is_doubtful_{};
  std::unordered_map<std::string_view, uint32_t> fields_by_name_;  // Filled when first needed.
  size_t reserved_rows_ = 0;

  std::vector<FileWatch> watches_;
  // These three are of the file at hand.
  proto::SurveyHints::Footer footer_;
  std::string folder_text_;
  std::vector<uint32_t> folder_starts_;

  Batch batch_;
  std::vector<uint32_t> starts_;
  std::vector<uint64_t> lines_;  // Of the batch's rows, unless they are plain.
  uint32_t* row_ = nullptr;      // The starts of the record at hand.
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Parser> make_delimited_parser(const ParserSetup& setup) {
  return std::make_unique<DelimitedParser>(setup);
}

}  // namespace bsp::io
