#include "bsp/graph.h"
struct PageRank {
  static constexpr bsp::GraphTraits kTraits{.weighted_if_named = true, .text_ids = true};
  using Value = double;
  using Message = bsp::Sum<double>;
  struct Aggregate {
    bsp::Sum<double> dangling, change;  // The rank of vertices with no edge out goes to all alike.
  };
  double damping = 0.85, tolerance = 1e-9;
  std::optional<uint64_t> iterations;
  void declare(bsp::Flags& flags) {
    flags.add("damping", damping, "The share of a rank that is passed on").between(0, 1);
    flags.add("iterations", iterations, "Exactly N rounds, whatever --tolerance").limits_length();
    flags.add("tolerance", tolerance, "Stop when all ranks together change by less").between(0, 1);
  }
  void compute(bsp::Vertex<PageRank>& vertex, double received) const {
    const double share = 1.0 / vertex.vertices();
    const double passed_on = received + vertex.aggregated().dangling * share;
    const double rank = vertex.round() == 0 ? share : (1 - damping) * share + damping * passed_on;
    vertex.aggregate().change += std::abs(rank - std::exchange(vertex.value(), rank));
    if (!vertex.share_among_neighbours(rank)) vertex.aggregate().dangling += rank;
  }
  bsp::Next update(const Aggregate& total, uint64_t round, bsp::Context& context) const {
    context.metric("change", total.change);
    if (iterations) context.metric("progress", (round + 1.0) / (*iterations + 1.0));
    if (!iterations && total.change < tolerance) return bsp::Next::kConverged;
    return round == iterations.value_or(10'000) ? bsp::Next::kLimit : bsp::Next::kContinue;
  }
};
BSP_VERTEX_APP(PageRank, "pagerank", "The PageRank of every vertex of a graph");
