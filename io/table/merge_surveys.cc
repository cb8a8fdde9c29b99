// Merges the partitions' reports into the layout. It first checks that each partition started where
// the previous one stopped, since one that started inside quotes reports nonsense. Then it settles
// types and errors.
#include <algorithm>
#include <array>

#include "io/table/column_total.h"
#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/time_parts.h"
#include "io/table/edges/edge_builder.h"
#include "io/table/input.h"
#include "io/table/notes.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "io/table/plan/plan_context.h"
#include "io/table/source/table_source.h"

namespace bsp::io {
namespace {

// Puts the columns of a layout, which are in file order, into the order of the model.
void arrange_like_model(const proto::InputPlan& plan, const proto::Layout& model,
                        proto::Layout& layout) {
  google::protobuf::RepeatedPtrField<proto::Column> found;
  found.Swap(layout.mutable_columns());
  for (int at = 0; at < model.columns_size(); ++at)
    layout.add_columns()->set_missing(layout.rows());
  int next = 0;
  for (const auto* field : kept_fields(plan)) {
    *layout.mutable_columns(field->model_column()) = std::move(found[next++]);
  }
  for (int at = 0; at < model.columns_size(); ++at) {
    proto::Column& column = *layout.mutable_columns(at);
    column.set_name(model.columns(at).name());
    column.set_type(model.columns(at).type());
    column.set_role(model.columns(at).role());
    *column.mutable_categories() = model.columns(at).categories();
    if (!model.columns(at).has_part()) continue;
    column.set_part(model.columns(at).part());
    column.set_time_column(model.columns(at).time_column());
    column.set_count(layout.columns(column.time_column()).count());
    column.set_missing(layout.rows() - column.count());
  }
}

std::array<proto::ReportedLines*, 7> line_lists(proto::SurveyReport& report) {
  return {report.mutable_bad_rows(),           report.mutable_empty_rows(),
          report.mutable_comments(),           report.mutable_repeated_headers(),
          report.mutable_rows_of_many_lines(), report.mutable_total_rows(),
          report.mutable_footnotes()};
}

void merge_lines(proto::ReportedLines& into, const proto::ReportedLines& next) {
  into.set_count(into.count() + next.count());
  for (const proto::ReportedLine& reported : next.first()) {
    if (into.first_size() < kMaxListedLines) *into.add_first() = reported;
  }
}

void add_lines_before(proto::SurveyReport& report, uint32_t file, uint64_t lines) {
  const auto shift = [&](proto::ReportedLine& reported) {
    if (reported.file() == file) reported.set_line(reported.line() + lines);
  };
  for (auto* list : line_lists(report)) std::ranges::for_each(*list->mutable_first(), shift);
  for (proto::ColumnReport& column : *report.mutable_columns()) {
    if (column.has_first_mismatch()) shift(*column.mutable_first_mismatch());
    if (column.has_first_ambiguous()) shift(*column.mutable_first_ambiguous());
    if (column.has_first_unseen()) shift(*column.mutable_first_unseen());
  }
  if (report.has_fatal_line()) shift(*report.mutable_fatal_line());
  if (!report.edge_files().empty()) edges::add_lines_before(*report.mutable_edge_files(0), lines);
}

// Weights with a mean below 1 are scaled up, since penalties and minimum sizes assume that a
// typical row weighs about 1.
void scale_small_weights(proto::Layout& layout) {
  for (proto::Column& column : *layout.mutable_columns()) {
    const double mean = column.mean();
    if (column.role() != proto::Column::WEIGHT || mean >= 1) continue;
    layout.set_weight_unit(mean);
    column.set_min(column.min() / mean);
    column.set_max(column.max() / mean);
    column.set_stddev(column.stddev() / mean);
    column.set_mean(1);
    layout.add_notes(fmt::format("scaled the weights from a mean of {:.6g} to 1", mean));
  }
}

class ReportMerger {
 public:
  ReportMerger(const proto::InputPlan& plan, const proto::SurveyHints& hints,
               const proto::Layout* model)
      : plan_(plan),
        source_(source_of(plan)),
        model_(model),
        types_are_settled_(model || source_.declares_types || !hints.modes().empty()),
        footers_are_settled_(plan.dialect().format() == 1 || !hints.modes().empty() ||
                             !hints.footers().empty()) {
    const ColumnReadings readings = column_readings(plan, hints, model);
    for (const auto* field : kept_fields(plan)) {
      columns_.emplace_back(*field, readings[columns_.size()]);
    }
    *layout_.mutable_settled()->mutable_footers() = hints.footers();
  }

  void add(uint32_t partition, proto::SurveyReport& report) {
    const std::vector<Segment> segments = segments_of(plan_, partition);
    const bool continues =
        !segments.empty() && segments.front().continues && !source_.has_exact_splits;
    layout_.mutable_settled()->add_starts(continues ? next_record_ : 0);
    layout_.add_rows_before(layout_.rows());
    layout_.add_lines_before(continues ? lines_read_ : 0);
    if (continues) {
      splits_agree_ &=
          report.has_start() ? report.start() == next_record_ : next_record_ >= report.end();
      add_lines_before(report, segments.front().file, lines_read_);
    }
    if (segments.size() > 1 || report.has_start() || (!segments.empty() && !continues)) {
      next_record_ = report.stop();
      lines_read_ =
          report.last_file_lines() + (continues && segments.size() == 1 ? lines_read_ : 0);
    }
    if (splits_agree_) add_confirmed(report);
  }

  MergedSurveys finish() {
    if (!splits_agree_ || finds_footers() || !settle_readings())
      return {std::nullopt, layout_.settled().SerializeAsString()};
    if (layout_.rows() == 0) refuse_empty_input();
    for (const ColumnTotal& column : columns_) {
      refuse_unseen(column);
      *layout_.add_columns() = column.describe(layout_.rows());
    }
    *layout_.mutable_missing_words() = plan_.dialect().missing();
    *layout_.mutable_not_missing_words() = plan_.dialect().not_missing();
    if (plan_.has_dialect() && !plan_.named_fields()) {
      layout_.set_unnamed_columns(cells_in_a_row(plan_));
    }
    for (const uint32_t field : plan_.carried()) layout_.add_carried(plan_.fields(field).name());
    *layout_.mutable_notes() = plan_.notes();
    if (plan_.options().has_edges())
      layout_.set_edge_format(edges::agree_on_format(total_, plan_.options().edges()));
    if (source_.complete_layout) source_.complete_layout(plan_, total_, model_, layout_);
    if (plan_.applies_weights()) scale_small_weights(layout_);
    for (int at = 0; !model_ && std::cmp_less(at, columns_.size()); ++at) {
      if (layout_.columns(at).has_notation())
        add_time_parts(plan_.options(), at, columns_[at].total().calendar_values(), layout_);
    }
    note_columns(plan_, columns_, layout_);
    note_lines(plan_, total_, layout_);
    if (model_) arrange_like_model(plan_, *model_, layout_);
    return {std::move(layout_), {}};
  }

 private:
  bool finds_footers() {
    if (footers_are_settled_ || !source_.find_footers) return false;
    source_.find_footers(plan_, total_, *layout_.mutable_settled());
    return !layout_.settled().footers().empty();
  }

  // False if some column has to be read again.
  bool settle_readings() {
    if (!plan_.skip_bad_rows()) refuse_first_bad_row();
    // One column's dates may show the order of another's, so all must have been read as dates.
    const bool types_agree = std::ranges::all_of(columns_, [&](const ColumnTotal& column) {
      const auto notation = type_of(column);
      return notation ? !column.reading().is_text() && column.was_read_as(*notation)
                      : column.reading().is_text();
    });
    bool again = false;
    for (const ColumnTotal& column : columns_) {
      std::optional<proto::Notation> notation = type_of(column);
      if (types_agree && notation == proto::NUMBERS) check_number_formats(plan_, column);
      if (types_agree && notation && is_of_dates(*notation))
        notation = settle_date_order(plan_, column, columns_);
      const ColumnReading needed = column.needed_reading(notation);
      layout_.mutable_settled()->add_modes(needed.mode);
      layout_.mutable_settled()->add_notations(needed.notation);
      again |= column.needs_another_survey(needed);
    }
    return !again;
  }

  // For a partition that is known to have started at a record.
  void add_confirmed(proto::SurveyReport& report) {
    layout_.set_rows(layout_.rows() + report.rows());
    const auto totals = line_lists(total_);
    const auto lists = line_lists(report);
    for (size_t at = 0; at < lists.size(); ++at) merge_lines(*totals[at], *lists[at]);
    total_.mutable_bad_rows_by_cause()->Resize(proto::ReportedLine::Cause_ARRAYSIZE, 0);
    for (int cause = 0; cause < report.bad_rows_by_cause_size(); ++cause) {
      total_.set_bad_rows_by_cause(
          cause, total_.bad_rows_by_cause(cause) + report.bad_rows_by_cause(cause));
    }

    if (report.has_fatal_line()) {
      if (!plan_.skip_bad_rows() && total_.bad_rows().count() > 0) {
        refuse_row(total_.bad_rows().first(0));
      }
      if (const proto::ReportedLine& line = report.fatal_line(); line.has_text()) {
        refuse("{}: {}", where(line), line.text());
      }
      refuse("{}: the line is longer than the limit of {} MiB", where(report.fatal_line()),
             kMaxRecordBytes >> 20);
    }
    BSP_CHECK(static_cast<size_t>(report.columns_size()) == columns_.size());
    for (size_t at = 0; at < columns_.size(); ++at) columns_[at].add(report.columns(at));
    total_.set_zero_weight_rows(total_.zero_weight_rows() + report.zero_weight_rows());
    total_.mutable_edge_files()->MergeFrom(report.edge_files());
    if (source_.merge_report) source_.merge_report(report, total_);
  }

  // The column's notation, or nothing for text. It is inferred only once, since skipping bad rows
  // changes the counts from which it was inferred.
  std::optional<proto::Notation> type_of(const ColumnTotal& column) const {
    const ColumnReading reading = column.reading();
    if (types_are_settled_)
      return reading.is_text() ? std::nullopt : std::optional(reading.notation);
    const auto inferred = column.inferred_notation();
    return inferred && column.was_read_as(*inferred) ? reading.notation : inferred;
  }

  std::string where(const proto::ReportedLine& reported) const { return place_of(plan_, reported); }

  [[noreturn]] void refuse_row(const proto::ReportedLine& row) const {
    refuse("{}, {}{}", where(row), row.text(), bad_row_advice(plan_, total_, layout_.rows(), row));
  }

  void refuse_first_bad_row() const {
    std::optional<proto::ReportedLine> first;
    if (total_.bad_rows().count() > 0) first = total_.bad_rows().first(0);
    for (const ColumnTotal& column : columns_) {
      const proto::ReportedLine* mismatch = column.first_mismatch();
      const auto notation = type_of(column);
      if (!mismatch || !notation || !column.was_read_as(*notation)) continue;
      if (first && std::pair(first->file(), first->line()) <=
                       std::pair(mismatch->file(), mismatch->line())) {
        continue;
      }
      first = *mismatch;
      first->set_text(
          mismatch->cause() == proto::ReportedLine::LABEL
              ? missing_value_error(column.field(), mismatch->text())
              : mismatch_error(column.name(), mismatch->text(), *notation, model_ != nullptr));
    }
    if (first) refuse_row(*first);
  }

  [[noreturn]] void refuse_empty_input() const {
    const proto::ReportedLines& bad = total_.bad_rows();
    if (total_.zero_weight_rows() > 0)
      refuse("every weight is 0 in {}; some must be above 0", plan_.options().paths(0));
    if (bad.count() == 0) refuse("the input has no rows: {}", plan_.options().paths(0));
    refuse("the input has no rows but bad ones; the first is {}, {}", where(bad.first(0)),
           bad.first(0).text());
  }

  void refuse_unseen(const ColumnTotal& column) const {
    // A few rows may all have new categories. If many do, the column is probably coded differently.
    constexpr uint64_t kMinRefusedRows = 100;
    if (column.total().unseen() == 0) return;
    const proto::InputPlan::Field& field = column.field();
    const proto::ReportedLine& first = column.total().first_unseen();
    if (field.role() == proto::Column::LABEL) {
      if (plan_.options().use() != proto::InputOptions::LABELLED) return;
      refuse("{}, column {}: the label {} does not occur in the training input", where(first),
             excerpt(column.name()), excerpt(first.text()));
    }
    const auto& known = model_->columns(field.model_column()).categories();
    if (column.total().unseen() < std::max(kMinRefusedRows, column.present()) ||
        field.allows_unseen() || known.empty())
      return;
    refuse(
        "{}, column {}: none of its {} cells is a category of the training input, which has {} "
        "where this has {}; if that is meant, name the column in --allow-unseen",
        where(first), excerpt(column.name()), column.present(), excerpt(known[0]),
        excerpt(first.text()));
  }

  const proto::InputPlan& plan_;
  const TableSource& source_;
  const proto::Layout* model_;
  const bool types_are_settled_;
  const bool footers_are_settled_;

  std::vector<ColumnTotal> columns_;
  proto::SurveyReport total_;
  proto::Layout layout_;

  bool splits_agree_ = true;
  uint64_t next_record_ = 0;  // These two are of the file in which the last partition stopped.
  uint64_t lines_read_ = 0;
};

MergedSurveys merge_reports(const proto::InputPlan& plan, const proto::SurveyHints& hints,
                            const proto::Layout* model, std::span<const std::string> reports) {
  ReportMerger merger(plan, hints, model);
  proto::SurveyReport report;
  for (uint32_t partition = 0; partition < reports.size(); ++partition) {
    BSP_CHECK(report.ParseFromString(reports[partition]));
    merger.add(partition, report);
  }
  return merger.finish();
}

}  // namespace

// A validation input has rounds of its own, once the training input's layout is agreed.
MergedSurveys merge_surveys(const proto::InputPlan& plan, std::string_view hints,
                            std::span<const std::string> reports) {
  BSP_CHECK(reports.size() == plan.partitions());
  proto::SurveyHints answered;
  BSP_CHECK(answered.ParseFromArray(hints.data(), hints.size()));
  proto::SurveyHints next;
  if (!answered.has_training()) {
    MergedSurveys merged = merge_reports(plan, answered, model_of(plan), reports);
    if (!merged.layout || !plan.has_validation()) return merged;
    *next.mutable_training() = std::move(*merged.layout);
    return {std::nullopt, next.SerializeAsString()};
  }
  proto::Layout& training = *answered.mutable_training();
  MergedSurveys validation = merge_reports(plan.validation(), answered, &training, reports);
  if (!validation.layout) {
    BSP_CHECK(next.ParseFromString(validation.hints));
    *next.mutable_training() = std::move(training);
    return {std::nullopt, next.SerializeAsString()};
  }
  for (proto::Column& column : *validation.layout->mutable_columns()) column.clear_categories();
  for (const std::string& note : validation.layout->notes()) {
    training.add_notes("validation: " + note);
  }
  validation.layout->clear_notes();
  *training.mutable_validation() = std::move(*validation.layout);
  return {std::move(training), {}};
}

}  // namespace bsp::io
