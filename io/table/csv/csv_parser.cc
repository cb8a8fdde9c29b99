// Delimited text: splits a batch of rows, then converts it column by column.
#include <algorithm>

#include "io/table/csv/footers.h"
#include "io/table/csv/record_classifier.h"
#include "io/table/plan/fields.h"
#include "io/table/text/text_parser.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

constexpr size_t kBatchCells = 8 << 10;
constexpr size_t kMinBatchRows = 64;
constexpr size_t kUsualCellBytes = 8;

class CsvParser final : public TextParser, private RowBatch {
 public:
  explicit CsvParser(const ParserSetup& setup)
      : TextParser(setup),
        dialect_(plan_.dialect()),
        splitter_(dialect_),
        reader_(dialect_),
        width_(cells_in_a_row(plan_)),
        batch_rows_(std::max(kMinBatchRows, kBatchCells / width_ / 8 * 8)),
        hints_(setup.hints),
        table_(setup, reader_),
        classifier_(setup, reader_, batch_) {
    preferred_block_bytes_ = batch_rows_ * width_ * kUsualCellBytes;
  }

  void read(const Segment& segment, std::optional<uint64_t> start) override {
    const proto::SurveyHints::Footer* footer = footer_of(hints_, segment.file);
    footer_ = footer ? *footer : proto::SurveyHints::Footer();
    if (!footer_.has_start()) footer_.set_start(kEndOfFile);
    if (plan_.totals() == proto::InputPlan::SKIP_TOTALS) footer_.set_skips_total_rows(true);
    take_folder_cells(plan_.files(segment.file).folder());
    scanners_.emplace_back(segment.file, progress_.report.rows());
    TextParser::read(segment, start);
    scanners_.back().close(progress_.report.rows(),
                           !segment.continues && segment.end == kEndOfFile);
  }

  size_t parse(const TextBlock& block) override {
    const proto::InputFile& file = plan_.files(progress_.file);
    starts_.resize(batch_rows_ * (width_ + 1) + Splitter::room(classifier_.max_cells()));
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
    table_.append(*this, {progress_.file, first_line, lines_});
    return taken;
  }

  void finish() override {
    table_.finish(progress_.report);
    const auto [columns, summaries] = table_.number_columns(progress_.report);
    for (FooterScanner& scanner : scanners_) {
      if (scanner.needs_sums(columns)) {
        for (size_t at = 0; at < columns.size(); ++at)
          scanner.add_column(columns[at], summaries[at]);
      }
      scanner.write(plan_, progress_.report);
    }
    scanners_ = std::vector<FooterScanner>();
    starts_ = std::vector<uint32_t>();
    lines_ = std::vector<uint64_t>();
  }

  void pack() override { table_.pack(); }
  size_t bytes_held() const override { return table_.bytes_held(); }

  void move_out(const proto::Layout& layout, uint64_t, PartitionInput& input) override {
    table_.move_out(progress_.report, layout, input.table);
  }

 private:
  CellRun text_of(uint32_t field) override { return batch_.cells_of(field); }

  void take_folder_cells(uint32_t folder) {
    folder_text_.assign(kTextPadding, ' ');
    folder_starts_.assign(1, folder_text_.size());
    for (int field = static_cast<int>(width_); field < plan_.fields_size(); ++field) {
      folder_text_ += plan_.fields(field).folder_cells(static_cast<int>(folder));
      folder_starts_.push_back(folder_text_.size());
    }
    folder_text_.append(kTextPadding, ' ');
  }

  // The fast path, for good rows of one line each. Returns the bytes taken, as take_any_rows()
  // does.
  size_t take_plain_rows(const TextBlock& block) {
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
    batch_.stride = width_;
    batch_.gap = 1;
    batch_.last_gap = found.line_end_bytes;
    const size_t rows = classifier_.count_plain_rows(found.rows, owned);
    if (rows == 0) return 0;
    progress_.count_rows(rows);
    const uint32_t* last = &starts_[(rows - 1) * width_];
    classifier_.select_record(last);
    scanners_.back().add_row_line(block.offset + *last, progress_.report.rows() - 1,
                                  classifier_.row_name({.cells = width_}));
    progress_.line += rows;
    batch_.rows = rows;
    return starts_[rows * width_];
  }

  size_t take_any_rows(const TextBlock& block) {
    batch_.stride = width_ + 1;
    batch_.gap = batch_.last_gap = splitter_.gap();
    uint32_t at = 0;
    bool false_start = false;
    while (at < block.owned && lines_.size() < batch_rows_ && !false_start) {
      uint32_t* starts = &starts_[lines_.size() * batch_.stride];
      Record record = splitter_.split(block.text, at, starts, classifier_.max_cells());
      classifier_.select_record(starts);
      if (classifier_.is_comment(record)) {
        progress_.comment();
        record = {.next = next_line(block.text, at)};
      } else if (record.flaw == Record::Flaw::kOpenQuote && !block.is_last) {
        break;
      } else {
        false_start = take_record(record, block.offset + at);
        if (false_start) scanners_.back() = FooterScanner(progress_.file, 0);
      }
      progress_.line += record.lines;
      at = record.next;
    }
    batch_.rows = lines_.size();
    return at;
  }

  // Handles a repeated header. One in another order is an error even with --bad-rows skip, since
  // the columns of the rows below it would be swapped.
  bool take_header() {
    if (classifier_.has_names_in_order()) {
      progress_.repeated_header();
      return false;
    }
    const std::string cause =
        "the header comes again in another order; give the joined files one by one, or say "
        "--header no --skip-lines 1 if this is a row";
    if (progress_.bad_row(proto::ReportedLine::HEADER, cause)) return true;
    if (plan_.skip_bad_rows() && !progress_.report.has_fatal_line())
      progress_.fatal_line(progress_.line, cause);
    return false;
  }

  // Returns true after a false start. `start` is the record's in its file.
  bool take_record(const Record& record, uint64_t start) {
    constexpr size_t kShownBytes = 100;
    if (classifier_.is_empty(record)) {
      progress_.empty_row();
      scanners_.back().add_trailing_line(start, proto::FileReport::Line::EMPTY);
      return false;
    }
    const RowName name = classifier_.row_name(record);
    if (says_total(name) ? footer_.skips_total_rows() || start >= footer_.start()
                         : start == footer_.start() && footer_.starts_with_totals()) {
      progress_.total_row(classifier_.first_line().substr(0, kShownBytes));
    } else if (start >= footer_.start()) {
      progress_.footnote(classifier_.first_line().substr(0, kShownBytes));
    } else if (classifier_.has_full_width(record) && classifier_.holds_only_names()) {
      scanners_.back().add_row_line(start, std::nullopt, name);
      return take_header();
    } else {
      return take_row(record, start, name);
    }
    return false;
  }

  bool take_row(const Record& record, uint64_t start, RowName name) {
    FooterScanner& scanner = scanners_.back();
    const bool is_left_out = classifier_.has_full_width(record) && classifier_.has_zero_weight();
    const auto error =
        is_left_out ? std::nullopt : classifier_.find_error(record, progress_.wants_error_text());
    std::optional<size_t> row;
    if (is_left_out) {
      progress_.zero_weight_row();
    } else if (!error) {
      if (record.lines > 1) progress_.row_of_many_lines();
      lines_.push_back(progress_.line);
      row = progress_.report.rows();
      progress_.count_row();
      if (says_total(name)) scanner.add_total_row(*row);
    }
    // A final line of totals that cannot be a row is a footer, whatever its numbers.
    if (says_total(name) && (error || classifier_.starts_with_misplaced_word(record))) {
      scanner.add_trailing_line(start, proto::FileReport::Line::NOTE);
    } else if (const auto kind = classifier_.note_kind(record)) {
      scanner.add_trailing_line(start, *kind);
    } else {
      scanner.add_row_line(start, row, name);
    }
    return error && progress_.bad_row(error->cause, error->text);
  }

  const proto::Dialect& dialect_;
  const Splitter splitter_;
  const CellReader reader_;
  const uint32_t width_;
  const size_t batch_rows_;
  const proto::SurveyHints& hints_;
  TableBuilder table_;
  size_t reserved_rows_ = 0;

  std::vector<FooterScanner> scanners_;
  // These three describe the current file.
  proto::SurveyHints::Footer footer_;
  std::string folder_text_;
  std::vector<uint32_t> folder_starts_;

  SplitRows batch_;
  std::vector<uint32_t> starts_;
  std::vector<uint64_t> lines_;  // Of the batch's rows, unless they are plain.
  RecordClassifier classifier_;
};

}  // namespace

std::unique_ptr<Parser> make_csv_parser(const ParserSetup& setup) {
  return std::make_unique<CsvParser>(setup);
}

}  // namespace bsp::io
