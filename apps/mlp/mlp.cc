// A multilayer perceptron. A step is one mini-batch, to which partitions from all over the input
// give a few rows each; the master updates the parameters. With --local-steps, the partitions make
// several updates of their own, and the master averages what they arrive at.
#include <fmt/format.h>

#include "apps/common/training.h"
#include "apps/mlp/model.h"
#include "apps/mlp/state.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

struct Mlp {
  static constexpr Input kInput = Input::kLabelled;
  using Options = MlpOptions;
  using Scorer = NetworkScorer;
  using State = MlpState;
  using Partial = MlpSums;
  using Phase = MlpState::Phase;
  Options options;

  struct Data {
    MlpRows training;
    MlpRows validation;
  };

  struct Broadcast {
    Phase phase = Phase::kCount;
    MlpSpec spec;
    BatchRange range;
    std::vector<float> parameters;
    Optimizer optimizer;  // These two are for kLocal.
    std::vector<float> gradient;
  };

  // The partition's own gradient, from kGradient to kLocal.
  using Cache = SumArray<float>;

  const Model& earlier() const { return options.training.model; }
  Target target(const Schema& schema) const {
    return continued_target(schema, options.labels, Learns::kBoth, earlier());
  }

  Data load(Table training, Table validation, Context& context) const {
    const Schema& schema = context.schema;
    const Schema own = options.training.features(schema);
    const auto encode = [&](LabelledRows& rows) {
      if (earlier() && rows.table.rows > 0)
        rows.table = conform(std::move(rows.table), schema, own);
      MlpRows examples = MlpRows::encode(std::move(rows.table), own);
      examples.weight = rows.total_weight();
      examples.labels = std::move(rows.labels);
      examples.weights = std::move(rows.weights);
      return examples;
    };
    TrainingSplit split = split_rows(std::move(training), std::move(validation), target(schema),
                                     options.training, context);
    repeat_heavy_rows(split, schema);
    Data data{encode(split.training), encode(split.validation)};
    data.training.shuffle(context.random(context.partition));
    return data;
  }

  State init(Context& context) const {
    const Schema& schema = context.schema;
    options.training.check(schema, "mlp");
    options.labels.check(schema, earlier());
    State state{.rows = options.training.training_rows(schema, context.seed)};
    const Target learnt = target(schema);
    if (options.huber() && learnt.task != Task::kRegression) {
      throw InputError("--loss huber is for a regression, but this job predicts " + learnt.text());
    }
    if (earlier()) {
      TrainedNetwork trained = TrainedNetwork::read(earlier().result());
      options.check_against(trained.spec.network);
      state.spec = std::move(trained.spec);
      state.average = std::move(trained.parameters);
    } else {
      state.spec = {learnt.task, Inputs::of_columns(schema), options.network(0, learnt.outputs()),
                    label_scale(schema, learnt.task)};
    }
    return state;
  }

  static void broadcast(const State& state, Broadcast& out) {
    out.phase = state.phase;
    out.spec = state.spec;
    out.range = state.range;
    if (state.phase == Phase::kGradient) out.parameters = state.optimizer.parameters;
    if (state.phase == Phase::kValidate) out.parameters = state.average;
    if (state.phase == Phase::kReport) out.parameters = state.model();
    if (state.phase == Phase::kLocal) {
      out.optimizer = state.optimizer;
      out.gradient = state.gradient;
    }
  }

  static void restore(const Data& data, const State& state, Cache& own, Context& context) {
    if (state.phase != Phase::kLocal) return;
    measure_gradient(data.training, state.spec, state.range, state.optimizer.parameters.data(),
                     context, own);
  }

  void compute(const Data& data, Cache& own, const Broadcast& in, Partial& out,
               Context& context) const {
    const MlpRows& rows = data.training;
    out.weight = rows.weight;
    switch (in.phase) {
      case Phase::kCount:
        out.labels.add(in.spec.label_view(rows));
        out.counts = count_features(rows.sparse, rows.weights);
        return;
      case Phase::kScale:
        out.sample = rows.sample(in.spec.inputs, options.training.features(context.schema),
                                 rows.weight / in.range.weight);
        [[fallthrough]];
      case Phase::kCenter:
        return out.input_sums.add(rows.sparse, rows.weights, in.spec.inputs);
      case Phase::kGradient:
        out.loss =
            measure_gradient(rows, in.spec, in.range, in.parameters.data(), context, out.gradient);
        if (options.local_steps > 1) own = out.gradient;
        return;
      case Phase::kLocal:
        return train_locally(rows, in.spec, in.range, in.optimizer, in.gradient, own, context,
                             out.local);
      case Phase::kValidate:
        return measure(data.validation, in, MetricSums::Extent::kLoss, out.validation);
      case Phase::kReport:
        measure(data.validation, in, MetricSums::Extent::kAll, out.validation);
        return measure(rows, in, MetricSums::Extent::kLoss, out.training);
    }
  }

  static void measure(const MlpRows& rows, const Broadcast& in, MetricSums::Extent extent,
                      MetricSums& out) {
    if (rows.rows == 0) return;
    LabelView<double> view = in.spec.label_view(rows);
    std::vector<double> scores(view.outputs * rows.rows);
    score_rows(rows, in.spec, in.parameters.data(), scores.data());
    std::vector<double> clamped;
    // Outliers must not decide when to stop, either.
    if (in.range.huber && in.phase == Phase::kValidate) {
      const double limit = kHuberLimit * in.spec.labels.spread;
      for (size_t row = 0; row < rows.rows; ++row) {
        clamped.push_back(std::clamp(rows.labels[row], scores[row] - limit, scores[row] + limit));
      }
      view.labels = clamped.data();
    }
    out.add_scores(view, scores.data(), extent);
  }

  Next update(State& state, const Partial& total, Context& context) const {
    return advance(state, total, options, context);
  }

  std::string notes(const State& state, const Schema& schema) const {
    const Schema own = options.training.features(schema);
    std::string lines = options.training.differences(schema, own);
    if (state.unused_features > 0) {
      lines += earlier() ? fmt::format("Left out {} features that have no input in --model\n",
                                       state.unused_features)
                         : fmt::format("Left out the {} rarest features: see --sparse-inputs\n",
                                       state.unused_features);
    }
    if (const Inputs& inputs = state.spec.inputs; !inputs.compressed.empty()) {
      lines += fmt::format("Far outliers in {} of the features, such as {}, are compressed\n",
                           inputs.compressed.size(),
                           Encoding(own).name(inputs.numbers[inputs.compressed[0]]));
    }
    if (state.has_label_outliers) {
      lines += options.huber() ? "Far outliers in the label sway the rmse, but not the model\n"
                               : "Far outliers in the label outweigh the other rows: if they are "
                                 "errors or codes, add --loss huber\n";
    }
    return lines;
  }

  void finish(const State& state, Output& output) const {
    const Schema own = options.training.features(output.schema);
    const Target learnt = target(output.schema);
    const uint64_t batch = std::llround(state.range.weight) / state.range.batches.per_epoch();
    Json& result = output.result;
    result["rows"] = state.rows;
    result["epochs"] = state.epochs();
    if (!state.best.empty()) result["best_epoch"] = state.best_epoch;
    result["batch"] = batch;
    result["l2"] = state.optimizer.l2;
    result["training"] = state.training.json();

    output.summary =
        fmt::format("A network of {} for {}\n{}{}", fmt::join(state.spec.network.widths, "-"),
                    learnt.text(), Encoding(own).summary(), notes(state, output.schema));
    output.summary += fmt::format("Training on {} rows, {} epochs in batches of {}: {}\n",
                                  state.rows, state.epochs(), batch, state.training.text());
    report_validation(state.validation, output);
    report_ending("--epochs", output, options.tolerance > 0);
    learnt.describe(result);
    describe_network(state.spec, state.model(), own, output);
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Mlp, "mlp", "A neural network, for classes or numbers");
