#include "io/table/plan/fields.h"

#include <strings.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "io/table/agree_notations.h"
#include "io/table/columns/ids.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"
#include "io/table/plan/folder_columns.h"
#include "io/table/plan/model.h"

namespace bsp::io {
namespace {

using Field = proto::InputPlan::Field;

constexpr int kMostNames = 100;

std::string list_names(const proto::InputPlan& plan) {
  if (!plan.named_fields()) {
    return fmt::format("the input has no header, so its columns are named 1 to {}",
                       cells_in_a_row(plan));
  }
  std::string list;
  for (int at = 0; at < std::min(plan.fields_size(), kMostNames); ++at) {
    append_item(list, plan.fields(at).name());
  }
  if (plan.fields_size() > kMostNames) append_item(list, "...");
  return "the columns are: " + list;
}

// Letter case counts only where it tells two columns apart.
Field* match_field(proto::InputPlan& plan, std::string_view given) {
  std::string scratch;
  const std::string name(canonical(given, scratch));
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

// Without names, a column is known by its place alone, so that one column less would shift others.
void check_unnamed_width(const proto::Layout& model, const proto::InputPlan& plan) {
  const int width = model.unnamed_columns();
  const int cells = cells_in_a_row(plan);
  if (plan.named_fields() || width == 0 || cells == width) return;
  const auto is_last_label = [&](const proto::Column& column) {
    return column.role() == proto::Column::LABEL && column.name() == std::to_string(width);
  };
  if (cells + 1 == width && std::ranges::any_of(model.columns(), is_last_label)) return;
  refuse(
      "{} has {} and no header, but the training input had {}; name them with --header FILE, by "
      "the numbers that they had there",
      plan.options().paths(0), counted(cells, "column"), width);
}

// Gives each of the model's columns its field, and ignores the other fields.
void match_model(const PlanContext& context) {
  const proto::Layout& model = *context.model;
  proto::InputPlan& plan = context.plan;
  check_unnamed_width(model, plan);
  std::unordered_map<std::string_view, Field*> by_name;
  for (Field& field : *plan.mutable_fields()) {
    field.set_ignored(true);
    by_name.emplace(field.name(), &field);
  }
  const auto label = context.training ? std::nullopt : context.flags.text("label");
  std::string absent;
  size_t absences = 0;
  for (int at = 0; at < model.columns_size(); ++at) {
    const proto::Column& column = model.columns(at);
    if (column.has_part()) continue;
    const auto exact = by_name.find(column.name());
    Field* field = exact != by_name.end() ? exact->second : match_field(plan, column.name());
    if (label && column.role() == proto::Column::LABEL) field = &find_field(plan, "label", *label);
    if (field && !field->ignored()) {
      refuse("column {} would stand for two columns of the training input", excerpt(field->name()));
    }
    if (field) {
      field->set_ignored(false);
      field->set_model_column(at);
      field->set_role(column.role());
    } else if (context.training || column.role() == proto::Column::FEATURE) {
      if (++absences <= kMostNames) append_item(absent, excerpt(column.name()));
    }
  }
  if (absences > 0) {
    refuse("{} lacks {} of the training input: {}; {}", plan.options().paths(0),
           counted(absences, "column"), absent, list_names(plan));
  }
  for (const Field* field : find_fields(plan, context.flags, "carry")) {
    const auto is_it = [&](const Field& other) { return &other == field; };
    plan.add_carried(std::ranges::find_if(plan.fields(), is_it) - plan.fields().begin());
  }
}

// The input has `scale` times as many cells.
void guess_type(std::span<const std::string_view> cells, double scale, const CellReader& reader,
                Field& field) {
  KindCounts kinds;
  uint32_t signs = 0;
  size_t others = 0;
  size_t other_bytes = 0;
  std::unordered_set<std::string_view> distinct;
  for (const std::string_view text : cells) {
    const Cell cell = reader.read(text);
    kinds.add(cell.kind);
    signs |= cell.signs;
    if (is_number(cell.kind) || is_gap(cell.kind)) continue;
    ++others;
    other_bytes += text.size();
    distinct.insert(text);
  }
  const auto notation = notation_of(kinds, field.role() == proto::Column::FEATURE);
  if (notation && !field.categorical()) {
    if (*notation != proto::NUMBERS)
      field.set_guessed_notation(*notation == proto::DATES ? proven_date_order(signs) : *notation);
    return;
  }
  const bool overflows =
      others * scale > 1.5 * kMaxCategories || other_bytes * scale > 1.5 * kMaxCategoryBytes;
  const bool hardly_repeats = distinct.size() * 1000 >= others * 998;
  field.set_guess(overflows && hardly_repeats ? proto::AS_SAMPLED_TEXT : proto::AS_TEXT);
}

}  // namespace

void name_fields(const Names& names, PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  proto::InputPlan& plan = context.plan;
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
  const std::vector<Field*> constant =
      context.format > 1 ? add_folder_fields(plan) : std::vector<Field*>();
  for (Field* field : find_fields(plan, flags, "allow-unseen")) field->set_allows_unseen(true);
  if (context.model) return match_model(context);
  for (Field* field : find_fields(plan, flags, "ignore")) field->set_ignored(true);
  for (Field* field : find_fields(plan, flags, "categorical")) field->set_categorical(true);
  give_role(plan, flags, "label", proto::Column::LABEL);
  give_role(plan, flags, "weight", proto::Column::WEIGHT);
  if (plan.options().use() == proto::InputOptions::LABELLED && !flags.text("label")) {
    refuse("say with --label which column holds the label; {}", list_names(plan));
  }
  for (Field* field : constant)
    field->set_ignored(field->ignored() || !(field->has_role() || field->categorical()));
  for (const Field& field : plan.fields()) {
    if (!field.folder_cells().empty() && !field.ignored())
      plan.add_notes(fmt::format("column {} is from the folders' names", excerpt(field.name())));
  }
  if (std::ranges::all_of(plan.fields(), &Field::ignored)) refuse("--ignore leaves no column");
}

void guess_types(std::span<const SampleRow> rows, const proto::Layout* model,
                 proto::InputPlan& plan) {
  const CellReader reader(plan.dialect());
  const size_t width = cells_in_a_row(plan);
  const double sampled_bytes = rows.empty() ? 1 : rows.back().next_offset - rows.front().offset;
  const double scale = data_bytes(plan) / sampled_bytes;
  std::vector<std::string_view> cells;
  for (int column = 0; column < plan.fields_size(); ++column) {
    Field& field = *plan.mutable_fields(column);
    if (model && !field.ignored()) {
      field.set_guess(mode_for(model->columns(field.model_column())));
      continue;
    }
    if (field.role() == proto::Column::WEIGHT || holds_ids(plan, field)) continue;
    cells.assign(field.folder_cells().begin(), field.folder_cells().end());
    const bool is_in_rows = cells.empty();
    for (const SampleRow& row : is_in_rows ? rows : rows.first(0)) {
      if (row.cells.size() != width + plan.dialect().trailing_delimiter()) continue;
      if (!row.line.starts_with("# ") && row.cells[column] != field.name())
        cells.emplace_back(row.cells[column]);
    }
    guess_type(cells, is_in_rows ? scale : 1, reader, field);
  }
}

}  // namespace bsp::io
