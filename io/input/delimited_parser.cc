// Delimited text: splits a batch of rows, then converts it column by column.
#include "io/input/delimited_parser.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "io/input/messages.h"
#include "io/input/splitter.h"
#include "io/input/table_builder.h"
#include "io/input/text_parser.h"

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
        splitter_(dialect_.delimiter()),
        reader_(dialect_),
        width_(plan_.fields_size()),
        batch_rows_(std::max(kMinBatchRows, kBatchCells / width_ / 8 * 8)),
        types_are_dictated_(setup.model != nullptr),
        table_(setup, reader_) {
    preferred_block_bytes_ = batch_rows_ * width_ * kUsualCellBytes;
    const bool labelled = plan_.options().use() == proto::InputOptions::LABELLED;
    auto mode = setup.modes.begin();
    for (uint32_t index = 0; index < width_; ++index) {
      const auto& field = plan_.fields(index);
      if (plan_.named_fields()) is_doubtful_[static_cast<unsigned char>(field.name()[0])] = true;
      if (field.ignored()) continue;
      const bool is_weight = plan_.applies_weights() && field.role() == proto::Column::WEIGHT;
      if (is_weight) weight_field_ = index;
      const bool required = is_weight || (labelled && field.role() != proto::Column::FEATURE);
      const bool strict =
          *mode++ == proto::AS_STRICT_NUMBER || (required && field.role() == proto::Column::WEIGHT);
      if (required || strict) checks_.push_back({index, required, strict});
    }
    for (const unsigned char byte : {'#', '"', ' ', '\t', '\r', '\n', kByteOrderMark[0],
                                     dialect_.delimiter()[0], dialect_.comment()[0]}) {
      is_doubtful_[byte] = true;
    }
  }

  size_t parse(const Block& block) override {
    const proto::InputFile& file = plan_.files(progress_.file);
    starts_.resize(batch_rows_ * (width_ + 1) + Splitter::room(most_cells()));
    batch_ = {.text = block.text, .starts = starts_.data(), .last_place = width_ - 1};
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
  };

  // The fast way, for good rows of one line each. Both return the bytes that they took.
  size_t take_plain_rows(const Block& block) {
    const std::string& delimiter = dialect_.delimiter();
    if (delimiter.size() != 1 || delimiter == kBlankRuns) return 0;
    const PlainRows found =
        scan_plain_rows(block.text, delimiter[0], width_, starts_.data(), batch_rows_ * width_);
    const std::string_view text = block.text.substr(0, starts_[found.rows * width_]);
    if (!found.is_ascii && find_non_text(text) != std::string_view::npos) return 0;
    batch_.stride = width_;
    batch_.gap = 1;
    batch_.last_gap = found.line_end_bytes;
    size_t rows = 0;
    for (row_ = starts_.data(); rows < found.rows && *row_ < block.owned; ++rows, row_ += width_) {
      if (is_doubtful_[static_cast<unsigned char>(text[*row_])]) {
        const Record record{.cells = width_};
        if (text.substr(*row_).starts_with(kByteOrderMark)) break;
        if (is_comment(record) || is_empty(record) || holds_only_names()) break;
      }
      if (!checks_.empty() && !passes_plainly() && (is_weightless() || !check_complaint().empty()))
        break;
    }
    if (rows > 0) progress_.count_rows(rows);
    progress_.line += rows;
    batch_.rows = rows;
    return *row_;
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
        false_start = take_record(record);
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
  std::string_view cell_of(uint32_t field) {
    return unquote(raw_cell(batch_.place_of(field)), scratch_);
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
      if (!unquote(raw_cell(place), scratch_).empty()) return false;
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
      const std::string_view cell = unquote(raw_cell(place), scratch_);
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
    if (progress_.bad_row(cause)) return true;
    if (plan_.skip_bad_rows() && !progress_.report.has_fatal_line()) {
      // The report's place for a line that ends the job; the text replaces the usual cause.
      proto::LineRemark& fatal = *progress_.report.mutable_fatal_line();
      fatal.set_file(progress_.file);
      fatal.set_line(progress_.line);
      fatal.set_text(cause);
    }
    return false;
  }

  std::string shape_complaint(const Record& record) const {
    if (record.flaw != Record::Flaw::kNone) {
      return fmt::format(
          "column {}: {}", name_at(record.cells - 1),
          record.flaw == Record::Flaw::kOpenQuote
              ? "its opening quote is never closed"
              : "text follows the closing quote; inside quotes, write a quote twice");
    }
    const bool countless = record.cells > most_cells();
    return fmt::format("column {}: the row has {}{}, but the table has {}",
                       name_at(std::min(record.cells, width_)), countless ? "over " : "",
                       counted(countless ? most_cells() : record.cells, "cell"),
                       counted(width_, "column"));
  }

  // Empty if the row is good.
  std::string cell_complaint(const Record& record) {
    const std::string_view row = batch_.text.substr(row_[0], record.next - row_[0]);
    if (const size_t bad = is_plain_ascii(row) ? row.npos : find_non_text(row); bad != row.npos) {
      const uint32_t place = std::upper_bound(row_, row_ + width_, row_[0] + bad) - row_ - 1;
      return fmt::format("column {}: {} {}", name_at(place), excerpt(raw_cell(place)),
                         row[bad] == 0
                             ? "holds a NUL byte, which no text does"
                             : "is not UTF-8 text; name the file's encoding with --encoding");
    }
    return passes_plainly() ? "" : check_complaint();
  }

  bool passes_plainly() const {
    return std::ranges::all_of(checks_, [&](const Check& check) {
      return !check.strict && reader_.is_plainly_present(raw_cell(batch_.place_of(check.field)));
    });
  }

  bool is_weightless() {
    double weight = 1;
    if (weight_field_) reader_.read(cell_of(*weight_field_), weight);
    return weight == 0;
  }

  std::string check_complaint() {
    for (const Check& check : checks_) {
      const auto& field = plan_.fields(check.field);
      const bool is_weight = check.required && field.role() == proto::Column::WEIGHT;
      const std::string_view cell = cell_of(check.field);
      double value = 0;
      const CellKind kind = reader_.read(cell, value);
      if (check.required && kind == CellKind::kMissing) {
        return fmt::format("column {}: the {} is missing", excerpt(field.name()),
                           is_weight ? "weight" : "label");
      }
      if (is_weight && (kind != CellKind::kNumber || value < 0)) {
        return fmt::format("column {}: the weight {} is negative or not a finite number",
                           excerpt(field.name()), excerpt(cell));
      }
      if (check.strict && kind >= CellKind::kOddNumber) {
        return stray_complaint(field.name(), cell, types_are_dictated_);
      }
    }
    return {};
  }

  // Returns true after a false start.
  bool take_record(const Record& record) {
    if (is_empty(record)) {
      progress_.empty_row();
    } else if (!has_full_width(record)) {
      return progress_.bad_row(progress_.wants_cause() ? shape_complaint(record) : "");
    } else if (holds_only_names()) {
      return take_header();
    } else if (is_weightless()) {
      progress_.weightless_row();
    } else if (const std::string complaint = cell_complaint(record); !complaint.empty()) {
      return progress_.bad_row(complaint);
    } else {
      if (record.lines > 1) progress_.row_of_many_lines();
      lines_.push_back(progress_.line);
      progress_.count_row();
    }
    return false;
  }

  const proto::Dialect& dialect_;
  const Splitter splitter_;
  const CellReader reader_;
  const uint32_t width_;
  const size_t batch_rows_;
  const bool types_are_dictated_;
  TableBuilder table_;
  std::vector<Check> checks_;
  std::optional<uint32_t> weight_field_;
  // A row that is empty, a comment or a header shows it in its first byte.
  std::array<bool, 256> is_doubtful_{};
  std::unordered_map<std::string_view, uint32_t> fields_by_name_;  // Filled when first needed.
  size_t reserved_rows_ = 0;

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
