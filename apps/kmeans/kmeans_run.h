// The master's side of k-means: its options, the state of a run, and how each step's sums advance
// that.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "apps/common/training.h"
#include "apps/kmeans/means.h"
#include "bsp/reduce.h"

namespace bsp::apps {

struct KmeansOptions {
  std::optional<uint32_t> k;
  uint32_t iterations = 300;
  uint32_t restarts = 1;
  double tolerance = 1e-7;
  TrainingOptions training;

  void declare(Flags& flags) {
    flags.add("k", k, "Number of clusters (default: 8)").between(1, 1'000'000);
    flags.add("iterations", iterations, "Most rounds of Lloyd's algorithm in a run")
        .limits_length();
    flags.add("restarts", restarts, "Runs, each seeded anew; the least inertia wins").at_least(1);
    flags.add("tolerance", tolerance, "Share of the inertia that a round must gain").between(0, 1);
    training.declare(flags, "rounds");
    flags.load_ignores({"iterations", "restarts", "tolerance", "early-stopping"});
  }

  uint64_t clusters() const {
    return training.model ? training.model.result().at("centers").size() : k.value_or(8);
  }
};

struct KmeansSums {
  Sum<double> inertia;
  ClusterSums clusters;
  PointSample sample;
  Sum<double> validation_inertia;
  Sum<uint64_t> entries;  // Sparse ones.
};

// Centers whose inertia has been measured.
struct Clustering {
  Points centers;
  std::vector<double> sizes;
  double inertia = std::numeric_limits<double>::infinity();
  double validation_inertia = std::numeric_limits<double>::infinity();
  uint32_t rounds = 0;
  Next ending = Next::kLimit;

  bool beats(const Clustering& other, const KmeansOptions& options) const {
    return options.training.patience > 0 ? validation_inertia < other.validation_inertia
                                         : inertia < other.inertia;
  }
};

// From one seeding to convergence.
struct KmeansRun {
  enum class Phase { kDraw, kWeigh, kLloyd };

  Phase phase = Phase::kDraw;
  Points candidates;
  uint64_t known_candidates = 0;  // Those that the rows have been compared with.
  uint32_t draws = 0;

  Points next_centers;
  double drift = 0;
  uint64_t empty_clusters = 0;
  uint32_t rounds = 0;
  EarlyStopping stopping;
  Clustering kept;

  // One for each phase, in their order.
  void add_candidates(const Points& drawn, const KmeansOptions& options);
  void seed(const KmeansSums& total, const KmeansOptions& options, const Context& context);
  Next end_round(const KmeansSums& total, const KmeansOptions& options, const Context& context);
};

}  // namespace bsp::apps
