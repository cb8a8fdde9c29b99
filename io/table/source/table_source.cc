#include "io/table/source/table_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/table/columns/limits.h"

namespace bsp::io {

proto::ReportedLine* ParseProgress::add(proto::ReportedLines& reported_lines,
                                        std::string_view text) const {
  reported_lines.set_count(reported_lines.count() + 1);
  if (reported_lines.first_size() == kMaxListedLines) return nullptr;
  proto::ReportedLine* reported = reported_lines.add_first();
  reported->set_file(file);
  reported->set_line(line);
  reported->set_text(std::string(text));
  return reported;
}

bool ParseProgress::bad_row(proto::ReportedLine::Cause cause, std::string_view error) {
  false_start_ = is_guessing();
  if (false_start_) {
    --guesses_left_;
    return true;
  }
  if (proto::ReportedLine* reported = add(*report.mutable_bad_rows(), error))
    reported->set_cause(cause);
  report.mutable_bad_rows_by_cause()->Resize(proto::ReportedLine::Cause_ARRAYSIZE, 0);
  report.set_bad_rows_by_cause(cause, report.bad_rows_by_cause(cause) + 1);
  return false;
}

bool ParseProgress::wants_error_text() const {
  return !is_guessing() && report.bad_rows().first_size() < kMaxListedLines;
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

const proto::SurveyHints::Footer* footer_of(const proto::SurveyHints& hints, uint32_t file) {
  const auto found =
      std::ranges::lower_bound(hints.footers(), file, {}, &proto::SurveyHints::Footer::file);
  return found != hints.footers().end() && found->file() == file ? &*found : nullptr;
}

std::string place_of(const proto::InputPlan& plan, const proto::ReportedLine& reported) {
  return fmt::format("{} line {}", path_of(plan, plan.files(reported.file())), reported.line());
}

}  // namespace bsp::io
