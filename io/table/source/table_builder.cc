#include "io/table/source/table_builder.h"

#include "io/table/columns/messages.h"
#include "io/table/plan/fields.h"

namespace bsp::io {
namespace {

// The dictionaries of this thread's previous partition, one for each text column. A dictionary only
// numbers texts, so one from another input is harmless.
thread_local std::vector<Dictionary> warm_dictionaries;
constexpr size_t kMaxWarmBytes = 16 << 20;

}  // namespace

CellChecker::CellChecker(const ParserSetup& setup, const CellReader& reader)
    : plan_(setup.plan), reader_(reader), has_model_(setup.model != nullptr) {
  const bool labelled = plan_.options().use() == proto::InputOptions::LABELLED;
  auto reading = setup.readings.begin();
  for (uint32_t index = 0; std::cmp_less(index, plan_.fields_size()); ++index) {
    const auto& field = plan_.fields(index);
    if (field.ignored()) continue;
    const bool is_weight = plan_.applies_weights() && field.role() == proto::Column::WEIGHT;
    if (is_weight) weight_field_ = index;
    const bool required = is_weight || (labelled && field.role() != proto::Column::FEATURE);
    const auto [mode, notation] = *reading++;
    const bool strict =
        mode == proto::AS_STRICT_NUMBER || (required && field.role() == proto::Column::WEIGHT);
    if (required || strict) checks_.push_back({index, required, strict, notation});
  }
}

bool CellChecker::is_zero(std::string_view raw) {
  const Cell cell = reader_.read_raw(raw, scratch_);
  return is_number(cell.kind) && cell.value == 0;
}

std::optional<RowError> CellChecker::find_error(const Check& check, std::string_view raw) {
  const auto& field = plan_.fields(check.field);
  const bool is_weight = check.required && field.role() == proto::Column::WEIGHT;
  const auto cause = is_weight ? proto::ReportedLine::WEIGHT : proto::ReportedLine::LABEL;
  const Cell cell = reader_.read_raw(raw, scratch_);
  const auto text = [&] { return reader_.unquote(raw, scratch_); };
  if (check.required &&
      (check.strict ? may_be_missing(cell.kind) : cell.kind == CellKind::kMissing))
    return RowError{cause, missing_value_error(field, text())};
  if (is_weight && (!is_number(cell.kind) || cell.value < 0)) {
    return RowError{cause,
                    fmt::format("column {}: the weight {} is negative or not a finite number",
                                excerpt(field.name()), excerpt(text()))};
  }
  if (check.strict && !may_be_missing(cell.kind) && !fits(cell.kind, check.notation)) {
    return RowError{proto::ReportedLine::CELL,
                    mismatch_error(field.name(), text(), check.notation, has_model_)};
  }
  return std::nullopt;
}

TableBuilder::TableBuilder(const ParserSetup& setup, const CellReader& reader)
    : quotes_(reader.quotes()), cells_in_a_row_(cells_in_a_row(setup.plan)) {
  const proto::InputPlan& plan = setup.plan;
  int in_report = 0;
  for (uint32_t index = 0; index < static_cast<uint32_t>(plan.fields_size()); ++index) {
    const auto& field = plan.fields(index);
    if (field.ignored()) continue;
    const auto [mode, notation] = setup.readings[in_report];
    const int in_layout = setup.model ? static_cast<int>(field.model_column()) : in_report;
    if (mode == proto::AS_NUMBER || mode == proto::AS_STRICT_NUMBER) {
      if (plan.applies_weights() && field.role() == proto::Column::WEIGHT)
        weights_ = numbers_.size();
      const bool is_label = field.role() == proto::Column::LABEL;
      const NumberColumn::Options options{
          notation, is_label, is_label && plan.options().use() == proto::InputOptions::LABELLED,
          holds_ids(plan, field)};
      numbers_.push_back({index, in_report, in_layout, {options, reader}});
    } else {
      const proto::Column* known = setup.model ? &setup.model->columns(in_layout) : nullptr;
      Dictionary warm;
      if (texts_.size() < warm_dictionaries.size())
        std::swap(warm, warm_dictionaries[texts_.size()]);
      texts_.push_back(
          {index, in_report, in_layout, {mode, plan.partitions(), known, reader, std::move(warm)}});
    }
    ++in_report;
  }
  for (const uint32_t field : plan.carried()) carried_.emplace_back(field, Texts());
}

void TableBuilder::reserve(size_t rows) {
  for (auto& numbers : numbers_) numbers.column.reserve(rows);
  for (auto& texts : texts_) texts.column.reserve(rows);
  for (auto& [field, texts] : carried_) texts.ends.reserve(rows);
}

void TableBuilder::append(RowBatch& batch, const RowOrigins& origins) {
  for (auto& numbers : numbers_) {
    const std::span<const double> stored = batch.numbers_of(numbers.field);
    if (stored.empty() || !numbers.column.append_numbers(stored))
      numbers.column.append(batch.text_of(numbers.field), origins);
  }
  for (auto& texts : texts_) texts.column.append(batch.text_of(texts.field), origins);
  std::string scratch;
  for (auto& [field, texts] : carried_) {
    const CellRun cells = batch.text_of(field);
    for (size_t row = 0; row < cells.count; ++row) {
      texts.bytes += unquote(cells[row], quotes_, scratch);
      texts.ends.push_back(texts.bytes.size());
    }
  }
}

void TableBuilder::finish(proto::SurveyReport& report) {
  for (size_t at = 0; at < numbers_.size() + texts_.size(); ++at) report.add_columns();
  for (size_t at = 0; at < numbers_.size(); ++at) {
    const bool is_weighted = weights_ && weights_ != at;
    numbers_[at].column.finish(
        is_weighted ? numbers_[*weights_].column.numbers() : std::span<const double>(),
        *report.mutable_columns(numbers_[at].in_report));
  }
  warm_dictionaries.clear();
  for (auto& texts : texts_) {
    proto::ColumnReport& column = *report.mutable_columns(texts.in_report);
    Dictionary dictionary = texts.column.finish(column);
    const bool is_worth_it =
        !column.truncated() && dictionary.bytes_held() <= kMaxWarmBytes / texts_.size();
    warm_dictionaries.push_back(is_worth_it ? std::move(dictionary) : Dictionary());
  }
}

TableBuilder::NumberColumns TableBuilder::number_columns(const proto::SurveyReport& report) const {
  NumberColumns columns;
  for (const auto& numbers : numbers_) {
    if (numbers.field >= cells_in_a_row_ || numbers.column.notation() != proto::NUMBERS) continue;
    columns.cells.push_back(numbers.column.numbers());
    columns.summaries.push_back(weights_ ? nullptr : &report.columns(numbers.in_report));
  }
  return columns;
}

// All columns share one allocation, so that the app's data can reuse it once it is freed.
void TableBuilder::pack() {
  if (numbers_.empty()) return;
  const size_t rows = numbers_.front().column.rows();
  packed_ = std::make_unique_for_overwrite<int32_t[]>(rows * numbers_.size());
  int32_t* room = packed_.get();
  for (auto& numbers : numbers_) room += numbers.column.pack(room) ? rows : 0;
  if (room == packed_.get()) packed_ = nullptr;
}

size_t TableBuilder::bytes_held() const {
  size_t bytes = 0;
  for (const auto& numbers : numbers_) bytes += numbers.column.bytes_held();
  for (const auto& texts : texts_) bytes += texts.column.bytes_held();
  for (const auto& [field, texts] : carried_) {
    bytes += texts.bytes.size() + texts.ends.size() * sizeof(uint64_t);
  }
  return bytes;
}

void TableBuilder::move_out(const proto::SurveyReport& report, const proto::Layout& layout,
                            Table& table) {
  warm_dictionaries.clear();
  for (auto& numbers : numbers_) table.numbers[numbers.in_layout] = numbers.column.move_out();
  if (weights_ && layout.has_weight_unit()) {
    for (double& weight : table.numbers[numbers_[*weights_].in_layout])
      weight /= layout.weight_unit();
  }
  for (auto& texts : texts_) {
    const proto::Column& column = layout.columns(texts.in_layout);
    if (!texts.column.move_out(report.columns(texts.in_report), column,
                               table.codes[texts.in_layout])) {
      refuse("column {} has changed since the job started", excerpt(column.name()));
    }
  }
  for (auto& [field, texts] : carried_) table.carried.push_back(std::move(texts));
}

}  // namespace bsp::io
