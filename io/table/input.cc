#include <strings.h>

#include <algorithm>
#include <bit>

#include "io/table/columns/ids.h"
#include "io/table/columns/messages.h"
#include "io/table/input.h"
#include "io/table/plan/files.h"
#include "io/table/plan/model.h"
#include "io/table/plan/source.h"

namespace bsp::io {
namespace {

uint32_t default_partitions(uint64_t bytes) {
  constexpr uint64_t kUsualBytes = 8 << 20;
  constexpr uint64_t kLeastBytes = 1 << 20;
  // A middling input gets smaller partitions, so that a few threads still share it.
  const uint64_t at_least = std::bit_floor(std::clamp<uint64_t>(bytes / kLeastBytes, 1, 8));
  const uint64_t by_size = std::bit_ceil((bytes + kUsualBytes - 1) / kUsualBytes);
  return std::clamp<uint64_t>(by_size, at_least, 4096);
}

const Format& choose_format(PlanContext& context) {
  const bool wants_lines = context.plan.options().use() == proto::InputOptions::LINES;
  std::optional<std::string> name = context.flags.text("format");
  if (name == "tsv") name = "csv";
  std::string names;
  for (const Format& format : all_formats()) {
    if ((format.kind == Format::Kind::kNotATable) != wants_lines) continue;
    if (wants_lines || (name ? name == format.name : format.recognises(context))) return format;
    append_item(names, format.name);
  }
  refuse("--format {} is not one of: {}, tsv", name.value_or(""), names);
}

void make_plan(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  proto::InputPlan& plan = context.plan;
  const std::string encoding = flags.text("encoding").value_or("UTF-8");
  if (strcasecmp(encoding.c_str(), "UTF-8") != 0 && strcasecmp(encoding.c_str(), "UTF8") != 0) {
    plan.set_encoding(encoding);
  }
  list_files(context.storage, plan);
  plan.set_skip_bad_rows(flags.choice("bad-rows", {"stop", "skip"}) == "skip");
  if (const std::string totals = flags.choice("totals", {"skip", "keep"}); !totals.empty()) {
    plan.set_totals(totals == "skip" ? proto::InputPlan::SKIP_TOTALS
                                     : proto::InputPlan::KEEP_TOTALS);
  }
  if (flags.skip_lines() > 0) {
    plan.add_notes(
        fmt::format("passed over the first {} of every file", counted(flags.skip_lines(), "line")));
  }
  const Format& format = choose_format(context);
  plan.set_format(std::string(format.name));
  format.plan(context);
  if (data_bytes(plan) == 0) refuse("the input has no rows: {}", plan.options().paths(0));
}

proto::InputPlan plan_validation(Storage& storage, const ReaderFlags& flags,
                                 const proto::InputPlan& training, uint32_t format) {
  proto::InputPlan plan;
  plan.mutable_options()->set_use(training.options().use());
  *plan.mutable_options()->mutable_paths() = training.options().validation_paths();
  for (const auto& flag : training.options().flags()) {
    if (flag.name() == kIdsFlag) *plan.mutable_options()->add_flags() = flag;
  }
  plan.set_partitions(training.partitions());
  const proto::Layout columns = guessed_layout(training);
  PlanContext context(storage, flags, plan);
  context.model = &columns;
  context.training = &training;
  context.format = format;
  try {
    make_plan(context);
  } catch (const Error& error) {
    std::string_view cause = error.what();
    const bool names_flag = cause.starts_with("--input ");
    if (names_flag) cause.remove_prefix(std::string_view("--input").size());
    throw Error(error.status(), fmt::format("--validation{}{}", names_flag ? "" : ": ", cause));
  }
  return plan;
}

}  // namespace

proto::InputPlan plan_input(Storage& storage, const proto::InputOptions& options,
                            uint32_t partitions, uint32_t format) {
  const ReaderFlags flags(options);
  proto::InputPlan plan;
  *plan.mutable_options() = options;
  PlanContext context(storage, flags, plan);
  context.model = model_of(plan);
  context.format = format;
  make_plan(context);
  plan.set_partitions(partitions > 0 ? partitions : default_partitions(data_bytes(plan)));
  if (!options.validation_paths().empty()) {
    *plan.mutable_validation() = plan_validation(storage, flags, plan, format);
  }
  return plan;
}

}  // namespace bsp::io
