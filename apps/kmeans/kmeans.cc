// k-means. A few passes draw candidates, favouring rows far from those drawn before (k-means||).
// The master clusters the candidates, each weighing as much as the rows nearest to it, and Lloyd's
// algorithm goes on from there.
#include <fmt/format.h>

#include "apps/common/sparse.h"
#include "apps/kmeans/kmeans_run.h"
#include "apps/kmeans/model.h"
#include "bsp/bsp.h"

namespace bsp::apps {
namespace {

constexpr uint64_t kLeastDrawnInPass = 64;
// The most rows in a candidate's mean. A mean of all its rows could have as many distinct entries
// as the input.
constexpr size_t kRowsInSparseMean = 256;

// Of all centers together. Each process holds several copies, and result.json spells them out.
constexpr uint64_t kMostCells = 50'000'000;
// Fewer cells take too little memory to round them for.
constexpr uint64_t kLeastNarrowedCells = 1'000'000;
constexpr double kHeaviest = 1e15;  // Times a squared distance, it must not overflow.

// Features are not scaled, so a time in seconds would decide the clusters alone.
void refuse_times(const Schema& schema) {
  for (const Column& column : schema.columns) {
    const bool is_time =
        column.time == Column::Time::kDate || column.time == Column::Time::kTimeOfDay;
    if (!is_time || !is_feature(column, schema)) continue;
    refuse(
        "'{}' holds dates or times, whose seconds would outweigh all other columns; "
        "leave it out with --ignore, or make categories of it with --categorical",
        column.name);
  }
}

// Throws an InputError at options that do not suit each other or the input.
void check_options(const KmeansOptions& options, const Schema& schema) {
  options.training.check(schema, "kmeans");
  if (options.k.value_or(options.clusters()) != options.clusters()) {
    refuse("--k {} differs from the {} centers of --model", *options.k, options.clusters());
  }
  if (const Column* weight = weight_column(schema); weight && weight->max > kHeaviest) {
    refuse("the weights in '{}' are above {:g}; rescale them", weight->name, kHeaviest);
  }
  const Schema own = options.training.features(schema);
  refuse_times(own);
  const Points shape = Points::none(Encoding(own));
  if (shape.width > kMostCells) {
    refuse("the input has {} features, over the limit of {}; hash them into fewer", shape.width,
           kMostCells);
  }
  const size_t width = own.sparse ? shape.dense_width : shape.width;
  if (options.clusters() * width > kMostCells) {
    refuse("{} centers of {} features are more than {} numbers; lower --k", options.clusters(),
           width, kMostCells);
  }
}

struct WeightedPoints {
  Points points;
  std::vector<double> weights;  // Empty if each weighs 1.

  static WeightedPoints encode(Table table, const Schema& schema, const KmeansOptions& options) {
    const Schema own = options.training.features(schema);
    WeightedPoints rows;
    if (table.rows > 0) {
      rows.weights = row_weights(table, schema);
      if (options.training.model) table = conform(std::move(table), schema, own);
    }
    rows.points = Points::encode(table, own);
    table = {};
    if (schema.rows * rows.points.dense_width >= kLeastNarrowedCells) {
      rows.points.narrow_if_harmless(options.clusters());
    }
    return rows;
  }

  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

struct Kmeans {
  static constexpr Input kInput = Input::kWeighted;
  // Without its rows, a cluster would be taken for empty.
  static constexpr bool kNeedsEveryPartition = true;
  using Scorer = ClusterScorer;
  using Options = KmeansOptions;
  using Partial = KmeansSums;
  using Phase = KmeansRun::Phase;
  Options options;

  struct Data {
    uint64_t first_row = 0;
    WeightedPoints training;
    WeightedPoints validation;
  };

  struct State {
    uint64_t rows = 0;
    KmeansRun run;
    uint32_t finished_runs = 0;
    Clustering best;  // The best of the finished runs.
  };

  struct Broadcast {
    Phase phase = Phase::kDraw;
    Centers centers;  // While seeding, the new candidates.
    uint64_t known_candidates = 0;
    std::vector<double> candidate_cells;  // To weigh: the dense features of them all.
    double drift = 0;
    uint64_t rows_wanted = 0;
  };

  using Cache = std::vector<Nearest>;

  uint64_t drawn_in_pass() const { return std::max(2 * options.clusters(), kLeastDrawnInPass); }

  Data load(Table training, Table validation, Context& context) const {
    options.training.hold_out(training, validation, context.seed);
    level_constants(training, context.schema);
    return {training.first_row,
            WeightedPoints::encode(std::move(training), context.schema, options),
            WeightedPoints::encode(std::move(validation), context.schema, options)};
  }

  State init(Context& context) const {
    check_options(options, context.schema);
    const Schema own = options.training.features(context.schema);
    KmeansRun run{.candidates = Points::none(Encoding(own))};
    if (options.training.model) {
      run.phase = Phase::kLloyd;
      run.next_centers = read_centers(options.training.model.result());
      convert_units(read_columns(options.training.model.result()), own, run.next_centers);
    }
    return {options.training.training_rows(context.schema, context.seed), std::move(run)};
  }

  void broadcast(const State& state, Broadcast& out) const {
    const KmeansRun& run = state.run;
    out.phase = run.phase;
    if (run.phase == Phase::kLloyd) {
      out.centers.assign(run.next_centers);
      out.drift = run.drift;
      out.rows_wanted = run.empty_clusters;
      return;
    }
    out.centers.assign(run.candidates, run.known_candidates, run.candidates.rows);
    out.known_candidates = run.known_candidates;
    if (run.phase == Phase::kDraw) out.rows_wanted = drawn_in_pass();
    if (run.phase == Phase::kWeigh) out.candidate_cells = run.candidates.dense;
  }

  // In Lloyd's rounds the cache only saves time, so it may start empty.
  void restore(const Data& data, const State& state, Cache& nearest, Context&) const {
    const KmeansRun& run = state.run;
    nearest.assign(data.training.points.rows, {});
    Centers centers;
    for (uint64_t first = 0; first < run.known_candidates; first += drawn_in_pass()) {
      centers.assign(run.candidates, first,
                     std::min(first + drawn_in_pass(), run.known_candidates));
      find_nearer(data.training.points, centers, static_cast<int32_t>(first), nearest);
    }
  }

  void compute(const Data& data, Cache& nearest, const Broadcast& in, Partial& out,
               Context& context) const {
    const Points& points = data.training.points;
    const std::vector<double>& weights = data.training.weights;
    out.entries = points.sparse.indices.size();
    if (in.phase == Phase::kLloyd) {
      out.inertia = out.clusters.add(points, weights, in.centers, in.drift, nearest);
      validate(data.validation, in.centers, out);
    } else {
      const bool starts_run = in.known_candidates + in.centers.count == 0;
      if (starts_run) std::ranges::fill(nearest, Nearest{});
      find_nearer(points, in.centers, static_cast<int32_t>(in.known_candidates), nearest);
    }
    if (in.phase == Phase::kWeigh) {
      const size_t count = in.known_candidates + in.centers.count;
      add_up(points, nearest, out.clusters.accumulator(count, in.candidate_cells, weights));
      if (points.has_sparse()) {
        out.clusters.sparse.assign(points, weights, nearest, count,
                                   kRowsInSparseMean / context.partitions + 1);
      }
      std::ranges::fill(nearest, Nearest{});
    }
    if (in.rows_wanted > 0) draw(data, nearest, in.rows_wanted, out.sample, context);
  }

  static void validate(const WeightedPoints& rows, const Centers& centers, Partial& out) {
    std::vector<Nearest> nearest(rows.points.rows);
    find_nearer(rows.points, centers, 0, nearest);
    for (size_t row = 0; row < nearest.size(); ++row) {
      out.validation_inertia += rows.weight(row) * nearest[row].distance;
    }
  }

  // A row's chance grows with its weight and, once there are centers, its squared distance.
  static void draw(const Data& data, const Cache& nearest, uint64_t count, PointSample& sample,
                   const Context& context) {
    sample.limit = count;
    for (size_t row = 0; row < nearest.size(); ++row) {
      const double chance =
          data.training.weight(row) * (nearest[row].center < 0 ? 1 : nearest[row].distance);
      const uint64_t number = data.first_row + row;
      if (chance > 0) sample.offer({context.random(number).uniform() / chance, number});
    }
    sample.fetch(data.training.points, data.first_row);
  }

  Next update(State& state, const Partial& total, Context& context) const {
    KmeansRun& run = state.run;
    if (run.phase != Phase::kLloyd) {
      if (context.schema.sparse)
        check_width(context.schema.sparse_features, total.entries,
                    options.clusters() * sizeof(double));
      run.phase == Phase::kDraw ? run.add_candidates(total.sample.points, options)
                                : run.seed(total, options, context);
      return state.finished_runs == 0 ? Next::kSetUp : Next::kContinue;
    }
    const double share = (run.rounds + 1.0) / (options.iterations + 1.0);
    // Only without a tolerance is it known how many rounds a run takes.
    if (options.tolerance == 0 || options.restarts > 1)
      context.metric("progress", (state.finished_runs + share) / options.restarts);
    const Next ending = run.end_round(total, options, context);
    if (ending == Next::kContinue) return ending;
    run.kept.ending = ending;
    if (run.kept.beats(state.best, options)) state.best = std::move(run.kept);
    run = {.candidates = run.candidates.without_rows()};
    return ++state.finished_runs < options.restarts ? Next::kContinue : state.best.ending;
  }

  void finish(const State& state, Output& output) const {
    const Clustering& best =
        state.run.kept.beats(state.best, options) ? state.run.kept : state.best;
    const Schema own = options.training.features(output.schema);
    const Encoding encoding(own);
    const uint64_t rows = state.rows;
    Json& result = output.result;
    result["rows"] = rows;
    result["inertia"] = best.inertia;
    result["iterations"] = best.rounds;
    result["sizes"] = weight_column(output.schema)

                          ? Json(best.sizes)
                          : Json(std::vector<uint64_t>(best.sizes.begin(), best.sizes.end()));
    output.summary = fmt::format(
        "{} clusters{} of {} rows with {} features\n{}Inertia {:.9g} after {} rounds{}\n",
        best.sizes.size(),
        best.sizes.size() < options.clusters() ? " (there are no more distinct rows)" : "", rows,
        encoding.width(), encoding.summary(), best.inertia, best.rounds,
        state.finished_runs > 1 ? fmt::format(", the best of {} runs", state.finished_runs) : "");
    output.summary += options.training.differences(output.schema, own);
    if (const uint64_t held = output.schema.rows - rows + output.schema.validation_rows; held > 0) {
      result["validation"] = {{"rows", held}, {"inertia", best.validation_inertia}};
      output.summary +=
          fmt::format("Validation on {} rows: inertia {:.9g}\n", held, best.validation_inertia);
    }
    report_ending("--iterations", output);
    describe_centers(best.centers, own, output);
  }
};

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Kmeans, "kmeans", "k-means clustering");
