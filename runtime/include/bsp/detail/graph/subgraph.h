// One partition's vertices and the edges that leave them, and the steps that build it.
#pragma once

#include <span>

#include "bsp/context.h"
#include "bsp/detail/partition_input.h"
#include "bsp/flags.h"
#include "bsp/graph_traits.h"

namespace bsp::detail::graph {

// The options that all vertex programs have.
struct GraphOptions {
  GraphTraits traits;
  bool undirected = false;
  std::optional<std::string> columns;  // These three are for the reader.
  std::optional<std::string> header;
  std::optional<std::string> ids;
  std::string source;

  void declare(Flags& flags);
  bool leads_both_ways() const { return undirected || traits.undirected; }
  // Where ids are numbers. Throws an InputError if --source is none.
  std::optional<uint64_t> source_id() const;
};

// Vertices are numbered from 0 by rising id. The distinct targets of the edges, wherever they live,
// are numbered likewise as *slots*, in which messages are combined. The slots for one partition are
// thus a range. That partition is told their ids once, and later letters carry none.
struct Subgraph {
  static constexpr uint32_t kNoVertex = UINT32_MAX;

  std::vector<uint64_t> ids;
  uint32_t source = kNoVertex;
  std::vector<uint64_t> first_edge;  // By vertex. Each `first_` list ends with the total.
  std::vector<uint32_t> slots;       // By edge, as are the weights, if any.
  std::vector<double> weights;
  std::vector<uint32_t> first_slot;     // By receiving partition.
  std::vector<uint64_t> first_inbound;  // By sending partition.
  std::vector<uint32_t> inbound;        // The vertex that each of its slots stands for.
  // If ids are text: the vertices' names, and until they are numbered the edges that were read
  // here.
  std::optional<NamedEdges> named;

  std::span<const uint32_t> slots_of(uint32_t vertex) const {
    return {slots.data() + first_edge[vertex], slots.data() + first_edge[vertex + 1]};
  }
  std::span<const uint32_t> inbound_from(uint32_t partition) const {
    return {inbound.data() + first_inbound[partition],
            inbound.data() + first_inbound[partition + 1]};
  }
  uint32_t find(uint64_t id) const;
};

// How many partitions own vertices. Each keeps a place for every other, and may write to it in
// every round, so their square must stay in proportion to the graph.
uint32_t count_owners(const Context& context);

// Ends of edges, so many that those of all partitions together make even Ranges.
std::vector<uint64_t> sample_ids(const Edges& edges, const Context& context);

// For each partition, the edges that leave its vertices. With `both_ways`, each edge but a loop
// is there a second time, reversed.
std::vector<Edges> divide_edges(const Edges& edges, const Ranges& ranges, bool both_ways);

// Starts a Subgraph. Returns the ids of its slots for each partition.
std::vector<PackedIds> take_edges(Subgraph& subgraph, Edges edges, const Ranges& ranges);

// Completes it with the ids that each partition has slots for, some of which are new vertices.
void take_inbound(Subgraph& subgraph, const std::vector<PackedIds>& from_each);

}  // namespace bsp::detail::graph
