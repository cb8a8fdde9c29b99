#include "apps/kmeans/kmeans_run.h"

#include <algorithm>

#include "apps/kmeans/seeding.h"

namespace bsp::apps {
namespace {

constexpr uint64_t kDrawingPasses = 4;
// The candidates' sparse entries times k, which the time to choose the seeds follows.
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
