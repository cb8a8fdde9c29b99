// Boosted trees and random forests, grown from histograms. This file orders the steps.
#include <fmt/format.h>

#include "apps/common/encoding.h"
#include "apps/gbdt/booster.h"
#include "apps/gbdt/model_file.h"
#include "bsp/bsp.h"

namespace bsp::apps::gbdt {
namespace {

enum class Phase : uint8_t { kCount, kSample, kBin, kAssess, kGrow, kValidate };

bool averages_log_odds(const Ensemble& ensemble, Task task) {
  return ensemble.kind == EnsembleKind::kMeanMargin && task != Task::kRegression;
}

// Boosting has no optimum to converge to: the user chooses how many rounds it makes.
void report_rounds(const Booster& booster, const Options& options, Output& output) {
  const bool is_boosted = !booster.ensemble.is_forest();
  const uint64_t rounds = booster.kept_rounds;
  if (output.stopped != Next::kLimit) {
    report_ending("--trees", output);
  } else if (booster.assessed_rounds(options) < booster.last_round) {
    output.summary += fmt::format("--steps has ended the job after round {} of {}.\n",
                                  booster.assessed_rounds(options), booster.last_round);
  } else if (is_boosted && booster.kept_validation.rows > 0 &&
             booster.best_rounds == booster.last_round) {
    output.summary += "The validation loss was least after the last round: try more --trees.\n";
  }
  if (is_boosted && booster.least_loss < booster.kept_validation.loss() &&
      booster.best_rounds < rounds) {
    output.summary += fmt::format(
        "The validation loss was least, {:.6g}, after round {}: --early-stopping keeps that "
        "model.\n",
        booster.least_loss, booster.best_rounds);
  }
}

struct Gbdt {
  static constexpr Input kInput = Input::kLabelled;
  // A histogram less its sibling's must be of the same rows.
  static constexpr bool kNeedsEveryPartition = true;

  using Options = gbdt::Options;
  using Cache = PartitionCache;
  using Scorer = TreeScorer;
  Options options;

  struct State {
    Phase phase = Phase::kCount;
    SamplePlan plan;
    Booster booster;
    Next ending = Next::kLimit;
    // Until there are bins, if the input has weights. A checkpoint of release 0.1.0 ends before it.
    std::optional<ColumnCounts> weighted_counts;
  };
  // Each phase fills only what it needs.
  struct Broadcast {
    Phase phase = Phase::kCount;
    SampleRequest sample;
    Binning binning;
    std::vector<Tree> trees;
    Link link;
    TreeUpdates updates;
    HistogramRequest request;
  };
  struct Partial {
    PerFeature<ColumnCount> counts;
    LabelSums labels;
    ValueSample sample;
    RoundSums round_sums;
    Histograms histograms;
  };

  GbdtSpec make_spec(const Schema& schema) const {
    return GbdtSpec::of(schema, options.label, options.training.model);
  }

  Data load(Table training, Table validation, Context& context) const {
    const GbdtSpec spec = make_spec(context.schema);
    auto split = split_rows(std::move(training), std::move(validation), spec.target,
                            options.training, context);
    return {spec.prepare(std::move(split.training), context.schema),
            spec.prepare(std::move(split.validation), context.schema)};
  }

  State init(Context& context) const {
    options.check(context.schema);
    options.label.check(context.schema, options.training.model);
    make_spec(context.schema);
    State state{.weighted_counts = ColumnCounts()};
    state.booster.rows = options.training.training_rows(context.schema, context.seed);
    if (const Model& earlier = options.training.model) {
      state.booster.ensemble = read_ensemble(earlier.result());
      const Ensemble& ensemble = state.booster.ensemble;
      if (averages_log_odds(ensemble, Target::read(earlier.result()).task)) {
        refuse(
            "--model is a forest of release 0.1.0, which averages log-odds and cannot take trees "
            "that give probabilities: train a new forest without --model");
      }
      if (ensemble.is_forest() != options.forest) {
        throw InputError(options.forest ? "--model is boosted: leave out --forest"
                                        : "--model is a random forest: add --forest");
      }
    }
    return state;
  }

  void broadcast(const State& state, Broadcast& out) const {
    const Booster& booster = state.booster;
    out.phase = state.phase;
    out.link = booster.link;
    out.updates = booster.updates;
    if (state.phase == Phase::kSample) {
      out.sample = {state.plan.feature_plans, booster.totals().mean_weight()};
    } else if (state.phase == Phase::kBin) {
      out.binning = booster.binning;
      out.trees = booster.ensemble.trees;
    } else if (state.phase == Phase::kGrow) {
      out.request = booster.request();
    } else if (state.phase == Phase::kValidate) {
      Ensemble kept = booster.ensemble.first_rounds(booster.kept_rounds);
      out.link.scale = static_cast<float>(kept.scale());
      out.trees = std::move(kept.trees);
    }
  }

  void restore(const Data& data, const State& state, PartitionCache& cache, Context&) const {
    if (state.phase < Phase::kAssess) return;
    const Booster& booster = state.booster;
    cache.rebuild(data, booster.binning, booster.ensemble.trees, booster.link,
                  booster.grower ? &*booster.grower : nullptr);
  }

  bool needs_data(const PartitionCache& cache) const { return !cache.is_built(); }

  bool accumulates(const Broadcast& in) const { return in.phase == Phase::kGrow; }

  void compute(const Data& data, PartitionCache& cache, const Broadcast& in, Partial& out,
               Context& context) const {
    const GbdtRows& training = data.training;
    const auto weights = [&]() -> std::span<const float> {
      if (!weight_column(context.schema)) return {};
      return training.weights;
    };
    switch (in.phase) {
      case Phase::kCount: {
        const Target target = make_spec(context.schema).target;
        out.counts.values = count_columns(training.rows, weights());
        for (const ColumnCount& count : out.counts.values)
          out.counts.features.push_back(count.cells.feature);
        return out.labels.add<float>({target.task, target.outputs(), training.rows.count,
                                      training.labels.data(), training.weights.data()});
      }
      case Phase::kSample:
        return take_sample(training.rows, weights(), in.sample, context.seed, training.first_row,
                           out.sample);
      case Phase::kBin:
        cache.rebuild(data, in.binning, in.trees, in.link, nullptr);
        [[fallthrough]];
      case Phase::kAssess:
        cache.follow(in.updates, in.link);
        return cache.assess(in.link, out.round_sums);
      case Phase::kGrow:
        cache.follow(in.updates, in.link);
        return cache.add_nodes(in.request, context.partitions, out.histograms);
      case Phase::kValidate:
        return validate(cache.is_built() ? cache.validation() : data.validation, in.trees, in.link,
                        out.round_sums.validation);
    }
  }

  void plan_bins(State& state, Partial& total, const Schema& schema) const {
    const GbdtSpec spec = make_spec(schema);
    Booster& booster = state.booster;
    if (state.phase == Phase::kCount) {
      booster.start(options, spec, total.labels);
      if (weight_column(schema)) state.weighted_counts = total.counts.values;
      state.plan =
          plan_sample(std::move(total.counts.values), spec.features, booster.weight, options.bins);
      state.phase = Phase::kSample;
    } else {
      booster.binning = Binning::from(state.plan, std::move(total.sample),
                                      state.weighted_counts.value_or(ColumnCounts()), spec.features,
                                      booster.totals());
      state.plan.feature_plans = {};
      if (state.weighted_counts) state.weighted_counts->clear();
      state.phase = Phase::kBin;
    }
  }

  Next update(State& state, Partial& total, Context& context) const {
    Booster& booster = state.booster;
    if (!state.weighted_counts &&
        label_unit(context.schema, booster.link.task, options.training.model) != 1) {
      refuse(
          "release 0.1.0 made this checkpoint, and lost the digits of such small labels: start the "
          "job anew");
    }
    booster.last_round = options.earlier_rounds() + options.trees;
    std::optional<Next> ending;
    switch (state.phase) {
      case Phase::kCount:
      case Phase::kSample:
        plan_bins(state, total, context.schema);
        return Next::kSetUp;
      case Phase::kBin:
      case Phase::kAssess:
        ending = booster.take_round_sums(options, total.round_sums, context);
        break;
      case Phase::kGrow:
        booster.take_histograms(options, total.histograms, context);
        break;
      case Phase::kValidate:
        booster.kept_validation =
            booster.metrics(total.round_sums.validation, options, context.schema);
        // Only a checkpoint whose limits have since been raised has more to do.
        if (state.ending != Next::kLimit || context.step == context.step_limit ||
            booster.assessed_rounds(options) == booster.last_round) {
          return state.ending;
        }
    }
    state.phase = booster.grower ? Phase::kGrow : Phase::kAssess;
    if (booster.kept_rounds == 0) return Next::kSetUp;
    if (!options.training.validates(context.schema)) return ending.value_or(Next::kContinue);
    // The last step that --steps allows is kept for the validation.
    if (ending || context.step + 1 == context.step_limit) {
      state.ending = ending.value_or(Next::kLimit);
      state.phase = Phase::kValidate;
    }
    return Next::kContinue;
  }

  void finish(const State& state, Output& output) const {
    const GbdtSpec spec = make_spec(output.schema);
    const Booster& booster = state.booster;
    const Ensemble ensemble = booster.ensemble.first_rounds(booster.kept_rounds);
    output.result["rows"] = booster.rows;
    spec.target.describe(output.result);
    output.result["training"] = booster.kept_training.json();
    output.summary =
        fmt::format("{} of {} trees for {}, on {} features and {} rows\n",
                    options.forest ? "Random forest" : "Boosted model", ensemble.trees.size(),
                    spec.target.text(),
                    spec.features.columns.size() + spec.features.sparse_features, booster.rows);
    if (options.training.model) output.summary += unknown_to_model(output.schema, spec.features);
    if (state.plan.too_rare > 0) {
      output.summary += fmt::format("Left out: {} features rarer than the commonest {}\n",
                                    state.plan.too_rare, kMostSparseFeatures);
    }
    output.summary += fmt::format("Training: {}\n", booster.kept_training.text());
    report_validation(booster.kept_validation, output);
    describe(ensemble, spec.label_unit, spec.features, output);
    describe_columns(spec.features, output.result);
    export_xgboost(ensemble, spec, output);
    if (averages_log_odds(ensemble, spec.target.task)) {
      output.summary +=
          "Release 0.1.0 began this forest, so it averages log-odds. Train it anew for true "
          "probabilities.\n";
    }
    report_rounds(booster, options, output);
  }
};

}  // namespace
}  // namespace bsp::apps::gbdt

BSP_APP(bsp::apps::gbdt::Gbdt, "gbdt", "Gradient-boosted trees and random forests");
