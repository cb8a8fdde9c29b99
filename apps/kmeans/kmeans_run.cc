#include "apps/kmeans/kmeans_run.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace bsp::apps {
namespace {

constexpr size_t kMostRestarts = 16;
constexpr size_t kMostRounds = 30;
// Points times centers times features, over all restarts: about a tenth of a second.
constexpr double kRestartBudget = 3e7;

size_t draw(std::span<const double> cumulative, Random& random) {
  const double target = random.uniform() * cumulative.back();
  return std::upper_bound(cumulative.begin(), cumulative.end() - 1, target) - cumulative.begin();
}

// Each center is the best of a few draws, in which far and heavy points are the likeliest.
Points greedy_kmeans_plus_plus(const Points& points, std::span<const double> weights, size_t k,
                               Random& random) {
  const auto draws = static_cast<size_t>(2 + std::bit_width(k));
  Points centers = points.without_rows();
  std::vector<double> center(points.width);
  std::vector<double> costs(points.rows, std::numeric_limits<double>::infinity());
  std::vector<double> trial(points.rows);
  std::vector<double> best(points.rows);
  std::vector<double> cumulative(points.rows);
  std::partial_sum(weights.begin(), weights.end(), cumulative.begin());
  for (size_t chosen = 0; chosen < k && cumulative.back() > 0; ++chosen) {
    size_t winner = 0;
    double least_cost = std::numeric_limits<double>::infinity();
    for (size_t left = chosen == 0 ? 1 : draws; left > 0; --left) {
      const size_t drawn = draw(cumulative, random);
      points.expand(drawn, center.data());
      measure_distances(points, center.data(), trial.data());
      double cost = 0;
      for (size_t row = 0; row < points.rows; ++row) {
        trial[row] = std::min(costs[row], weights[row] * trial[row]);
        cost += trial[row];
      }
      if (cost >= least_cost) continue;
      least_cost = cost;
      best.swap(trial);
      winner = drawn;
    }
    centers.append(points, winner);
    costs.swap(best);
    std::partial_sum(costs.begin(), costs.end(), cumulative.begin());
  }
  return centers;
}

// Returns the inertia.
double lloyd(const Points& points, std::span<const double> weights, Points& means) {
  Centers centers;
  std::vector<Nearest> nearest(points.rows);
  CenterMovement move;
  for (size_t round = 1;; ++round) {
    centers.assign(means);
    ClusterSums sums;
    const double inertia = sums.add(points, weights, centers, move.drift, nearest);
    move = move_to_means(sums, means);
    if (move.gain <= 1e-6 * inertia || round == kMostRounds) return inertia - move.gain;
  }
}

// The best of several runs of greedy k-means++ and Lloyd's algorithm on weighted points: k centers,
// or fewer if the points have fewer distinct places.
Points choose_seeds(const Points& candidates, std::span<const double> weights, size_t k,
                    const Context& context) {
  Points points = candidates;
  const std::vector<uint32_t> used = points.compact();
  const size_t stored = points.dense.size() + points.sparse.values.size() + points.width;
  const auto affordable = static_cast<size_t>(kRestartBudget / static_cast<double>(k * stored + 1));
  Points best;
  double least_inertia = std::numeric_limits<double>::infinity();
  for (size_t restart = 0; restart < std::clamp<size_t>(affordable, 1, kMostRestarts); ++restart) {
    Random random = context.random(context.schema.rows + restart);  // A key that is no row's.
    Points centers = greedy_kmeans_plus_plus(points, weights, k, random);
    const double inertia = lloyd(points, weights, centers);
    if (inertia < least_inertia) {
      least_inertia = inertia;
      best = std::move(centers);
    }
  }
  best.width = candidates.width;
  if (best.has_sparse()) best.sparse.offsets.resize(best.rows + 1);
  for (uint32_t& index : best.sparse.indices) index = used[index];
  return best;
}

constexpr uint64_t kDrawingPasses = 4;
// A limit on the candidates' sparse entries times k. The time to choose the seeds grows with that.
constexpr size_t kSeedingBudget = 10'000'000;
constexpr size_t kMostEntries = 100'000'000;  // Of all centers. Each process holds a few copies.

Points refilled(const Points& centers, std::span<const double> weights, const Points& drawn) {
  Points out = centers.without_rows();
  for (size_t c = 0, row = 0; c < centers.rows; ++c) {
    weights[c] == 0 && row < drawn.rows ? out.append(drawn, row++) : out.append(centers, c);
  }
  return out;
}

}  // namespace

void KmeansRun::add_candidates(const Points& drawn, const KmeansOptions& options) {
  known_candidates = candidates.rows;
  for (size_t row = 0; row < drawn.rows; ++row) {
    if (!candidates.contains(drawn, row)) candidates.append(drawn, row);
  }
  const bool none_left = candidates.rows == known_candidates;
  if (none_left || (++draws >= kDrawingPasses && candidates.rows >= options.clusters())) {
    phase = Phase::kWeigh;
  }
}

void KmeansRun::seed(const KmeansSums& total, const KmeansOptions& options,
                     const Context& context) {
  // The mean of its rows stands for them better than the candidate itself. A seed that is a lone
  // sparse row would even lose all other rows to one that is a mean, whose norm is far smaller.
  const size_t drawn_entries = candidates.sparse.values.size();
  move_to_means(total.clusters, candidates);
  candidates.keep_largest_entries(
      std::max<size_t>(drawn_entries, kSeedingBudget / options.clusters()));
  next_centers = choose_seeds(candidates, total.clusters.weights, options.clusters(), context);
  phase = Phase::kLloyd;
  known_candidates = 0;
  candidates = candidates.without_rows();
}

Next KmeansRun::end_round(const KmeansSums& total, const KmeansOptions& options,
                          const Context& context) {
  const uint32_t patience = options.training.patience;
  context.metric("inertia", total.inertia);
  if (options.training.validates(context.schema)) {
    context.metric("validation_inertia", total.validation_inertia);
  }
  if (total.clusters.sparse.rows.indices.size() > kMostEntries) {
    throw InputError("the centers would have more than " + std::to_string(kMostEntries) +
                     " values that are not 0; lower --k");
  }
  const SumArray<double>& weights = total.clusters.weights;
  if (stopping.observe(total.validation_inertia, patience)) {
    kept = {next_centers,
            {weights.begin(), weights.end()},
            total.inertia,
            total.validation_inertia,
            rounds};
  }
  const CenterMovement move = move_to_means(total.clusters, next_centers);
  drift = move.drift;

  // The next pass draws far rows for the clusters that are empty now.
  empty_clusters = std::ranges::count(weights, 0);
  if (empty_clusters > 0 && total.sample.points.rows > 0) {
    next_centers = refilled(next_centers, weights, total.sample.points);
    drift = std::numeric_limits<double>::infinity();
  }

  const bool is_settled = empty_clusters == 0 && move.gain <= options.tolerance * total.inertia;
  if (is_settled || total.inertia == 0) return Next::kConverged;
  if (stopping.has_run_out(patience)) return Next::kEarly;
  return rounds++ == options.iterations ? Next::kLimit : Next::kContinue;
}

}  // namespace bsp::apps
