// Counts, sums and spreads of every column, in one step.
#include <fmt/format.h>

#include <span>

#include "apps/stats/moments.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

constexpr size_t kColumnsInSummary = 20;

Moments measure_column(std::span<const double> cells) {
  Moments moments;
  for (const double cell : cells) {
    if (!std::isnan(cell)) moments.add(cell);
  }
  const double mean = moments.mean();
  for (const double cell : cells) {
    if (!std::isnan(cell)) moments.add_deviation(cell - mean);
  }
  return moments;
}

// Leaves out the zeros that the rows do not store.
void measure_entries(const SparseRows& rows, std::span<Moments> features) {
  for (size_t i = 0; i < rows.indices.size(); ++i) features[rows.indices[i]].add(rows.values[i]);
  for (size_t i = 0; i < rows.indices.size(); ++i) {
    Moments& feature = features[rows.indices[i]];
    feature.add_deviation(rows.values[i] - feature.mean());
  }
}

Json describe_numbers(const std::string& name, const Moments& moments, uint64_t rows) {
  const auto given = [&](uint64_t least, double value) {
    return moments.count >= least ? Json(value) : Json();
  };
  return {{"name", name},
          {"count", moments.count},
          {"missing", rows - moments.count},
          {"sum", moments.sum.value()},
          {"mean", given(1, moments.mean())},
          {"stddev", given(2, moments.sample_stddev())},
          {"min", given(1, moments.min)},
          {"max", given(1, moments.max)}};
}

std::string tabulate(const Json& columns) {
  constexpr std::string_view kLine = "{:<20} {:>10} {:>8} {:>12} {:>12} {:>12} {:>12}\n";
  std::string text =
      fmt::format(kLine, "column", "count", "missing", "mean", "stddev", "min", "max");
  for (size_t i = 0; i < std::min(columns.size(), kColumnsInSummary); ++i) {
    const Json& column = columns[i];
    const auto number = [&](const char* key) {
      const Json value = column.value(key, Json());
      return value.is_null() ? "-" : fmt::format("{:.6g}", value.get<double>());
    };
    text += fmt::format(kLine, column["name"].get<std::string>(), column["count"].get<uint64_t>(),
                        column["missing"].get<uint64_t>(), number("mean"), number("stddev"),
                        number("min"), number("max"));
  }
  if (columns.size() > kColumnsInSummary) {
    text += fmt::format("and {} more in result.json\n", columns.size() - kColumnsInSummary);
  }
  return text;
}

struct Stats {
  struct State {
    std::vector<Moments> columns;  // The schema's, then the sparse features.
  };
  using Partial = State;

  void compute(const Table& table, const State&, Partial& out, Context& context) const {
    const size_t dense = context.schema.columns.size();
    out.columns.resize(dense + context.schema.sparse_features);
    for (size_t i = 0; i < table.numbers.size(); ++i) {
      out.columns[i] = measure_column(table.numbers[i]);
    }
    measure_entries(table.sparse, std::span(out.columns).subspan(dense));
  }

  void combine(Partial& into, const Partial& next) const {
    for (size_t i = 0; i < into.columns.size(); ++i) into.columns[i].merge(next.columns[i]);
  }

  Next update(State& state, const Partial& total, Context&) const {
    state = total;
    return Next::kConverged;
  }

  void finish(const State& state, Output& output) const {
    const Schema& schema = output.schema;
    Json columns = Json::array();
    for (size_t i = 0; i < schema.columns.size(); ++i) {
      const Column& column = schema.columns[i];
      if (column.type == Column::Type::kNumber) {
        columns.push_back(describe_numbers(column.name, state.columns[i], schema.rows));
      } else {
        columns.push_back(
            {{"name", column.name}, {"count", column.count}, {"missing", column.missing}});
      }
    }
    for (size_t i = 0; i < schema.sparse_features; ++i) {
      Moments feature = state.columns[schema.columns.size() + i];
      feature.merge(Moments::of_zeros(schema.rows - feature.count));
      columns.push_back(
          describe_numbers(std::to_string(i + schema.index_base), feature, schema.rows));
    }
    output.summary = tabulate(columns);
    output.result["rows"] = schema.rows;
    output.result["columns"] = std::move(columns);
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Stats, "stats", "Count, sum, mean, spread and range of every column");
