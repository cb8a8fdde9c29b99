#include "io/input/plan_fields.h"

#include <strings.h>

#include <algorithm>
#include <unordered_set>

#include "io/input/bounds.h"
#include "io/input/files.h"
#include "io/input/messages.h"

namespace bsp::io {
namespace {

using Field = proto::InputPlan::Field;

std::string list_names(const proto::InputPlan& plan) {
  if (!plan.named_fields()) {
    return fmt::format("the input has no header, so its columns are named 1 to {}",
                       plan.fields_size());
  }
  constexpr int kMostNames = 100;
  std::string list;
  for (int at = 0; at < std::min(plan.fields_size(), kMostNames); ++at) {
    append_item(list, plan.fields(at).name());
  }
  if (plan.fields_size() > kMostNames) append_item(list, "...");
  return "the columns are: " + list;
}

// Letter case counts only where it tells two columns apart.
Field* match_field(proto::InputPlan& plan, const std::string& name) {
  Field* alike = nullptr;
  int matches = 0;
  for (Field& field : *plan.mutable_fields()) {
    if (field.name() == name) return &field;
    if (strcasecmp(field.name().c_str(), name.c_str()) != 0) continue;
    alike = &field;
    ++matches;
  }
  return matches == 1 ? alike : nullptr;
}

Field& find_field(proto::InputPlan& plan, std::string_view flag, const std::string& name) {
  Field* field = match_field(plan, name);
  if (!field) refuse("--{}: there is no column {}; {}", flag, excerpt(name), list_names(plan));
  return *field;
}

// A name may itself hold commas, so an unknown item is tried with those after it.
std::vector<Field*> find_fields(proto::InputPlan& plan, const ReaderFlags& flags,
                                std::string_view flag) {
  constexpr size_t kMostPieces = 4;
  const Names items = flags.list(flag);
  std::vector<Field*> fields;
  for (size_t at = 0; at < items.size();) {
    Field* field = match_field(plan, items[at]);
    size_t end = at + 1;
    std::string tight = items[at];
    std::string loose = items[at];
    for (; !field && end < std::min(items.size(), at + kMostPieces); ++end) {
      field = match_field(plan, tight += "," + items[end]);
      if (!field) field = match_field(plan, loose += ", " + items[end]);
    }
    fields.push_back(field ? field : &find_field(plan, flag, items[at]));
    at = end;
  }
  return fields;
}

void give_role(proto::InputPlan& plan, const ReaderFlags& flags, std::string_view flag,
               proto::Column::Role role) {
  const auto name = flags.text(flag);
  if (!name) return;
  Field& field = find_field(plan, flag, *name);
  if (field.ignored() || field.has_role() ||
      (field.categorical() && role == proto::Column::WEIGHT)) {
    refuse("--{} {}: another option also names that column", flag, *name);
  }
  field.set_role(role);
}

}  // namespace

void name_fields(const Names& names, const ReaderFlags& flags, proto::InputPlan& plan) {
  if (names.size() > kMaxColumns) {
    refuse("the input has more columns than the limit of {}; write it as LIBSVM", kMaxColumns);
  }
  for (const std::string& name : names) {
    if (find_non_text(name) != std::string::npos) {
      refuse("{}: the column name {} is not UTF-8 text; name the file's encoding with --encoding",
             plan.options().paths(0), excerpt(name));
    }
    plan.add_fields()->set_name(name);
  }
  for (Field* field : find_fields(plan, flags, "ignore")) field->set_ignored(true);
  for (Field* field : find_fields(plan, flags, "categorical")) field->set_categorical(true);
  give_role(plan, flags, "label", proto::Column::LABEL);
  give_role(plan, flags, "weight", proto::Column::WEIGHT);
  if (plan.options().use() == proto::InputOptions::LABELLED && !flags.text("label")) {
    refuse("say with --label which column holds the label; {}", list_names(plan));
  }
  if (std::ranges::all_of(plan.fields(), &Field::ignored)) refuse("--ignore leaves no column");
}

void guess_types(std::span<const SampleRow> rows, proto::InputPlan& plan) {
  const CellReader reader(plan.dialect());
  const size_t width = plan.fields_size();
  const double sampled_bytes = rows.empty() ? 1 : rows.back().next_offset - rows.front().offset;
  const double scale = data_bytes(plan) / sampled_bytes;
  for (size_t column = 0; column < width; ++column) {
    size_t numbers = 0;
    size_t others = 0;
    size_t other_bytes = 0;
    std::unordered_set<std::string_view> distinct;
    for (const SampleRow& row : rows) {
      if (row.cells.size() != width + plan.dialect().trailing_delimiter()) continue;
      if (row.line.starts_with("# ") || row.cells[column] == plan.fields(column).name()) continue;
      const CellKind kind = reader.kind(row.cells[column]);
      numbers += kind == CellKind::kNumber;
      if (kind < CellKind::kOddNumber) continue;
      ++others;
      other_bytes += row.cells[column].size();
      distinct.insert(row.cells[column]);
    }
    Field& field = *plan.mutable_fields(column);
    if (field.role() == proto::Column::WEIGHT) continue;
    if (!field.categorical() && others * 99 <= numbers) continue;
    const bool overflows =
        others * scale > 1.5 * kMaxCategories || other_bytes * scale > 1.5 * kMaxCategoryBytes;
    const bool hardly_repeats = distinct.size() * 1000 >= others * 998;
    field.set_guess(overflows && hardly_repeats ? proto::AS_SAMPLED_TEXT : proto::AS_TEXT);
  }
}

}  // namespace bsp::io
