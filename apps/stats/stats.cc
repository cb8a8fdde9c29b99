// Counts, sums and spreads of every column, in one step.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <array>
#include <ranges>

#include "apps/common/column_stats.h"
#include "apps/common/result_text.h"
#include "apps/common/sparse.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

constexpr uint32_t kMostFeatures = 20'000'000;  // Their result takes some 3 GB.
constexpr size_t kColumnsInSummary = 20;
constexpr std::string_view kSummaryLine =
    "{1:<{0}} {2:>10} {3:>8} {4:>12} {5:>12} {6:>12} {7:>12}\n";
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// Of the stored entries only, without the zeros.
PerFeature<Moments> measure_entries(const SparseRows& rows) {
  return PerFeature<Moments>::of(rows, [&](const auto& moments_of) {
    for (size_t i = 0; i < rows.values.size(); ++i) moments_of(i).add(rows.values[i]);
    for (size_t i = 0; i < rows.values.size(); ++i) {
      Moments& moments = moments_of(i);
      moments.add_deviation(rows.values[i] - moments.mean());
    }
  });
}

// Writes text, since a million columns as Json would take seconds and a gigabyte.
class ColumnList {
 public:
  ColumnList(Output& output, size_t count) : output_(output) {
    constexpr size_t kUsualBytes = 200;
    json_.reserve(count * kUsualBytes);
    for (const Column& column : output.schema.columns | std::views::take(kColumnsInSummary))
      name_width_ = std::max(name_width_, column.name.size());
    output.summary = fmt::format(kSummaryLine, name_width_, "column", "count", "missing", "mean",
                                 "stddev", "min", "max");
  }

  // `moments` is null for text.
  void add(std::string_view name, uint64_t count, const Moments* moments) {
    open_entry(name, count);
    std::array figures{kUnknown, kUnknown, kUnknown, kUnknown};
    if (moments != nullptr) {
      if (count > 0) {
        figures = {moments->mean(), count > 1 ? moments->sample_stddev() : kUnknown, moments->min,
                   moments->max};
      }
      append_json(json_ += ", \"sum\": ", moments->sum.value());
      append_json(json_ += ", \"mean\": ", figures[0]);
      append_json(json_ += ", \"stddev\": ", figures[1]);
      append_json(json_ += ", \"min\": ", figures[2]);
      append_json(json_ += ", \"max\": ", figures[3]);
    }
    json_ += '}';
    if (++columns_ > kColumnsInSummary) return;
    const auto show = [&](size_t i) {
      return std::isnan(figures[i]) ? "-" : fmt::format("{:.6g}", figures[i]);
    };
    add_line(name, count, {show(0), show(1), show(2), show(3)});
  }

  void add_times(const Column& column, const Moments& moments) {
    if (moments.count == 0) return add(column.name, 0, nullptr);
    const bool has_date = column.time == Column::Time::kDate;
    const auto text = [&](double seconds, std::string_view format) {
      return fmt::format(fmt::runtime(has_date ? format : "{:%T}"),
                         fmt::gmtime(static_cast<std::time_t>(std::floor(seconds))));
    };
    open_entry(column.name, moments.count);
    append_json(json_ += ", \"earliest\": ", text(moments.min, "{:%FT%T}"));
    append_json(json_ += ", \"latest\": ", text(moments.max, "{:%FT%T}"));
    json_ += '}';
    if (++columns_ > kColumnsInSummary) return;
    add_line(column.name, moments.count,
             {text(moments.mean(), "{:%F}"), "-", text(moments.min, "{:%F}"),
              text(moments.max, "{:%F}")});
  }

  void close() {
    if (columns_ > kColumnsInSummary) {
      output_.summary += fmt::format("and {} more in result.json\n", columns_ - kColumnsInSummary);
    }
    output_.members.emplace_back("columns", std::move(json_ += "\n  ]"));
  }

 private:
  void open_entry(std::string_view name, uint64_t count) {
    json_ += columns_ == 0 ? "[\n    {\"name\": " : ",\n    {\"name\": ";
    append_json(json_, name);
    json_.append(", \"count\": ").append(fmt::format_int(count).c_str());
    json_.append(", \"missing\": ").append(fmt::format_int(output_.schema.rows - count).c_str());
  }

  void add_line(std::string_view name, uint64_t count, const std::array<std::string, 4>& figures) {
    output_.summary +=
        fmt::format(kSummaryLine, name_width_, name, count, output_.schema.rows - count, figures[0],
                    figures[1], figures[2], figures[3]);
  }

  Output& output_;
  size_t name_width_ = 20;
  std::string json_;
  size_t columns_ = 0;
};

struct Stats {
  struct State {
    std::vector<Moments> columns;
    PerFeature<Moments> sparse;
    SumArray<uint64_t> missing_texts;  // Only in a fold or a bag: otherwise the schema has them.
  };
  using Partial = State;

  State init(Context& context) const {
    for (const Column& column : context.schema.columns) {
      if (!context.schema.is_sample || column.type != Column::Type::kText ||
          !column.too_many_values || column.missing == 0)
        continue;
      refuse(
          "in a fold or a bag, the gaps of '{}' cannot be counted among so many distinct values; "
          "--ignore it",
          column.name);
    }
    const uint32_t features = context.schema.sparse_features;
    if (features <= kMostFeatures) return {};
    refuse("the input has {} features, over the limit of {}", features, kMostFeatures);
  }

  void compute(const Table& table, const State&, Partial& out, Context& context) const {
    for (const std::vector<double>& cells : table.numbers)
      out.columns.push_back(Moments::of(cells));
    out.sparse = measure_entries(table.sparse);
    if (!context.schema.is_sample) return;
    out.missing_texts.resize(table.codes.size());
    for (size_t i = 0; i < table.codes.size(); ++i)
      out.missing_texts[i] = std::ranges::count(table.codes[i], kMissing);
  }

  void combine(Partial& into, const Partial& next) const {
    for (size_t i = 0; i < into.columns.size(); ++i) into.columns[i].reduce(next.columns[i]);
  }

  Next update(State& state, Partial& total, Context&) const {
    state = std::move(total);
    return Next::kConverged;
  }

  void finish(const State& state, Output& output) const {
    const Schema& schema = output.schema;
    output.result["rows"] = schema.rows;
    ColumnList list(output, schema.columns.size() + schema.sparse_features);
    for (size_t i = 0; i < schema.columns.size(); ++i) {
      const Column& column = schema.columns[i];
      if (column.time == Column::Time::kPart) continue;
      if (column.time != Column::Time::kNone) {
        list.add_times(column, state.columns[i]);
        continue;
      }
      const bool is_text = column.type == Column::Type::kText;
      const uint64_t texts = schema.is_sample ? schema.rows - state.missing_texts[i] : column.count;
      list.add(column.name, is_text ? texts : state.columns[i].count,
               is_text ? nullptr : &state.columns[i]);
    }
    const auto& [features, moments] = state.sparse;
    for (size_t i = 0, next = 0; i < schema.sparse_features; ++i) {
      Moments feature = next < features.size() && features[next] == i ? moments[next++] : Moments();
      feature.reduce(Moments::of_zeros(schema.rows - feature.count));
      list.add(fmt::format_int(i + schema.index_base).c_str(), schema.rows, &feature);
    }
    list.close();
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Stats, "stats", "Count, sum, mean, spread and range of every column");
