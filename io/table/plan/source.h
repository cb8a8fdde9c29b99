// What a format implements. formats/NAME.cc defines NAME_format(), and the build finds it there.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "io/table/plan/flags.h"
#include "io/table/plan/parser.h"
#include "io/table/text/file_head.h"

namespace bsp::io {

// A plan whose files are listed, and what a format needs to complete it.
class PlanContext {
 public:
  Storage& storage;
  const ReaderFlags& flags;
  proto::InputPlan& plan;
  const proto::Layout* model = nullptr;        // Set if it dictates the columns.
  const proto::InputPlan* training = nullptr;  // Set for a validation input.
  uint32_t format = kPlanFormat;

  PlanContext(Storage& files, const ReaderFlags& given, proto::InputPlan& listed)
      : storage(files), flags(given), plan(listed) {}

  // The first lines of the first file that has rows, and which file that is. Refuses what is not
  // text.
  const FileHead& head();
  int head_file();
  // Reads the first line of every file, several files at a time, and visits them in order.
  void for_each_first_line(const std::function<void(int file, const FileHead&)>& visit);

 private:
  std::optional<FileHead> head_;
  int head_file_ = 0;
};

struct Format {
  // Formats are asked in this order whether an input is theirs.
  enum class Kind { kBinary, kText, kAnyText, kNotATable };

  std::string_view name;  // For --format.
  Kind kind = Kind::kText;
  bool (*recognises)(PlanContext&) = nullptr;
  // Adds the fields, and notes where the rows of each file start.
  void (*plan)(PlanContext&) = nullptr;
  std::unique_ptr<Parser> (*make_parser)(const ParserSetup&) = nullptr;
  // Optional: adds to a layout that has its columns. `total` sums up the partitions' reports.
  void (*conclude)(const proto::InputPlan&, const proto::SurveyReport& total,
                   const proto::Layout* model, proto::Layout&) = nullptr;
};

std::span<const Format> all_formats();
const Format& format_of(const proto::InputPlan& plan);

}  // namespace bsp::io
