#include "apps/kmeans/seeding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "apps/kmeans/means.h"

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

}  // namespace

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

}  // namespace bsp::apps
