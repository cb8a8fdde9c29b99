// Gives every vertex the greatest id from which it can be reached.
#include <bsp/graph.h>

struct Influence {
  using Value = uint64_t;
  using Message = bsp::Max<uint64_t>;

  void compute(bsp::Vertex<Influence>& vertex, uint64_t heard) const {
    if (vertex.round() == 0 || heard > vertex.value()) {
      vertex.value() = std::max(heard, vertex.id());
      vertex.send_to_neighbours(vertex.value());
    }
    vertex.vote_to_halt();
  }
};
BSP_VERTEX_APP(Influence, "influence", "The greatest id from which each vertex can be reached");
