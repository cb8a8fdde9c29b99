// Least squares and ridge: by one QR factorisation of all rows, or for a wide model by iterating.
#include <fmt/format.h>

#include "apps/linear/trainer.h"
#include "apps/linreg/least_squares.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

// The factorisation's cost grows with the square of the features. A small input can afford more.
constexpr size_t kAlwaysQr = 256;
constexpr size_t kQrIfSmall = 1000;
constexpr double kSmall = 2e10;
constexpr size_t kWidestQr = 4000;
// A pass to refine the model is made where it costs next to nothing, or where rounding may cost
// digits.
constexpr double kCellsToRefine = 3e6;
constexpr double kConditionToRefine = 1e4;
constexpr size_t kFeaturesInSummary = 20;

// A category that training lacked would be predicted like the one that the others are compared
// with. It gets the column's mean effect instead, which is returned. That is also the weight of the
// categories that only held-out rows have.
double fill_unseen(const TextFeatures& text, std::span<const double> shares, LinearModel& model) {
  std::vector<double>& weights = model.weights[0];
  double effect = 0;
  for (size_t j = text.first; j < text.end; ++j) effect += shares[j] * weights[j];
  for (size_t j = text.first; j < text.end; ++j) weights[j] = shares[j] == 0 ? effect : weights[j];
  return effect;
}

std::string tabulate(const LeastSquares& fit, const Encoding& encoding) {
  const auto line = [](std::string_view name, double weight, double error) {
    return fmt::format("{:<24} {:>13.6g} {:>15}\n", name, weight,
                       std::isnan(error) ? "-" : fmt::format("{:.6g}", error));
  };
  std::string text = fmt::format("{:<24} {:>13} {:>15}\n", "", "weight", "standard error") +
                     line("(intercept)", fit.model.intercepts[0], fit.intercept_error);
  for (size_t j = 0; j < std::min(encoding.width(), kFeaturesInSummary); ++j) {
    text += line(encoding.name(j), fit.model.weights[0][j], fit.errors[j]);
  }
  if (encoding.width() > kFeaturesInSummary) {
    text += fmt::format("and {} more in result.json\n", encoding.width() - kFeaturesInSummary);
  }
  return text;
}

// Each type holds what either solver needs; the other's part stays empty.
struct Linreg {
  static constexpr Input kInput = Input::kLabelled;
  static constexpr bool kNeedsEveryPartition = true;

  struct Options {
    LinearTrainer trainer{{.learns = Learns::kNumbers, .l2 = 0}};
    std::string solver = "auto";

    void declare(Flags& flags) {
      flags.add("solver", solver, "Only qr gives standard errors; auto takes it for few features")
          .one_of({"auto", "qr", "iterative"});
      trainer.options.declare(flags);
    }
  } options;

  enum class Phase : uint8_t { kIterate, kFactorise, kRefine, kValidate };

  using Scorer = LinearScorer;
  using Cache = LinearTrainer::Cache;

  struct Data {
    LinearTrainer::Data iterative;
    DesignRows training;
    DesignRows validation;
  };
  struct State {
    Phase phase = Phase::kIterate;
    LinearTrainer::State iterative;
    uint64_t rows = 0;
    LeastSquares fit;
    Metrics validation;
  };
  struct Broadcast {
    Phase phase = Phase::kIterate;
    LinearTrainer::Broadcast iterative;
    LinearModel model;
    std::vector<double> means;  // For kValidate.
  };
  struct Partial {
    LinearTrainer::Partial iterative;
    RFactor factor;
    Residuals residuals;
    Sum<double> weight;
    MetricSums validation;
  };

  const LinearOptions& linear() const { return options.trainer.options; }

  bool iterates(const Schema& schema) const {
    const size_t width = Encoding(schema).width();
    const bool has_rounds = linear().l1 > 0 || linear().training.patience > 0;
    if (options.solver == "qr") {
      if (has_rounds) refuse("--l1 and --early-stopping rule out --solver qr");
      if (width <= kWidestQr) return false;
      refuse("--solver qr takes at most {} features, not {}", kWidestQr, width);
    }
    const bool is_small = width <= kQrIfSmall && std::pow(width, 2) * schema.rows <= kSmall;
    return options.solver == "iterative" || has_rounds || !(width <= kAlwaysQr || is_small);
  }

  Data load(Table training, Table validation, Context& context) const {
    const Schema& schema = context.schema;
    if (iterates(schema))
      return {options.trainer.load(std::move(training), std::move(validation), context)};
    TrainingSplit split = split_rows(std::move(training), std::move(validation),
                                     linear().target(schema), linear().training, context);
    Data data{{}, {std::move(split.training)}, {std::move(split.validation)}};
    for (DesignRows* own : {&data.training, &data.validation}) {
      own->sparse = Encoding(schema).take_sparse(own->rows.table);
    }
    return data;
  }

  State init(Context& context) const {
    return {iterates(context.schema) ? Phase::kIterate : Phase::kFactorise,
            options.trainer.init(context),
            linear().training.training_rows(context.schema, context.seed)};
  }

  void broadcast(const State& state, Broadcast& out) const {
    out.phase = state.phase;
    out.model = state.fit.model;
    if (state.phase == Phase::kValidate) out.means = state.fit.means();
    if (state.phase == Phase::kIterate) options.trainer.broadcast(state.iterative, out.iterative);
  }

  void restore(const Data& data, const State& state, Cache& cache, Context& context) const {
    options.trainer.restore(data.iterative, state.iterative, cache, context);
  }

  void compute(const Data& data, Cache& cache, const Broadcast& broadcast, Partial& out,
               Context& context) const {
    if (broadcast.phase == Phase::kIterate) {
      return options.trainer.compute(data.iterative, cache, broadcast.iterative, out.iterative,
                                     context);
    }
    const DesignMatrix design(context.schema);
    if (broadcast.phase == Phase::kRefine) {
      out.residuals = design.residuals(data.training, broadcast.model);
      return;
    }
    if (broadcast.phase == Phase::kFactorise) {
      out.factor = design.factorise(data.training);
      out.weight = data.training.rows.total_weight();
      return;
    }
    const auto& [table, labels, weights] = data.validation.rows;
    std::vector<double> scores(table.rows);
    LinearModel model = broadcast.model;
    for (const TextFeatures& text : design.encoding.text_features()) {
      model.fold_in(text, fill_unseen(text, broadcast.means, model));
    }
    model.score(table, data.validation.sparse, design.encoding, scores.data());
    out.validation.add_scores<double>({Task::kRegression, 1, table.rows, labels.data(),
                                       weights.empty() ? nullptr : weights.data()},
                                      scores.data(), MetricSums::Extent::kAll);
  }

  Next update(State& state, const Partial& total, Context& context) const {
    if (state.phase == Phase::kIterate)
      return options.trainer.update(state.iterative, total.iterative, context);
    if (state.phase == Phase::kValidate) {
      state.validation = total.validation.metrics(Task::kRegression);
      state.validation.record(context, "validation_");
      return Next::kConverged;
    }
    const DesignMatrix design(context.schema);
    if (state.phase == Phase::kRefine) {
      state.fit.refine(design, total.residuals);
    } else {
      state.fit = LeastSquares::solve(total.factor, design, total.weight, linear().l2.value_or(0));
      context.metric("rmse", state.fit.rmse);
      state.phase = Phase::kRefine;
      const auto cells = static_cast<double>(state.rows * design.shifts.size());
      if (cells <= kCellsToRefine || state.fit.solver.condition > kConditionToRefine)
        return Next::kSetUp;
    }
    state.phase = Phase::kValidate;
    return linear().training.validates(context.schema) ? Next::kSetUp : Next::kConverged;
  }

  void finish(const State& state, Output& output) const {
    Json& result = output.result;
    result["solver"] = state.phase == Phase::kIterate ? "iterative" : "qr";
    if (state.phase == Phase::kIterate) {
      options.trainer.finish(state.iterative, output);
      output.summary += "The iterative solver gives no standard errors; --solver qr does.\n";
      return;
    }
    const LeastSquares& fit = state.fit;
    const Encoding encoding(output.schema);
    const Target target = linear().target(output.schema);
    std::vector<std::string> redundant;
    for (size_t j = 0; j < encoding.width(); ++j) {
      if (!fit.solver.is_kept(1 + j)) redundant.push_back(encoding.name(j));
    }
    result["rows"] = state.rows;
    result["rmse"] = fit.rmse;
    result["residual_sd"] = fit.residual_sd;
    result["r_squared"] = fit.r_squared;
    result["l2"] = linear().l2.value_or(0);
    result["redundant"] = redundant;

    output.summary =
        fmt::format("Linear model of {} on {} features and {} rows\n{}{}", target.text(),
                    encoding.width(), state.rows, encoding.summary(), tabulate(fit, encoding));
    output.summary +=
        listing("Constant or collinear with earlier features, so left at 0", redundant);
    output.summary += fmt::format("rmse {:.6g}, R squared {:.6g}\n", fit.rmse, fit.r_squared);
    if (linear().training.model)
      output.summary += "The QR solver needs no start, so --model was not used.\n";
    report_validation(state.validation, output);
    target.describe(result);
    result["intercept_standard_error"] = fit.intercept_error;
    LinearModel model = fit.model;
    const std::vector<double> means = fit.means();
    for (const TextFeatures& text : encoding.text_features()) {
      result["unseen"][text.column] = fill_unseen(text, means, model);
      result["format"] = 2;  // A release that reads only format 1 would pass over `unseen`.
    }
    model.describe(output);
    append_json(output.members.emplace_back("standard_errors", "").second, fit.errors);
    encoding.describe(output);
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Linreg, "linreg", "Least squares and ridge regression, with standard errors");
