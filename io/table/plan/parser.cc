#include "io/table/plan/parser.h"

#include "io/table/columns/limits.h"
#include "io/table/plan/model.h"

namespace bsp::io {

proto::LineRemark* ParseProgress::add(proto::LineRemarks& remarks, std::string_view text) const {
  remarks.set_count(remarks.count() + 1);
  if (remarks.first_size() == kMaxListedLines) return nullptr;
  proto::LineRemark* remark = remarks.add_first();
  remark->set_file(file);
  remark->set_line(line);
  remark->set_text(std::string(text));
  return remark;
}

bool ParseProgress::bad_row(proto::LineRemark::Cause cause, std::string_view complaint) {
  false_start_ = is_guessing();
  if (false_start_) {
    --guesses_left_;
    return true;
  }
  if (proto::LineRemark* remark = add(*report.mutable_bad_rows(), complaint))
    remark->set_cause(cause);
  report.mutable_bad_rows_by_cause()->Resize(proto::LineRemark::Cause_ARRAYSIZE, 0);
  report.set_bad_rows_by_cause(cause, report.bad_rows_by_cause(cause) + 1);
  return false;
}

bool ParseProgress::wants_complaint() const {
  return !is_guessing() && report.bad_rows().first_size() < kMaxListedLines;
}

std::vector<const proto::InputPlan::Field*> kept_fields(const proto::InputPlan& plan) {
  std::vector<const proto::InputPlan::Field*> fields;
  for (const auto& field : plan.fields()) {
    if (!field.ignored()) fields.push_back(&field);
  }
  return fields;
}

ColumnReadings column_readings(const proto::InputPlan& plan, const proto::SurveyHints& hints,
                               const proto::Layout* model) {
  ColumnReadings readings;
  for (const auto* field : kept_fields(plan)) {
    const int at = static_cast<int>(readings.size());
    if (!hints.modes().empty()) {
      readings.push_back(
          {hints.modes(at), hints.notations().empty() ? proto::NUMBERS : hints.notations(at)});
    } else if (model) {
      const proto::Column& column = model->columns(field->model_column());
      readings.push_back({mode_for(column), column.notation()});
    } else {
      readings.push_back({field->guess(), field->guessed_notation()});
    }
  }
  return readings;
}

}  // namespace bsp::io
