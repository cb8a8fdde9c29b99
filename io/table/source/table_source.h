// The interface between the reader and the formats that it reads.
//
// To add a format:
// - Define a TableSource and a Parser in a new folder of io/table. memory/ is a short example with
//   declared types. A format of lines derives its parser from TextParser, as text/lines_source.cc.
// - List it at the end of this file, in kSources in io/table/input.cc, and in io/CMakeLists.txt.
// - Remove its refusal, if kForeignFormats in text/decoder.cc or csv/csv_planner.cc has one.
// Its options go into input_flags(), and what it adds to the plan into proto/input.proto.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bsp/detail/partition_input.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "proto/survey.pb.h"

namespace bsp::io {

using detail::PartitionInput;

// The position of a parser, and the report that it fills.
class ParseProgress {
 public:
  uint32_t file = 0;
  uint64_t line = 1;  // Of the current record.
  proto::SurveyReport report;

  void count_row() { count_rows(1); }
  void count_rows(size_t rows) {
    report.set_rows(report.rows() + rows);
    guesses_left_ = 0;
  }
  void empty_row() { add(*report.mutable_empty_rows(), {}); }
  void zero_weight_row() { report.set_zero_weight_rows(report.zero_weight_rows() + 1); }
  void row_of_many_lines() { add(*report.mutable_rows_of_many_lines(), {}); }
  void comment() { add(*report.mutable_comments(), {}); }
  void repeated_header() { add(*report.mutable_repeated_headers(), {}); }
  void total_row(std::string_view line) { add(*report.mutable_total_rows(), line); }
  void footnote(std::string_view line) { add(*report.mutable_footnotes(), line); }
  // Ends the job, even if bad rows are skipped. Without an error, the line is too long.
  void fatal_line(uint64_t number, const std::string& error = {}) {
    report.mutable_fatal_line()->set_file(file);
    report.mutable_fatal_line()->set_line(number);
    if (!error.empty()) report.mutable_fatal_line()->set_text(error);
  }
  // While the parser is guessing where its first record starts, a bad row is taken for the end of a
  // record that began in the previous partition. This false start returns true, and the parser must
  // then return at once, positioned after the row.
  [[nodiscard]] bool bad_row(proto::ReportedLine::Cause cause, std::string_view error);

  // If false, bad_row() only counts, so the caller can skip making the text.
  bool wants_error_text() const;

  void set_guessing(bool guessing) { guesses_left_ = guessing ? kMaxGuesses : 0; }
  // Whether there was a false start since the last call.
  bool take_false_start() { return std::exchange(false_start_, false); }

 private:
  bool is_guessing() const { return guesses_left_ > 0; }
  // Null if it is only counted.
  proto::ReportedLine* add(proto::ReportedLines& reported_lines, std::string_view text) const;

  // After so many false starts, the rows are more likely bad.
  static constexpr int kMaxGuesses = 1000;

  int guesses_left_ = 0;
  bool false_start_ = false;
};

// Reads one partition, a segment at a time.
class Parser {
 public:
  virtual ~Parser() = default;
  // Takes the records that start in the segment. Unless the source has exact splits, it begins at
  // `start`, or without one guesses where the first record is, and it reports where it began, where
  // the segment ends and where it stopped.
  virtual void read(const Segment& segment, std::optional<uint64_t> start) = 0;
  // Adds what it found in the columns to the report.
  virtual void finish() = 0;
  // After finish(): compresses the rows, which stay in memory until the layout is agreed.
  virtual void pack() {}
  virtual size_t bytes_held() const = 0;
  // Fills the table, the lines or the edges. `lines_before` are those before the partition in its
  // first file, if it starts in mid-file.
  virtual void move_out(const proto::Layout& layout, uint64_t lines_before,
                        PartitionInput& input) = 0;
};

// How one column is read.
struct ColumnReading {
  proto::ColumnMode mode = proto::AS_NUMBER;
  proto::Notation notation = proto::NUMBERS;  // Also for text.

  bool is_text() const { return mode != proto::AS_NUMBER && mode != proto::AS_STRICT_NUMBER; }
  bool operator==(const ColumnReading&) const = default;
};
using ColumnReadings = std::vector<ColumnReading>;

// How to read each column: as the hints say, or else the model, or else the plan.
ColumnReadings column_readings(const proto::InputPlan& plan, const proto::SurveyHints& hints,
                               const proto::Layout* model);

struct ParserSetup {
  InputStorage storage;
  const proto::InputPlan& plan;
  ParseProgress& progress;
  uint64_t bytes_expected = 0;
  // These three last only until finish().
  const proto::SurveyHints& hints;
  const ColumnReadings& readings;
  const proto::Layout* model = nullptr;  // Set if it dictates the columns.
};

// The functions and traits of one format. What it learns about an input goes into the plan.
struct TableSource {
  std::string_view name;  // The value of --format, which is also stored in the plan.
  // Whether the plan's files have this format. May refuse files that it knows to be unreadable.
  bool (*recognises)(PlanContext& context);
  // Adds the fields, and sets each file's `data_start` and `text_bytes`. Partitions get equal parts
  // of the ranges between those two.
  void (*plan)(PlanContext& context);
  std::unique_ptr<Parser> (*make_parser)(const ParserSetup& setup);

  // If so, the types in the plan are final. Otherwise they are guesses, which merge_surveys()
  // checks.
  bool declares_types = false;
  // If so, a parser knows which rows lie in a segment, and numbers them from the start of the file.
  // Otherwise it guesses where its first record starts, and merge_surveys() checks that.
  bool has_exact_splits = false;
  bool is_sparse = false;  // Its rows are lists of numbered features, and have no columns.

  // These are for what only this format reports, and may be null. merge_surveys() calls them in
  // this order.
  void (*merge_report)(const proto::SurveyReport& next, proto::SurveyReport& total) = nullptr;
  // Adds the footers to the hints. Partitions that hold a part of one are then read again.
  void (*find_footers)(const proto::InputPlan& plan, const proto::SurveyReport& total,
                       proto::SurveyHints& hints) = nullptr;
  // The layout has its columns by then.
  void (*complete_layout)(const proto::InputPlan& plan, const proto::SurveyReport& total,
                          const proto::Layout* model, proto::Layout& layout) = nullptr;
};

template <class FormatParser>
std::unique_ptr<Parser> new_parser(const ParserSetup& setup) {
  return std::make_unique<FormatParser>(setup);
}

// Each is defined in its format's folder.
extern const TableSource kCsvSource, kEdgesSource, kLibsvmSource, kLinesSource, kMemorySource;

// Null if the file has none.
const proto::SurveyHints::Footer* footer_of(const proto::SurveyHints& hints, uint32_t file);

// For messages: "a.csv line 7".
std::string place_of(const proto::InputPlan& plan, const proto::ReportedLine& reported);

}  // namespace bsp::io
