#include "io/table/plan/table_builder.h"

#include "io/table/columns/messages.h"
#include "io/table/plan/folder_columns.h"

namespace bsp::io {
namespace {

// What this thread's last partition left, for each text column. A dictionary only numbers texts, so
// it does no harm to one of another input.
thread_local std::vector<Dictionary> warm_dictionaries;
constexpr size_t kMostWarmBytes = 16 << 20;

}  // namespace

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
      numbers_.push_back({index, in_report, in_layout, {plan, field, notation, reader}});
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

void TableBuilder::append(const Batch& batch, const RowOrigins& origins) {
  for (auto& numbers : numbers_) numbers.column.append(batch.cells_of(numbers.field), origins);
  for (auto& texts : texts_) texts.column.append(batch.cells_of(texts.field), origins);
  std::string scratch;
  for (auto& [field, texts] : carried_) {
    const CellRun cells = batch.cells_of(field);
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
        !column.truncated() && dictionary.bytes_held() <= kMostWarmBytes / texts_.size();
    warm_dictionaries.push_back(is_worth_it ? std::move(dictionary) : Dictionary());
  }
}

void TableBuilder::show_numbers(const proto::SurveyReport& report,
                                std::span<FooterScanner> scanners) const {
  std::vector<std::span<const double>> columns;
  std::vector<const proto::ColumnReport*> summaries;
  for (const auto& numbers : numbers_) {
    if (numbers.field >= cells_in_a_row_ || numbers.column.notation() != proto::NUMBERS) continue;
    columns.push_back(numbers.column.numbers());
    summaries.push_back(weights_ ? nullptr : &report.columns(numbers.in_report));
  }
  for (FooterScanner& scanner : scanners) {
    if (!scanner.needs_sums(columns)) continue;
    for (size_t at = 0; at < columns.size(); ++at) scanner.add_column(columns[at], summaries[at]);
  }
}

// Into one block: the hole that it leaves then takes what the app makes of the partition.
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
                            Rows& rows) {
  warm_dictionaries.clear();
  for (auto& numbers : numbers_) rows.numbers[numbers.in_layout] = numbers.column.move_out();
  if (weights_ && layout.has_weight_unit()) {
    for (double& weight : rows.numbers[numbers_[*weights_].in_layout])
      weight /= layout.weight_unit();
  }
  for (auto& texts : texts_) {
    const proto::Column& column = layout.columns(texts.in_layout);
    if (!texts.column.move_out(report.columns(texts.in_report), column,
                               rows.codes[texts.in_layout])) {
      refuse("column {} has changed since the job started", excerpt(column.name()));
    }
  }
  for (auto& [field, texts] : carried_) rows.carried.push_back(std::move(texts));
}

}  // namespace bsp::io
