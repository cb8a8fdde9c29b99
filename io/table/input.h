// Reading a job's input, in four stages:
//   1. plan_input() lists the files, finds their format and columns, and divides them into
//   partitions.
//   2. PartitionReader::survey() parses one partition, and reports what it found.
//   3. merge_surveys() merges the reports into the layout, or asks for another survey with better
//   hints.
//   4. PartitionReader::finalise() returns the partition's rows, as the layout describes them.
// The formats are behind TableSource, in source/table_source.h.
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

#include "bsp/detail/partition_input.h"
#include "io/table/plan/plan_context.h"
#include "proto/input.pb.h"

namespace bsp::io {

struct TableSource;
class PartitionParser;

struct InputFlag {
  std::string_view name;  // Without the dashes.
  std::string_view value_name;
  std::string_view help;
};

// The command-line flags that shape reading, for an app that uses its input in this way.
std::vector<InputFlag> input_flags(proto::InputOptions::Use use);

// With `partitions` 0, their number follows from the input's size alone.
proto::InputPlan plan_input(InputStorage storage, const proto::InputOptions& options,
                            uint32_t partitions, uint32_t plan_version = kPlanFormat);

const TableSource& source_of(const proto::InputPlan& plan);

// For messages: "a.csv bytes 0-8388608".
std::string describe_partition(const proto::InputPlan& plan, uint32_t partition);

// Reads one partition. One thread at a time; the plan and the storage outlive it.
class PartitionReader {
 public:
  PartitionReader(InputStorage storage, const proto::InputPlan& plan, uint32_t partition);
  ~PartitionReader();

  // Parses optimistically, and returns a report for merge_surveys(). `hints` is empty in the first
  // round. Parses again only if the hints contradict what it did. Bad rows go into the report.
  std::string survey(const proto::SurveyHints& hints);
  // Parses first, unless a survey guessed right and its rows were kept.
  detail::PartitionInput finalise(const proto::Layout& layout);

  size_t bytes_held() const;
  // Frees the parsed rows but keeps the report; finalise() then parses again.
  void release();

 private:
  const proto::Layout* model_;
  std::unique_ptr<PartitionParser> main_;
  std::unique_ptr<PartitionParser> validation_;  // Null without --validation.
};

// Either the layout, or hints with which every partition is to be surveyed again.
struct MergedSurveys {
  std::optional<proto::Layout> layout;
  std::string hints;
};

// `hints` are those that the reports answer; `reports` has one for each partition, in order.
MergedSurveys merge_surveys(const proto::InputPlan& plan, std::string_view hints,
                            std::span<const std::string> reports);

}  // namespace bsp::io
