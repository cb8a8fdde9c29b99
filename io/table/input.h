// Reading a job's input: plan, parse, agree, finalise.
//
// Everything here is a function of the files and the options alone, so any process gets the same
// answer. Bad input throws Error with Status::kBadInput.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

struct InputFlag {
  std::string_view name;  // Without the dashes.
  std::string_view value_name;
  std::string_view help;
};

// The command-line flags that shape reading, for an app that uses its input in this way.
std::vector<InputFlag> input_flags(proto::InputOptions::Use use);

// The rules by which a plan reads delimited text. A job keeps them, since its State rests on them.
// Format 1 has no dates, formatted numbers, gap marks, footers or columns in folders' names, and
// takes pandas' index for a column.
inline constexpr uint32_t kPlanFormat = 2;

// Lists the files, looks at their first lines and cuts them. With `partitions` 0, the number comes
// from the input's size alone.
proto::InputPlan plan_input(Storage& storage, const proto::InputOptions& options,
                            uint32_t partitions, uint32_t format = kPlanFormat);

// For messages: "a.csv bytes 0-8388608".
std::string describe_partition(const proto::InputPlan& plan, uint32_t partition);

// Whole lines of one file, for an app that parses them itself.
struct TextPiece {
  std::string path;
  uint64_t first_line = 1;
  std::string text;
};

// The cells of one column, as they were written but for their quotes.
struct Texts {
  std::string bytes;
  std::vector<uint64_t> ends;  // One for each row.
};

// The code of a category that the model, or the training input, does not have.
inline constexpr int32_t kUnseenCategory = -2;

// One partition, as the layout says it is.
struct Rows {
  uint64_t count = 0;
  uint64_t first = 0;  // The number of its first row in the whole input, from 0.
  // Both have an entry for each column of the layout; the one of the other type is empty.
  std::vector<std::vector<double>> numbers;  // NaN where missing.
  std::vector<std::vector<int32_t>> codes;   // -1 where missing; empty with too_many_values.
  // Sparse input: row r holds entries offsets[r] to offsets[r + 1], with rising indices from 0.
  std::vector<uint64_t> offsets;
  std::vector<uint32_t> indices;
  std::vector<double> values;
  std::vector<TextPiece> pieces;     // Only for InputOptions::LINES.
  std::vector<Texts> carried;        // Like Layout::carried.
  std::unique_ptr<Rows> validation;  // This partition's share of it, as Layout::validation says.
};

// Reads one partition. One thread at a time; the plan and the storage outlive it.
class PartitionReader {
 public:
  PartitionReader(Storage& storage, const proto::InputPlan& plan, uint32_t partition);
  ~PartitionReader();

  // Parses optimistically, and returns a report for agree(). `hints` is empty in the first round.
  // Parses again only if the hints contradict what it did. Bad rows go into the report.
  std::string survey(std::string_view hints);
  // Hands over the rows, parsing first unless a survey guessed right.
  Rows finalise(const proto::Layout& layout);

  size_t bytes_held() const;
  // Frees the parsed rows but keeps the report; finalise() then parses again.
  void release();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Either the layout, or hints with which every partition is to be surveyed again.
struct Agreement {
  std::optional<proto::Layout> layout;
  std::string hints;
};

// `hints` are those that the reports answer; `reports` has one for each partition, in order.
Agreement agree(const proto::InputPlan& plan, std::string_view hints,
                std::span<const std::string> reports);

}  // namespace bsp::io
