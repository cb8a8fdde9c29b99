#include <algorithm>
#include <limits>

#include "bsp/archive.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/time_parts.h"
#include "io/table/input.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "io/table/plan/plan_context.h"
#include "io/table/source/table_source.h"

namespace bsp::io {
namespace {

// Whether a partition that was read without the footers holds a part of one.
bool holds_part_of_footer(const proto::SurveyReport& report, const proto::SurveyHints& hints) {
  return std::ranges::any_of(report.files(), [&](const proto::FileReport& file) {
    const auto* footer = footer_of(hints, file.file());
    if (!footer) return false;
    if (footer->skips_total_rows() && file.total_rows() > 0) return true;
    const uint64_t last =
        file.trailing().empty() ? file.last_row_start() : file.trailing().rbegin()->start();
    return footer->has_start() && last >= footer->start();
  });
}

// A label or weight that the files lack is missing in every row.
void fill_absent_columns(const proto::Layout& layout, Table& table) {
  for (int at = 0; at < layout.columns_size(); ++at) {
    const proto::Column& column = layout.columns(at);
    if (column.type() == proto::Column::NUMBER) {
      table.numbers[at].resize(table.rows, std::numeric_limits<double>::quiet_NaN());
    } else if (!column.too_many_values()) {
      table.codes[at].resize(table.rows, kMissing);
    }
  }
}

// Whether a column that was read as `done` can be used as `wanted` without parsing it again.
bool satisfies(ColumnReading done, ColumnReading wanted) {
  const bool was_text = done.mode == proto::AS_TEXT || done.mode == proto::AS_SAMPLED_TEXT;
  return done == wanted || (was_text && wanted.mode == proto::AS_COUNTED_TEXT);
}

}  // namespace

// Parses one partition of the main or the validation input, again if the hints call for it.
class PartitionParser {
 public:
  PartitionParser(InputStorage storage, const proto::InputPlan& plan, uint32_t partition)
      : storage_(storage),
        plan_(plan),
        partition_(partition),
        segments_(segments_of(plan, partition)) {}

  std::string survey(const proto::SurveyHints& hints, const proto::Layout* model) {
    if (!agrees_with(hints, model)) {
      parse(hints, model);
      // Trainers keep less than the raw rows, so unpacked rows would set their peak of memory.
      if (plan_.options().use() == proto::InputOptions::LABELLED) parser_->pack();
    }
    return progress_.report.SerializeAsString();
  }

  PartitionInput finalise(const proto::Layout& layout, const proto::Layout* model) {
    if (!parser_ || !agrees_with(layout.settled(), model)) parse(layout.settled(), model);
    PartitionInput input;
    Table& table = input.table;
    table.first_row = input.lines.first_row = layout.rows_before(partition_);
    const bool is_last = partition_ + 1 == plan_.partitions();
    table.rows = (is_last ? layout.rows() : layout.rows_before(partition_ + 1)) - table.first_row;
    if (table.rows != progress_.report.rows()) {
      refuse("{} has changed since the job started", describe_partition(plan_, partition_));
    }
    table.numbers.resize(layout.columns_size());
    table.codes.resize(layout.columns_size());
    parser_->move_out(layout, layout.lines_before(partition_), input);
    if (partition_ == 0 && layout.has_edge_format()) {
      detail::Reader stored(layout.edge_format());
      detail::load(stored, input.edges.format.emplace());
    }
    if (model) fill_absent_columns(layout, table);
    fill_time_parts(model ? *model : layout, table);
    release();
    return input;
  }

  size_t bytes_held() const { return parser_ ? parser_->bytes_held() : 0; }
  void release() { parser_.reset(); }

 private:
  bool agrees_with(const proto::SurveyHints& hints, const proto::Layout* model) const {
    if (!readings_ ||
        !std::ranges::equal(*readings_, column_readings(plan_, hints, model), satisfies)) {
      return false;
    }
    if (!knew_footers_ && holds_part_of_footer(progress_.report, hints)) return false;
    if (hints.starts().empty() || segments_.empty() || !segments_.front().continues ||
        source_of(plan_).has_exact_splits)
      return true;
    const uint64_t start = hints.starts(partition_);
    const proto::SurveyReport& report = progress_.report;
    return report.has_start() ? report.start() == start : start >= report.end();
  }

  void parse(const proto::SurveyHints& hints, const proto::Layout* model) {
    release();
    readings_.reset();
    knew_footers_ = !hints.footers().empty();
    progress_ = {};
    ColumnReadings readings = column_readings(plan_, hints, model);
    ParserSetup setup{storage_, plan_, progress_, 0, hints, readings, model};
    for (const Segment& segment : segments_) setup.bytes_expected += segment.bytes;
    parser_ = source_of(plan_).make_parser(setup);
    for (const Segment& segment : segments_) {
      std::optional<uint64_t> start = segment.begin;
      if (segment.continues) {
        start = hints.starts().empty() ? std::nullopt : std::optional(hints.starts(partition_));
      }
      parser_->read(segment, start);
      if (progress_.report.has_fatal_line()) break;
    }
    parser_->finish();
    readings_ = std::move(readings);
  }

  InputStorage storage_;
  const proto::InputPlan& plan_;
  const uint32_t partition_;
  const std::vector<Segment> segments_;
  std::optional<ColumnReadings> readings_;  // Those of the last parse, which made the report.
  bool knew_footers_ = false;
  ParseProgress progress_;
  std::unique_ptr<Parser> parser_;
};

PartitionReader::PartitionReader(InputStorage storage, const proto::InputPlan& plan,
                                 uint32_t partition)
    : model_(model_of(plan)), main_(std::make_unique<PartitionParser>(storage, plan, partition)) {
  if (plan.has_validation())
    validation_ = std::make_unique<PartitionParser>(storage, plan.validation(), partition);
}

PartitionReader::~PartitionReader() = default;

std::string PartitionReader::survey(const proto::SurveyHints& hints) {
  if (!hints.has_training()) return main_->survey(hints, model_);
  BSP_CHECK(validation_ != nullptr);
  return validation_->survey(hints, &hints.training());
}

PartitionInput PartitionReader::finalise(const proto::Layout& layout) {
  PartitionInput input = main_->finalise(layout, model_);
  if (validation_) input.validation = validation_->finalise(layout.validation(), &layout).table;
  return input;
}

size_t PartitionReader::bytes_held() const {
  return main_->bytes_held() + (validation_ ? validation_->bytes_held() : 0);
}

void PartitionReader::release() {
  main_->release();
  if (validation_) validation_->release();
}

}  // namespace bsp::io
