// A vertex program that uses what the bundled ones do not: a message of its own, votes, send() and
// cell(). The vertices tell their ids along their edges, and those that hear any answer each.
#include <bsp/graph.h>

struct Probe {
  struct Message {
    std::vector<uint64_t> ids;
    void reduce(const Message& more) { ids.insert(ids.end(), more.ids.begin(), more.ids.end()); }
    bool operator==(const Message&) const = default;
  };
  struct Value {
    std::vector<uint64_t> answers;
    uint32_t calls = 0;
  };
  struct Aggregate {
    bsp::Max<uint64_t> greatest;
  };
  uint64_t misdirect = 0;

  void declare(bsp::Flags& flags) { flags.add("misdirect", misdirect, "Added to each address"); }

  // A copy of the Vertex must do as well as a reference.
  void compute(bsp::Vertex<Probe> vertex, const Message& received) const {
    ++vertex.value().calls;
    vertex.aggregate().greatest.reduce(vertex.id());
    if (vertex.round() == 0) return vertex.send_to_neighbours({{vertex.id()}});
    if (vertex.round() == 1) {
      for (const uint64_t id : received.ids) vertex.send(id + misdirect, {{vertex.id()}});
    }
    if (vertex.round() == 2) vertex.value().answers = received.ids;
    // The greatest vertex stays awake for a while, with no message.
    if (vertex.id() != vertex.aggregated().greatest || vertex.round() == 5) vertex.vote_to_halt();
  }

  std::string cell(const Value& value) const {
    std::string text = std::to_string(value.calls) + " calls:";
    for (const uint64_t id : value.answers) text.append(" ").append(std::to_string(id));
    return text;
  }
};
BSP_VERTEX_APP(Probe, "vertex_probe", "Finds each vertex's neighbours by asking them");
