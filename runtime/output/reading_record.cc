#include "runtime/output/reading_record.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "bsp/table.h"
#include "io/table/columns/times.h"

namespace bsp::runtime {
namespace {

// In the order of proto::Notation.
constexpr std::array<std::string_view, proto::Notation_ARRAYSIZE> kNotations = {
    "numbers", "day-first", "month-first", "year-first", "dates", "time-of-day"};

using Words = std::vector<std::string>;

// Takes one entry of `times`.
void recall_time(const std::string& name, const Json& time, proto::Layout& model) {
  auto& columns = *model.mutable_columns();
  const auto notation = std::ranges::find(kNotations, time.at("notation").get<std::string>());
  if (notation == kNotations.end()) throw InputError("the model's `times` are damaged");
  // A plugin's scorer may take a part, and not the time itself.
  auto column = std::ranges::find(columns, name, &proto::Column::name);
  const bool is_taken = column != columns.end();
  const int place = is_taken ? static_cast<int>(column - columns.begin()) : columns.size();
  bool has_parts = false;
  for (size_t part = 0; part < io::kCalendarParts.size(); ++part) {
    const std::string part_name(io::kCalendarParts[part].name);
    const auto found = std::ranges::find(columns, name + ":" + part_name, &proto::Column::name);
    if (found == columns.end() || std::ranges::count(time.value("parts", Words()), part_name) == 0)
      continue;
    found->set_part(static_cast<proto::Column::Part>(part));
    found->set_time_column(place);
    has_parts = true;
  }
  if (!is_taken && !has_parts) return;
  if (!is_taken) columns.Add()->set_name(name);
  if (columns[place].type() != proto::Column::NUMBER)
    throw InputError("the model's `times` are damaged");
  columns[place].set_notation(static_cast<proto::Notation>(notation - kNotations.begin()));
}

}  // namespace

void record_reading(const proto::Layout& layout, Json& result) {
  for (const std::string& word : layout.missing_words()) result["missing_words"].push_back(word);
  for (const std::string& word : layout.not_missing_words())
    result["not_missing_words"].push_back(word);
  if (layout.unnamed_columns() > 0) result["unnamed_columns"] = layout.unnamed_columns();
  for (const proto::Column& column : layout.columns()) {
    if (column.has_notation()) {
      result["times"][column.name()] = {{"notation", kNotations[column.notation()]},
                                        {"parts", Json::array()}};
    } else if (column.has_part()) {
      const std::string& time = layout.columns(static_cast<int>(column.time_column())).name();
      result["times"][time]["parts"].push_back(io::kCalendarParts[column.part()].name);
    }
  }
}

void record_unseen(const proto::Layout& layout, Json& result) {
  for (const proto::Column& column :
       (layout.has_validation() ? layout.validation() : layout).columns()) {
    if (column.unseen() > 0) result["unseen_cells"][column.name()] = column.unseen();
  }
}

void recall_reading(const Json& result, proto::Layout& model) {
  for (const std::string& word : result.value("missing_words", Words()))
    model.add_missing_words(word);
  for (const std::string& word : result.value("not_missing_words", Words()))
    model.add_not_missing_words(word);
  if (result.contains("unnamed_columns")) model.set_unnamed_columns(result["unnamed_columns"]);
  const Json times = result.value("times", Json::object());
  for (const auto& [name, time] : times.items()) recall_time(name, time, model);
}

void recall_time_parts(const Json& result, proto::InputOptions& input) {
  const Json times = result.value("times", Json::object());
  for (const auto& [name, time] : times.items()) {
    for (const std::string& part : time.value("parts", Words()))
      input.add_time_parts(name + ":" + part);
  }
}

}  // namespace bsp::runtime
