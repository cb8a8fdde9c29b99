// Vertex programs: apps that say what one vertex of a graph does in one round. The edge list is
// read and shared out for them, and the part files hold `vertex,value`. See
// docs/vertex-programs.md.
//
//   Value       What a vertex keeps. It starts as Value{}.
//   Message     A bsp::Sum, Min or Max, or a struct with `void reduce(const Message&)` and ==.
//               Those for one vertex are reduced to one. Message{} stands for none.
//   Aggregate   Optional: a struct of Sums, Mins and Maxes over all vertices in one round.
//   kTraits     Optional: `static constexpr bsp::GraphTraits kTraits`.
//
//   void compute(bsp::Vertex<Program>&, const Message& received) const
//       For every vertex in round 0, then for those that have a message or have not voted to halt.
//       The job ends when there are none.
//   void declare(bsp::Flags&)                                        Optional, as all below.
//   Next update(const Aggregate&, uint64_t round, Context&) const    After each round.
//   void finish(const Aggregate& of_all_rounds, Output&) const
//   auto cell(const Value&) const                                    Its number or text in the
//   file.
#pragma once

#include <cmath>
#include <concepts>

#include "bsp/detail/graph/app.h"

namespace bsp {

template <class Program>
class Vertex {
 public:
  using Value = typename Program::Value;
  using Message = typename Program::Message;
  using Aggregate = detail::graph::AggregateOf<Program>;

  uint64_t id() const { return round_.subgraph.ids[number_]; }
  bool is_source() const { return number_ == round_.subgraph.source; }
  // The edges that leave it.
  uint64_t degree() const { return round_.subgraph.slots_of(number_).size(); }
  Value& value() { return round_.shard.values[number_]; }

  uint64_t round() const { return round_.state.rounds; }
  // In the whole graph.
  uint64_t vertices() const { return round_.state.vertices; }

  // Along every edge that leaves it. Messages arrive in the next round.
  void send_to_neighbours(const Message& message) {
    round_.send_along_edges(number_, [message](uint64_t) { return message; });
  }
  // The same with message_for(weight) for each edge. Without weights, each weighs 1.
  template <std::invocable<double> MessageFor>
  void send_to_neighbours(MessageFor message_for) {
    const std::vector<double>& weights = round_.subgraph.weights;
    if (weights.empty()) return send_to_neighbours(Message(message_for(1.0)));
    round_.send_along_edges(number_, [&, weight = weights.data()](uint64_t edge) {
      return Message(message_for(weight[edge]));
    });
  }
  // Divides an amount among the edges that leave it, by their weights. If those add up to 0, it
  // sends nothing and returns false.
  bool share_among_neighbours(double amount) {
    if (!round_.subgraph.weights.empty()) [[unlikely]]
      return share_by_weights(round_, number_, amount);
    if (degree() == 0) return false;
    send_to_neighbours(Message(amount / degree()));
    return true;
  }
  // To any vertex of the graph.
  void send(uint64_t id, const Message& message) { round_.send(id, message); }

  // It is not called again until a message comes for it.
  void vote_to_halt() { has_voted_ = true; }

  // This round's, to add to, and the total of the round before.
  Aggregate& aggregate() { return round_.aggregate; }
  const Aggregate& aggregated() const { return round_.state.last; }

 private:
  friend class detail::graph::Round<Program>;
  Vertex(detail::graph::Round<Program>& round, uint32_t number, bool& has_voted)
      : round_(round), number_(number), has_voted_(has_voted) {}

  // Apart, so that a graph without weights pays nothing for it.
  [[gnu::noinline]] static bool share_by_weights(detail::graph::Round<Program>& round,
                                                 uint32_t number, double amount) {
    const double* const weights = round.subgraph.weights.data();
    const uint64_t* const edges = &round.subgraph.first_edge[number];
    const double total = std::accumulate(weights + edges[0], weights + edges[1], 0.0);
    if (total == 0) return false;
    if (std::isinf(total))
      throw InputError("the weights of one vertex add up to more than 1.8e308");
    round.send_along_edges(
        number, [=](uint64_t edge) { return Message(amount * (weights[edge] / total)); });
    return true;
  }

  detail::graph::Round<Program>& round_;
  uint32_t number_;
  bool& has_voted_;  // Not its own, so that a copy of a Vertex votes too.
};

}  // namespace bsp

// Makes a vertex program the app of this plugin library.
#define BSP_VERTEX_APP(Program, name, description) \
  BSP_APP(::bsp::detail::graph::VertexApp<Program>, name, description)
