#include "bsp/graph.h"

struct ShortestPaths {
  static constexpr bsp::GraphTraits kTraits{
      .weighted = true, .from_source = true, .least_first = true, .text_ids = true};
  using Value = double;
  using Message = bsp::Min<double>;
  struct Aggregate {
    bsp::Sum<uint64_t> reached;
  };

  void compute(bsp::Vertex<ShortestPaths>& vertex, double offered) const {
    const double distance = vertex.is_source() ? 0 : offered;
    if (std::isinf(vertex.value())) vertex.aggregate().reached += 1;
    vertex.value() = distance;
    vertex.send_to_neighbours([distance](double weight) { return distance + weight; });
  }

  void finish(const Aggregate& total, bsp::Output& output) const {
    output.result["reached"] = total.reached.value();
    output.summary += "reached from the source: " + std::to_string(total.reached) + "\n";
  }
};
BSP_VERTEX_APP(ShortestPaths, "sssp", "The distance of every vertex of a graph from one source");
