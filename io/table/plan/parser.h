// What reads one partition for a format.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/table/input.h"
#include "io/table/plan/files.h"
#include "proto/survey.pb.h"

namespace bsp::io {

// Where a partition's parser is, and what it has to tell about lines that are not rows.
class ParseProgress {
 public:
  uint32_t file = 0;
  uint64_t line = 1;  // Of the record at hand.
  proto::SurveyReport report;

  void count_row() { count_rows(1); }
  void count_rows(size_t rows) {
    report.set_rows(report.rows() + rows);
    guesses_left_ = 0;
  }
  void empty_row() { add(*report.mutable_empty_rows(), {}); }
  void weightless_row() { report.set_weightless_rows(report.weightless_rows() + 1); }
  void row_of_many_lines() { add(*report.mutable_rows_of_many_lines(), {}); }
  void comment() { add(*report.mutable_comments(), {}); }
  void repeated_header() { add(*report.mutable_repeated_headers(), {}); }
  void total_row(std::string_view line) { add(*report.mutable_total_rows(), line); }
  void footnote(std::string_view line) { add(*report.mutable_footnotes(), line); }
  // Returns true if the record was rather taken for the tail of one that started before the cut.
  // The parser must then return at once, just past it.
  [[nodiscard]] bool bad_row(proto::LineRemark::Cause cause, std::string_view complaint);

  // Otherwise it only counts, so that a file of bad rows need not cost a message for each.
  bool wants_complaint() const;

  void set_guessing(bool guessing) { guesses_left_ = guessing ? kMostGuesses : 0; }
  // Whether that happened since the last call.
  bool take_false_start() { return std::exchange(false_start_, false); }

 private:
  bool is_guessing() const { return guesses_left_ > 0; }
  // Null if it is only counted.
  proto::LineRemark* add(proto::LineRemarks& remarks, std::string_view text) const;

  // After so many false starts, the rows are more likely bad.
  static constexpr int kMostGuesses = 1000;

  int guesses_left_ = 0;
  bool false_start_ = false;
};

class Parser {
 public:
  virtual ~Parser() = default;
  // Takes the records that start in the segment: from `start` on, or else from where it guesses
  // that the first one is. Reports where that was, where the segment ends and where it stopped.
  virtual void read(const Segment& segment, std::optional<uint64_t> start) = 0;
  // Adds what it found in the columns to the report.
  virtual void finish() = 0;
  // After finish(): makes the rows smaller if it can, since they have to wait.
  virtual void pack() {}
  virtual size_t bytes_held() const = 0;
  // `lines_before` are those before the partition in its first file, if it starts in mid-file.
  virtual void move_out(const proto::Layout& layout, uint64_t lines_before, Rows& rows) = 0;
};

// How one column is read.
struct ColumnReading {
  proto::ColumnMode mode = proto::AS_NUMBER;
  proto::Notation notation = proto::NUMBERS;  // Also for text.

  bool is_text() const { return mode != proto::AS_NUMBER && mode != proto::AS_STRICT_NUMBER; }
  bool operator==(const ColumnReading&) const = default;
};
using ColumnReadings = std::vector<ColumnReading>;

// The fields that become columns of the layout.
std::vector<const proto::InputPlan::Field*> kept_fields(const proto::InputPlan& plan);
// Those of the hints, or else of the model if there is one, or else the plan's guesses.
ColumnReadings column_readings(const proto::InputPlan& plan, const proto::SurveyHints& hints,
                               const proto::Layout* model);

struct ParserSetup {
  Storage& storage;
  const proto::InputPlan& plan;
  ParseProgress& progress;
  uint64_t bytes_expected = 0;
  // These three last only until finish().
  const proto::SurveyHints& hints;
  const ColumnReadings& readings;
  const proto::Layout* model = nullptr;  // Set if it dictates the columns.
};

}  // namespace bsp::io
