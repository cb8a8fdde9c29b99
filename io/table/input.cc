#include "io/table/input.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <bit>

#include "io/table/columns/messages.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "io/table/source/table_source.h"

namespace bsp::io {

namespace {

// The first that recognises an input reads it, so csv, which takes any text, comes last.
constexpr std::array kSources = {&kMemorySource, &kLinesSource, &kEdgesSource, &kLibsvmSource,
                                 &kCsvSource};
// The values of --format. The app or the caller chooses those before them.
constexpr auto kFileFormats = std::span(kSources).subspan(3);

std::string format_names(std::string_view separator) {
  std::string names;
  for (const TableSource* source : kFileFormats)
    names += fmt::format("{}{}", source->name, separator);
  return names + "tsv";
}

const TableSource& choose_source(PlanContext& context) {
  std::optional<std::string> name = context.flags.text("format");
  if (name == "tsv") name = "csv";
  for (const TableSource* source : kSources) {
    const bool is_by_name = name && std::ranges::count(kFileFormats, source) > 0;
    if (is_by_name ? name == source->name : source->recognises(context)) return *source;
  }
  refuse("--format {} is not one of: {}", name.value_or(""), format_names(", "));
}

// What a plan says about its layout before any row is read.
proto::Layout guessed_layout(const proto::InputPlan& plan) {
  proto::Layout layout;
  layout.set_sparse(source_of(plan).is_sparse);
  if (!plan.named_fields()) layout.set_unnamed_columns(cells_in_a_row(plan));
  for (const auto* field : kept_fields(plan)) {
    proto::Column& column = *layout.add_columns();
    column.set_name(field->name());
    column.set_role(field->role());
    if (field->guess() != proto::AS_NUMBER) column.set_type(proto::Column::TEXT);
  }
  return layout;
}

uint32_t default_partitions(uint64_t bytes) {
  constexpr uint64_t kUsualBytes = 8 << 20;
  constexpr uint64_t kLeastBytes = 1 << 20;
  // A medium-sized input gets smaller partitions, so that a few threads still share it.
  const uint64_t at_least = std::bit_floor(std::clamp<uint64_t>(bytes / kLeastBytes, 1, 8));
  const uint64_t by_size = std::bit_ceil((bytes + kUsualBytes - 1) / kUsualBytes);
  return std::clamp<uint64_t>(by_size, at_least, 4096);
}

void make_plan(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  proto::InputPlan& plan = context.plan;
  const std::string encoding = flags.text("encoding").value_or("UTF-8");
  if (strcasecmp(encoding.c_str(), "UTF-8") != 0 && strcasecmp(encoding.c_str(), "UTF8") != 0) {
    plan.set_encoding(encoding);
  }
  if (!kMemorySource.recognises(context)) list_files(context.storage.files, plan);
  plan.set_skip_bad_rows(flags.choice("bad-rows", {"stop", "skip"}) == "skip");
  if (const std::string totals = flags.choice("totals", {"skip", "keep"}); !totals.empty()) {
    plan.set_totals(totals == "skip" ? proto::InputPlan::SKIP_TOTALS
                                     : proto::InputPlan::KEEP_TOTALS);
  }
  if (flags.skip_lines() > 0) {
    plan.add_notes(
        fmt::format("passed over the first {} of every file", counted(flags.skip_lines(), "line")));
  }
  const TableSource& source = choose_source(context);
  plan.set_format(std::string(source.name));
  source.plan(context);
  if (data_bytes(plan) == 0) refuse("the input has no rows: {}", plan.options().paths(0));
}

proto::InputPlan plan_validation(InputStorage storage, const ReaderFlags& flags,
                                 const proto::InputPlan& training, uint32_t plan_version) {
  proto::InputPlan plan;
  plan.mutable_options()->set_use(training.options().use());
  *plan.mutable_options()->mutable_paths() = training.options().validation_paths();
  for (const auto& flag : training.options().flags()) {
    if (flag.name() == kIdsFlag) *plan.mutable_options()->add_flags() = flag;
  }
  plan.set_partitions(training.partitions());
  const proto::Layout columns = guessed_layout(training);
  PlanContext context{storage, flags, plan, plan_version, &columns, &training};
  try {
    make_plan(context);
  } catch (const BadPath& bad) {
    throw BadPath("validation", bad.complaint);
  } catch (const Error& error) {
    throw Error(error.status(), "--validation: {}", error.what());
  }
  return plan;
}

}  // namespace

std::vector<InputFlag> input_flags(proto::InputOptions::Use use) {
  const InputFlag encoding = {"encoding", "NAME", "of the text, such as latin1 (default: UTF-8)"};
  if (!has_fields(use)) return {encoding};
  static const std::string kFormatNames = format_names("|");
  std::vector<InputFlag> flags = {
      {"label", "COLUMN", "the column that holds the label"},
      {"ignore", "A,B", "columns to leave out"},
      {"weight", "COLUMN", "the column that holds each row's weight"},
      {"categorical", "A,B", "columns to read as categories although they hold numbers"},
      {"carry", "A,B", "columns to copy into the output as they are, such as ids"},
      {"missing", "A,B", "more cells that mean missing, beside empty, NA, NaN, null and ?"},
      {"not-missing", "A,B", "cells that are text although they usually mean missing, such as NA"},
      {"allow-unseen", "A,B", "columns in which every category may be new to the model"},
      {"format", kFormatNames, "default: judged by the first lines"},
      {"delimiter", "TEXT", "between cells; also tab, space or none (default: judged likewise)"},
      {"decimal", "point|comma", "the decimal mark (default: judged likewise)"},
      {"quotes", "doubled|backslash|none",
       "how a quote is written inside quotes (default: judged likewise)"},
      {"dates", "day-first|month-first|year-first",
       "how to read 01/02/03 (default: judged by all rows)"},
      {"totals", "skip|keep", "what becomes of rows of totals (default: a single one is skipped)"},
      {"header", "yes|no|FILE", "whether files start with the column names, or where those are"},
      {"skip-lines", "N", "lines to pass over at the top of every file"},
      {"comment", "TEXT|none", "what starts a comment line (default: #, unless it could be a row)"},
      {"index-base", "0|1", "the first LIBSVM index (default: 0 if that index occurs)"},
      encoding,
      {"bad-rows", "stop|skip", "what a malformed row does (default: stop)"},
  };
  std::erase_if(flags, [&](const InputFlag& flag) {
    if (flag.name == "weight")
      return use != proto::InputOptions::LABELLED && use != proto::InputOptions::WEIGHTED;
    if (use != proto::InputOptions::SCORED) return flag.name == "carry";
    return flag.name == "ignore" || flag.name == "categorical" || flag.name == "index-base";
  });
  return flags;
}

proto::InputPlan plan_input(InputStorage storage, const proto::InputOptions& options,
                            uint32_t partitions, uint32_t plan_version) {
  const std::vector<InputFlag> known = input_flags(options.use());
  for (const auto& flag : options.flags()) {
    if (flag.name() != kIdsFlag && std::ranges::count(known, flag.name(), &InputFlag::name) == 0)
      refuse("this app has no option --{}", flag.name());
  }
  const ReaderFlags flags(options);
  proto::InputPlan plan;
  *plan.mutable_options() = options;
  PlanContext context{storage, flags, plan, plan_version, model_of(plan)};
  make_plan(context);
  plan.set_partitions(partitions > 0 ? partitions : default_partitions(data_bytes(plan)));
  if (!options.validation_paths().empty()) {
    *plan.mutable_validation() = plan_validation(storage, flags, plan, plan_version);
  }
  return plan;
}

const TableSource& source_of(const proto::InputPlan& plan) {
  const auto found = std::ranges::find(kSources, plan.format(), &TableSource::name);
  BSP_CHECK(found != kSources.end());
  return **found;
}

std::string describe_partition(const proto::InputPlan& plan, uint32_t partition) {
  const std::vector<Segment> segments = segments_of(plan, partition);
  if (segments.empty()) return "no bytes";
  const Segment& first = segments.front();
  std::string text = fmt::format("{} bytes {}-{}", plan.files(first.file).name(), first.begin,
                                 first.begin + first.bytes);
  if (segments.size() > 1) text += " and " + counted(segments.size() - 1, "more file");
  return text;
}

}  // namespace bsp::io
