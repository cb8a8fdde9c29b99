// Scores rows with the model of any app that offers a Scorer.
#include <fmt/format.h>

#include <set>

#include "apps/common/labels.h"
#include "apps/common/metrics.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

// All that is kept of a partition.
struct Scored {
  uint64_t rows = 0;
  std::vector<double> outputs;  // As Scorer::score() leaves them.
  std::vector<Texts> carried;
  std::vector<double> labels;  // Empty if the input has none; NaN where a row has no usable one.
  std::vector<double> weights;
};

bool has_labels(const Signature& signature, const Schema& schema) {
  const auto label = schema.find(Column::Role::kLabel);
  return !signature.label.empty() && label && schema.columns[*label].count > 0;
}

std::vector<std::string> header(const Signature& signature, const Schema& schema) {
  std::vector<std::string> names = schema.carried;
  names.emplace_back("prediction");
  for (const std::string& name : signature.classes) names.push_back("probability_" + name);
  names.insert(names.end(), signature.extras.begin(), signature.extras.end());
  return names;
}

// Only the metrics need them, so a bad one keeps no row from being scored.
void take_weights(Table& table, const Schema& schema, Scored& scored) {
  const auto place = schema.find(Column::Role::kWeight);
  if (!place || schema.columns[*place].count == 0) return;
  scored.weights = std::move(table.numbers[*place]);
  for (size_t row = 0; row < scored.weights.size(); ++row) {
    if (!(scored.weights[row] >= 0)) scored.labels[row] = std::numeric_limits<double>::quiet_NaN();
  }
}

void measure(const Scored& scored, const Target& target, MetricSums& out) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < scored.labels.size(); ++row) {
    if (!std::isnan(scored.labels[row])) rows.push_back(row);
  }
  const auto select = [&](const std::vector<double>& values, size_t first, size_t arrays) {
    std::vector<double> chosen;
    chosen.reserve(arrays * rows.size());
    for (size_t k = first; k < first + arrays && !values.empty(); ++k) {
      for (const size_t row : rows) chosen.push_back(values[k * scored.rows + row]);
    }
    return chosen;
  };
  const auto labels = select(scored.labels, 0, 1);
  const auto weights = select(scored.weights, 0, 1);
  const auto predictions =
      select(scored.outputs, target.task == Task::kBinary ? 1 : 0, target.outputs());
  out.add_predictions<double>({target.task, target.outputs(), rows.size(), labels.data(),
                               weights.empty() ? nullptr : weights.data()},
                              predictions.data(), MetricSums::Extent::kAll);
}

struct Predict {
  static constexpr Input kInput = Input::kScored;
  static constexpr bool kNeedsEveryPartition = true;

  struct Options {
    Model model;

    void declare(Flags& flags) {
      flags.add("model", model, "The output of the job that trained it").required();
      flags.add("plugin", model.plugin, "The library of that app, unless it is a bundled one")
          .path();
    }
  } options;

  struct State {
    Metrics metrics;
  };
  using Partial = MetricSums;

  const Signature& signature() const { return options.model.scorer().signature; }

  State init(Context& context) const {
    std::set<std::string> seen;
    for (const std::string& name : header(signature(), context.schema)) {
      if (seen.insert(name).second) continue;
      refuse("the part files would have two columns named '{}'", name);
    }
    return {};
  }

  Scored load(Table table, Context& context) const {
    Scored scored{.rows = table.rows,
                  .outputs = std::vector<double>(table.rows * signature().outputs()),
                  .carried = std::exchange(table.carried, {})};
    if (has_labels(signature(), context.schema)) {
      scored.labels = Target::of(signature()).labels(table, context.schema);
      take_weights(table, context.schema, scored);
    }
    table.numbers.resize(signature().features.columns.size());
    table.codes.resize(table.numbers.size());
    if (table.rows > 0) options.model.scorer().score(std::move(table), scored.outputs);
    return scored;
  }

  void compute(const Scored& scored, const State&, MetricSums& out, Context&) const {
    if (!scored.labels.empty()) measure(scored, Target::of(signature()), out);
  }

  Next update(State& state, const MetricSums& total, Context& context) const {
    state.metrics = total.metrics(Target::of(signature()).task);
    state.metrics.record(context, "");
    return Next::kConverged;
  }

  void write(const Scored& scored, const State&, PartFile& file, Context& context) const {
    const Signature& model = signature();
    for (const std::string& name : header(model, context.schema)) file.cell(name);
    file.end_row();
    for (size_t row = 0; row < scored.rows; ++row) {
      const auto output = [&](size_t k) { return scored.outputs[k * scored.rows + row]; };
      for (const Texts& column : scored.carried) file.cell(column[row]);
      size_t best = 0;
      for (size_t k = 1; k < model.classes.size(); ++k) best = output(k) > output(best) ? k : best;
      if (!model.classes.empty()) file.cell(model.classes[best]);
      for (size_t k = 0; k < model.outputs(); ++k) file.cell(output(k));
      file.end_row();
    }
  }

  void finish(const State& state, Output& output) const {
    const Schema& schema = output.schema;
    const std::string app = options.model.result().at("app");
    output.result["rows"] = schema.rows;
    output.result["model"] = app;
    output.result["columns"] = header(signature(), schema);
    output.summary =
        fmt::format("Scored {} rows with a model of {}, into part-*.csv\n", schema.rows, app);
    if (!has_labels(signature(), schema)) return;

    const Metrics& metrics = state.metrics;
    Json figures = metrics.json();
    figures.erase("rows");
    output.result["labelled_rows"] = metrics.rows;
    output.result.update(figures);
    if (!figures.empty()) {
      output.summary += fmt::format("On {} labelled rows: {}\n", metrics.rows, metrics.text());
    }
    const Column& label = label_column(schema);
    if (label.count > metrics.rows) {
      output.summary +=
          fmt::format("The metrics leave out {} rows whose '{}' the model does not know{}\n",
                      label.count - metrics.rows, label.name,
                      signature().weight.empty() ? "" : ", or whose weight is missing or negative");
    }
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Predict, "predict", "Scores rows with a model that another job has trained");
