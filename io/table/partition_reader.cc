#include <algorithm>

#include "io/table/columns/messages.h"
#include "io/table/columns/time_parts.h"
#include "io/table/csv/footers.h"
#include "io/table/input.h"
#include "io/table/plan/files.h"
#include "io/table/plan/model.h"
#include "io/table/plan/source.h"

namespace bsp::io {
namespace {

// Whether a column that was read one way need not be read again.
bool serves(ColumnReading done, ColumnReading wanted) {
  const bool was_text = done.mode == proto::AS_TEXT || done.mode == proto::AS_SAMPLED_TEXT;
  return done == wanted || (was_text && wanted.mode == proto::AS_COUNTED_TEXT);
}

// One partition of one input. A `model` is one that dictates the columns, or null.
class InputPartition {
 public:
  InputPartition(Storage& storage, const proto::InputPlan& plan, uint32_t partition)
      : storage_(storage),
        plan_(plan),
        partition_(partition),
        segments_(segments_of(plan, partition)) {}

  std::string survey(const proto::SurveyHints& hints, const proto::Layout* model) {
    if (!agrees_with(hints, model)) {
      parse(hints, model);
      // A trainer makes something smaller of its rows, so those that wait would be its peak.
      if (plan_.options().use() == proto::InputOptions::LABELLED) parser_->pack();
    }
    return progress_.report.SerializeAsString();
  }

  Rows finalise(const proto::Layout& layout, const proto::Layout* model) {
    if (!parser_ || !agrees_with(layout.settled(), model)) parse(layout.settled(), model);
    Rows rows;
    rows.first = layout.rows_before(partition_);
    const bool is_last = partition_ + 1 == plan_.partitions();
    rows.count = (is_last ? layout.rows() : layout.rows_before(partition_ + 1)) - rows.first;
    if (rows.count != progress_.report.rows()) {
      refuse("{} has changed since the job started", describe_partition(plan_, partition_));
    }
    rows.numbers.resize(layout.columns_size());
    rows.codes.resize(layout.columns_size());
    parser_->move_out(layout, layout.lines_before(partition_), rows);
    if (model) fill_absent_columns(layout, rows);
    fill_time_parts(model ? *model : layout, rows);
    release();
    return rows;
  }

  size_t bytes_held() const { return parser_ ? parser_->bytes_held() : 0; }
  void release() { parser_.reset(); }

 private:
  bool agrees_with(const proto::SurveyHints& hints, const proto::Layout* model) const {
    if (!readings_ ||
        !std::ranges::equal(*readings_, column_readings(plan_, hints, model), serves)) {
      return false;
    }
    if (!knew_footers_ && has_share_of_footer(progress_.report, hints)) return false;
    if (hints.starts().empty() || segments_.empty() || !segments_.front().continues) return true;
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
    parser_ = format_of(plan_).make_parser(setup);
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

  Storage& storage_;
  const proto::InputPlan& plan_;
  const uint32_t partition_;
  const std::vector<Segment> segments_;
  std::optional<ColumnReadings> readings_;  // Those of the last parse, which made the report.
  bool knew_footers_ = false;
  ParseProgress progress_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace

struct PartitionReader::Impl {
  const proto::Layout* model;
  InputPartition main;
  std::optional<InputPartition> validation;
};

PartitionReader::PartitionReader(Storage& storage, const proto::InputPlan& plan, uint32_t partition)
    : impl_(new Impl{model_of(plan), {storage, plan, partition}}) {
  if (plan.has_validation()) impl_->validation.emplace(storage, plan.validation(), partition);
}

PartitionReader::~PartitionReader() = default;

std::string PartitionReader::survey(std::string_view hints) {
  proto::SurveyHints parsed;
  BSP_CHECK(parsed.ParseFromArray(hints.data(), hints.size()));
  if (!parsed.has_training()) return impl_->main.survey(parsed, impl_->model);
  BSP_CHECK(impl_->validation.has_value());
  return impl_->validation->survey(parsed, &parsed.training());
}

Rows PartitionReader::finalise(const proto::Layout& layout) {
  Rows rows = impl_->main.finalise(layout, impl_->model);
  if (impl_->validation) {
    rows.validation =
        std::make_unique<Rows>(impl_->validation->finalise(layout.validation(), &layout));
  }
  return rows;
}

size_t PartitionReader::bytes_held() const {
  return impl_->main.bytes_held() + (impl_->validation ? impl_->validation->bytes_held() : 0);
}

void PartitionReader::release() {
  impl_->main.release();
  if (impl_->validation) impl_->validation->release();
}

std::string describe_partition(const proto::InputPlan& plan, uint32_t partition) {
  const std::vector<Segment> segments = segments_of(plan, partition);
  if (segments.empty()) return "no bytes";
  const Segment& first = segments.front();
  std::string text = fmt::format("{} bytes {}-{}", plan.files(first.file).name(), first.begin,
                                 first.begin + first.bytes);
  if (segments.size() > 1) text += " and " + counted(segments.size() - 1, "more file");
  return text;
}

}  // namespace bsp::io
