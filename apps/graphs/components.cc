#include "bsp/graph.h"

// Every vertex takes the least id that it hears of.
struct Components {
  static constexpr bsp::GraphTraits kTraits{
      .undirected = true, .least_first = true, .text_ids = true, .value_is_id = true};
  using Value = uint64_t;
  using Message = bsp::Min<uint64_t>;
  struct Aggregate {
    bsp::Sum<uint64_t> joined;  // Vertices that have learnt of an id less than their own.
  };

  void compute(bsp::Vertex<Components>& vertex, uint64_t heard) const {
    const uint64_t least = std::min(heard, vertex.id());
    if (least >= vertex.value()) return;
    if (least < vertex.id() && vertex.value() >= vertex.id()) vertex.aggregate().joined += 1;
    vertex.value() = least;
    vertex.send_to_neighbours(least);
  }

  void finish(const Aggregate& total, bsp::Output& output) const {
    const uint64_t components = output.result["vertices"].get<uint64_t>() - total.joined;
    output.result["components"] = components;
    output.summary += "components: " + std::to_string(components) + "\n";
  }
};
BSP_VERTEX_APP(Components, "components", "The weakly connected components of a graph");
