// Delimited text: splits a batch of rows, then converts it column by column.
#include <algorithm>

#include "io/input/column_builder.h"
#include "io/input/messages.h"
#include "io/input/parser.h"
#include "io/input/splitter.h"

namespace bsp::io {
namespace {

constexpr size_t kBatchCells = 8 << 10;
constexpr size_t kMinBatchRows = 32;

class DelimitedParser final : public Parser {
 public:
  DelimitedParser(const proto::InputPlan& plan, const ColumnModes& modes, Progress& progress)
      : plan_(plan),
        dialect_(plan.dialect()),
        progress_(progress),
        splitter_(dialect_.delimiter()),
        reader_(dialect_),
        width_(plan.fields_size()),
        batch_rows_(std::max(kMinBatchRows, kBatchCells / width_ / 8 * 8)) {
    const bool labelled = plan.options().use() == proto::InputOptions::LABELLED;
    columns_.reserve(modes.size());
    for (uint32_t index = 0; index < width_; ++index) {
      const auto& field = plan.fields(index);
      if (field.ignored()) continue;
      const proto::ColumnMode mode = modes[columns_.size()];
      columns_.emplace_back(field, mode, plan.partitions(), reader_);
      field_of_column_.push_back(index);
      const bool required = labelled && field.role() != proto::Column::FEATURE;
      const bool strict = mode == proto::AS_STRICT_NUMBER || field.role() == proto::Column::WEIGHT;
      if (required || strict) checks_.push_back({index, required, strict});
    }
  }

  size_t parse(const Block& block) override {
    const proto::InputFile& file = plan_.files(progress_.file);
    places_ = file.has_order() ? plan_.orders(file.order()).places().data() : nullptr;
    text_ = block.text;
    starts_.resize(batch_rows_ * (width_ + 1) + Splitter::room(most_cells()));
    lines_.clear();
    uint32_t at = 0;
    bool false_start = false;
    while (at < block.owned && lines_.size() < batch_rows_ && !false_start) {
      row_ = &starts_[lines_.size() * (width_ + 1)];
      Record record = splitter_.split(text_, at, row_, most_cells());
      if (is_comment(record)) {
        progress_.comment();
        record = {.next = next_line(text_, at)};
      } else if (record.flaw == Record::Flaw::kOpenQuote && !block.is_last) {
        break;
      } else {
        false_start = take_record(record);
      }
      progress_.line += record.lines;
      at = record.next;
    }
    convert_batch(block, at);
    return at;
  }

  void finish() override {
    for (const ColumnBuilder& column : columns_) column.finish(*progress_.report.add_columns());
    starts_ = std::vector<uint32_t>();
  }

  size_t bytes_held() const override {
    size_t bytes = 0;
    for (const ColumnBuilder& column : columns_) bytes += column.bytes_held();
    return bytes;
  }

  void hand_over(const proto::Layout& layout, uint64_t, Rows& rows) override {
    for (size_t at = 0; at < columns_.size(); ++at) {
      if (!columns_[at].hand_over(layout.columns(at), rows.numbers[at], rows.codes[at])) {
        refuse("column {} has changed since the job started", excerpt(layout.columns(at).name()));
      }
    }
  }

 private:
  // A field whose cell can make a row bad.
  struct Check {
    uint32_t field;
    bool required;
    bool strict;
  };

  // Enough to tell the user how many cells a ragged row has.
  size_t most_cells() const { return 2 * width_ + 1000; }
  uint32_t place_of(uint32_t field) const { return places_ ? places_[field] : field; }
  std::string_view raw_cell(uint32_t place) const {
    return CellRun{text_, row_, 1, splitter_.gap(), width_}[place];
  }
  std::string_view cell_of(uint32_t field) { return unquote(raw_cell(place_of(field)), scratch_); }

  std::string name_at(uint32_t place) const {
    for (uint32_t field = 0; field < width_; ++field) {
      if (place_of(field) == place) return excerpt(plan_.fields(field).name());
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
    const std::string_view line = text_.substr(row_[0]);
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

  // As `cat` leaves it. Among text alone, it could be a row.
  bool repeats_header() {
    if (!plan_.named_fields()) return false;
    bool has_numeric_field = false;
    for (uint32_t index = width_; index-- > 0;) {
      const auto& field = plan_.fields(index);
      if (cell_of(index) != field.name()) return false;
      has_numeric_field |= field.guess() == proto::AS_NUMBER && !parse_number(field.name());
    }
    return has_numeric_field;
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
    const std::string_view row = text_.substr(row_[0], record.next - row_[0]);
    if (const size_t bad = is_plain_ascii(row) ? row.npos : find_non_text(row); bad != row.npos) {
      const uint32_t place = std::upper_bound(row_, row_ + width_, row_[0] + bad) - row_ - 1;
      return fmt::format(
          "column {}: {} is not UTF-8 text; name the file's encoding with --encoding",
          name_at(place), excerpt(raw_cell(place)));
    }
    for (const Check& check : checks_) {
      const auto& field = plan_.fields(check.field);
      const bool is_weight = field.role() == proto::Column::WEIGHT;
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
      if (check.strict && kind >= CellKind::kOddNumber) return stray_complaint(field.name(), cell);
    }
    return {};
  }

  // Returns true after a false start.
  bool take_record(const Record& record) {
    if (is_empty(record)) {
      progress_.empty_row();
    } else if (!has_full_width(record)) {
      return progress_.bad_row(shape_complaint(record));
    } else if (repeats_header()) {
      progress_.repeated_header();
    } else if (const std::string complaint = cell_complaint(record); !complaint.empty()) {
      return progress_.bad_row(complaint);
    } else {
      lines_.push_back(progress_.line);
      progress_.count_row();
    }
    return false;
  }

  void convert_batch(const Block& block, size_t bytes) {
    if (lines_.empty()) return;
    if (progress_.report.rows() > reserved_rows_) {
      reserved_rows_ = block.project(progress_.report.rows(), bytes);
      for (ColumnBuilder& column : columns_) column.reserve(reserved_rows_);
    }
    for (size_t at = 0; at < columns_.size(); ++at) {
      const uint32_t* starts = &starts_[place_of(field_of_column_[at])];
      columns_[at].append({text_, starts, width_ + 1, splitter_.gap(), lines_.size()},
                          progress_.file, lines_);
    }
  }

  const proto::InputPlan& plan_;
  const proto::Dialect& dialect_;
  Progress& progress_;
  const Splitter splitter_;
  const CellReader reader_;
  const uint32_t width_;
  const size_t batch_rows_;
  std::vector<ColumnBuilder> columns_;
  std::vector<uint32_t> field_of_column_;
  std::vector<Check> checks_;
  size_t reserved_rows_ = 0;

  // The batch.
  std::string_view text_;
  const uint32_t* places_ = nullptr;  // Null if the file has the plan's order.
  std::vector<uint32_t> starts_;      // width_ + 1 for each row.
  std::vector<uint64_t> lines_;
  uint32_t* row_ = nullptr;  // The starts of the record at hand.
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Parser> make_delimited_parser(const proto::InputPlan& plan,
                                              const ColumnModes& modes, Progress& progress) {
  return std::make_unique<DelimitedParser>(plan, modes, progress);
}

}  // namespace bsp::io
