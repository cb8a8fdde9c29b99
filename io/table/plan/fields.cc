#include "io/table/plan/fields.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_map>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"
#include "proto/input.pb.h"

namespace bsp::io {
namespace {

// Hive writes %2F for a slash, and so on.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_code = text[at] == '%' && at + 2 < text.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_code ? static_cast<char>(byte) : text[at];
    at += is_code ? 2 : 0;
  }
  return decoded;
}

// The value as the files would have it in a cell.
std::string cell_for(std::string value, const proto::Dialect& dialect) {
  if (value == "__HIVE_DEFAULT_PARTITION__") return "";
  if (value == "NA" && dialect.quotes() != proto::Dialect::NONE) return "\"NA\"";
  if (dialect.decimal_comma() && parse_number(value)) std::ranges::replace(value, '.', ',');
  return value;
}

// Whether the user has spelled out this folder.
bool is_in_given_path(std::string_view folder, const proto::InputPlan& plan) {
  return std::ranges::any_of(plan.options().paths(), [&](std::string_view path) {
    return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
  });
}

struct FolderColumn {
  std::string name;
  std::vector<std::string> cells;  // For each folder.
  bool is_given = true;
};

std::vector<FolderColumn> find_folder_columns(const proto::InputPlan& plan) {
  std::vector<FolderColumn> columns;
  std::map<std::string, size_t> places;
  for (int folder = 0; folder < plan.folders_size(); ++folder) {
    const std::string_view path = plan.folders(folder);
    for (size_t from = 0, to = 0; (to = path.find('/', from)) != path.npos; from = to + 1) {
      const std::string_view name = path.substr(from, to - from);
      const size_t equals = name.find('=');
      if (equals == 0 || equals == name.npos) continue;
      if (find_non_text(percent_decoded(name)) != name.npos) continue;
      const auto [place, is_new] =
          places.try_emplace(percent_decoded(name.substr(0, equals)), columns.size());
      if (is_new) columns.push_back({place->first, std::vector<std::string>(plan.folders_size())});
      FolderColumn& column = columns[place->second];
      column.cells[folder] = cell_for(percent_decoded(name.substr(equals + 1)), plan.dialect());
      column.is_given = column.is_given && is_in_given_path(path.substr(0, to), plan);
    }
  }
  return columns;
}

// Appends a field for each such column that the files do not have themselves. Returns those that
// have one value, in the very path that the user gave: they say where the input is, no more.
std::vector<proto::InputPlan::Field*> add_folder_fields(proto::InputPlan& plan) {
  std::vector<proto::InputPlan::Field*> constant;
  for (const FolderColumn& column : find_folder_columns(plan)) {
    const auto has_its_name = [&](const proto::InputPlan::Field& field) {
      return strcasecmp(field.name().c_str(), column.name.c_str()) == 0;
    };
    if (std::ranges::any_of(plan.fields(), has_its_name)) continue;
    proto::InputPlan::Field& field = *plan.add_fields();
    field.set_name(column.name);
    field.mutable_folder_cells()->Assign(column.cells.begin(), column.cells.end());
    const bool varies =
        std::ranges::adjacent_find(column.cells, std::not_equal_to()) != column.cells.end();
    if (column.is_given && !varies) constant.push_back(&field);
  }
  return constant;
}

using Field = proto::InputPlan::Field;

constexpr int kMaxNames = 100;

std::string list_names(const proto::InputPlan& plan) {
  if (!plan.named_fields()) {
    return fmt::format("the input has no header, so its columns are named 1 to {}",
                       cells_in_a_row(plan));
  }
  std::string list;
  for (int at = 0; at < std::min(plan.fields_size(), kMaxNames); ++at) {
    append_item(list, plan.fields(at).name());
  }
  if (plan.fields_size() > kMaxNames) append_item(list, "...");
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
  constexpr size_t kMaxPieces = 4;
  const Names items = flags.list(flag);
  std::vector<Field*> fields;
  for (size_t at = 0; at < items.size();) {
    Field* field = match_field(plan, items[at]);
    size_t end = at + 1;
    std::string tight = items[at];
    std::string loose = items[at];
    for (; !field && end < std::min(items.size(), at + kMaxPieces); ++end) {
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

// Without names, a column is known by its place alone, so a missing column would shift the others.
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
      if (++absences <= kMaxNames) append_item(absent, excerpt(column.name()));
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
      context.plan_version > 1 ? add_folder_fields(plan) : std::vector<Field*>();
  for (Field* field : find_fields(plan, flags, "allow-unseen")) field->set_allows_unseen(true);
  if (flags.text("weight") && context.plan_version > 1) plan.set_applies_weights(true);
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

bool holds_ids(const proto::InputPlan& plan, const proto::InputPlan::Field& field) {
  if (plan.options().flags().empty() || field.categorical() ||
      field.role() != proto::Column::FEATURE)
    return false;
  // Letter case counts only where it tells two columns apart.
  const auto names_it = [&](const std::string& name) {
    const auto is_exact = [&](const auto& other) { return other.name() == name; };
    return strcasecmp(name.c_str(), field.name().c_str()) == 0 &&
           (is_exact(field) || std::ranges::none_of(plan.fields(), is_exact));
  };
  return std::ranges::any_of(ReaderFlags(plan.options()).list(kIdsFlag), names_it);
}

std::vector<const proto::InputPlan::Field*> kept_fields(const proto::InputPlan& plan) {
  std::vector<const proto::InputPlan::Field*> fields;
  for (const auto& field : plan.fields()) {
    if (!field.ignored()) fields.push_back(&field);
  }
  return fields;
}

int cells_in_a_row(const proto::InputPlan& plan) {
  int cells = plan.fields_size();
  while (cells > 0 && !plan.fields(cells - 1).folder_cells().empty()) --cells;
  return cells;
}

const proto::Layout* model_of(const proto::InputPlan& plan) {
  return plan.options().has_model() ? &plan.options().model() : nullptr;
}

proto::ColumnMode mode_for(const proto::Column& column) {
  if (column.type() == proto::Column::NUMBER) return proto::AS_NUMBER;
  return column.too_many_values() ? proto::AS_COUNTED_TEXT : proto::AS_KNOWN_TEXT;
}

proto::Dialect& start_dialect(PlanContext& context) {
  proto::Dialect& dialect = *context.plan.mutable_dialect();
  if (context.plan_version > 1) dialect.set_format(context.plan_version);
  const ReaderFlags& flags = context.flags;
  if (context.model) {
    *dialect.mutable_missing() = context.model->missing_words();
    *dialect.mutable_not_missing() = context.model->not_missing_words();
  }
  for (const std::string& word : flags.list("missing")) dialect.add_missing(word);
  for (const std::string& word : flags.list("not-missing")) dialect.add_not_missing(word);
  if (const std::string quotes = flags.choice("quotes", {"doubled", "backslash", "none"});
      !quotes.empty()) {
    dialect.set_quotes(quotes == "doubled" ? proto::Dialect::DOUBLED
                       : quotes == "none"  ? proto::Dialect::NONE
                                           : proto::Dialect::BACKSLASH);
  }
  if (const std::string order = flags.choice("dates", {"day-first", "month-first", "year-first"});
      !order.empty()) {
    dialect.set_date_order(order == "day-first"     ? proto::DAY_FIRST
                           : order == "month-first" ? proto::MONTH_FIRST
                                                    : proto::YEAR_FIRST);
  }
  return dialect;
}

}  // namespace bsp::io
