// Makes an app with stateful partitions of a vertex program. Four steps build the graph, and each
// later one is a round.
#pragma once

#include "bsp/detail/graph/round.h"

namespace bsp::detail::graph {

enum Step : uint64_t { kSurvey = 1, kDivide, kTakeEdges, kTakeArrivals };

template <class Program>
struct VertexApp {
  using Aggregate = AggregateOf<Program>;
  using Here = Partition<VertexApp>;
  static constexpr Input kInput = Input::kLines;

  static constexpr bool kDeclares = member::Declare::is_in<Program, Changed<Flags>>();
  static constexpr bool kUpdates =
      member::UpdateRound::is_in<const Program, Aggregate&, uint64_t, Changed<Context>>();
  static constexpr bool kFinishes =
      member::FinishRounds::is_in<const Program, const Aggregate&, Changed<Output>>();
  static constexpr bool kHasCell =
      member::Cell::is_in<const Program, const typename Program::Value&>();
  static constexpr auto kWrappedMembers =
      std::to_array<OptionalMember>({{"kTraits", member::Traits::is_in<Program>()},
                                     {"Aggregate", member::Aggregate::is_in<Program>()},
                                     {"declare", kDeclares},
                                     {"update", kUpdates},
                                     {"finish", kFinishes},
                                     {"cell", kHasCell}});

  struct Options {
    GraphOptions graph{kTraitsOf<Program>};
    Program program;

    void declare(Flags& flags) {
      if constexpr (kDeclares) program.declare(flags);
      graph.declare(flags);
    }
  } options;

  using Base = Subgraph;
  struct Shard {
    std::vector<typename Program::Value> values;
    std::vector<uint32_t> awake;  // Rising.
    Frontier<std::conditional_t<kTraitsOf<Program>.least_first, typename Program::Value, char>>
        frontier;
  };
  struct State {
    Ranges ranges;
    std::string notes;
    uint64_t vertices = 0;
    uint64_t edges = 0;
    uint64_t rounds = 0;
    Aggregate last;
    Aggregate of_all_rounds;
  };
  struct Partial {
    std::vector<Stretch> stretches;
    std::vector<uint64_t> samples;
    Sum<uint64_t> count;  // Of edges, of vertices or of calls, as the step has it.
    Aggregate aggregate;
  };

  // So that a bad --source is refused before anything is built.
  State init(Context&) const {
    options.graph.source_id();
    return {};
  }

  EdgeList load(const Lines& lines, Context&) const { return read_edge_list(lines, options.graph); }

  Partial compute(Here& here, const State& state, Context& context) const {
    Partial out;
    if (context.step == kSurvey) {
      const EdgeList& list = here.input();
      out = {list.stretches, sample_ids(list.edges, context), list.edges.sources.size()};
    } else if (context.step == kDivide) {
      const Edges& edges = here.input().edges;
      post_each(here, divide_edges(edges, state.ranges, options.graph.leads_both_ways()));
      here.drop_input();
    } else if (context.step == kTakeEdges) {
      Edges edges;
      here.template collect<Edges>([&](uint32_t, const Edges& more) { edges.append(more); });
      post_each(here, take_edges(here.edit_base(), std::move(edges), state.ranges));
    } else if (context.step == kTakeArrivals) {
      out.count = complete(here, state, context);
    } else {
      out.count = Round(options.program, here, state, context.partition, out.aggregate).run();
    }
    return out;
  }

  void combine(Partial& into, const Partial& next) const {
    into.stretches.insert(into.stretches.end(), next.stretches.begin(), next.stretches.end());
    into.samples.insert(into.samples.end(), next.samples.begin(), next.samples.end());
  }

  Next update(State& state, Partial& total, Context& context) const {
    if (context.step == kSurvey) {
      state.notes = check_stretches(total.stretches, options.graph);
      state.ranges = Ranges::between(std::move(total.samples), context.partitions);
      state.edges = total.count;
    }
    if (context.step == kTakeArrivals) state.vertices = total.count;
    if (context.step <= kTakeArrivals) return Next::kSetUp;

    context.metric("active", static_cast<double>(total.count));
    state.last = total.aggregate;
    [[maybe_unused]] auto all_reduced =
        visit_reductions(state.of_all_rounds, total.aggregate,
                         [](auto& ours, const auto& theirs) { ours.reduce(theirs); });
    static_assert(decltype(all_reduced)::value, "Aggregate has a field that is no Sum, Min or Max");
    ++state.rounds;
    if constexpr (kUpdates) return options.program.update(state.last, state.rounds - 1, context);
    return Next::kContinue;
  }

  void write(Here& here, const State&, PartFile& file, Context&) const {
    file.row("vertex", "value");
    const std::vector<uint64_t>& ids = here.base().ids;
    const auto& values = here.shard().values;
    for (size_t vertex = 0; vertex < ids.size(); ++vertex) {
      if constexpr (kHasCell) {
        file.row(ids[vertex], options.program.cell(values[vertex]));
      } else {
        file.row(ids[vertex], values[vertex]);
      }
    }
  }

  void finish(const State& state, Output& output) const {
    output.result["vertices"] = state.vertices;
    output.result["edges"] = state.edges;
    output.result["last_round"] = state.rounds - 1;
    output.summary = state.notes + "vertices: " + std::to_string(state.vertices) +
                     ", edges: " + std::to_string(state.edges) +
                     ", last round: " + std::to_string(state.rounds - 1) + "\n";
    if constexpr (kFinishes) options.program.finish(state.of_all_rounds, output);
    if (output.stopped == Next::kLimit)
      output.summary += "stopped at the limit, not by converging\n";
  }

 private:
  static bool is_empty(const PackedIds& ids) { return ids.size() == 0; }
  static bool is_empty(const Edges& edges) {
    return is_empty(edges.sources) && is_empty(edges.vertices);
  }

  template <class T>
  static void post_each(Here& here, const std::vector<T>& values) {
    for (uint32_t to = 0; to < values.size(); ++to) {
      if (!is_empty(values[to])) here.post(to, values[to]);
    }
  }

  // Returns the number of vertices.
  uint64_t complete(Here& here, const State& state, const Context& context) const {
    std::vector<PackedIds> from_each(context.partitions);
    here.template collect<PackedIds>(
        [&](uint32_t from, const PackedIds& ids) { from_each[from] = ids; });
    Subgraph& subgraph = here.edit_base();
    take_arrivals(subgraph, from_each);
    const std::optional<uint64_t> source = options.graph.source_id();
    if (source && state.ranges.owner_of(*source) == context.partition) {
      subgraph.source = subgraph.find(*source);
      if (subgraph.source == Subgraph::kNoVertex)
        throw InputError("--source " + options.graph.source + ": the input has no such vertex");
    }
    return subgraph.ids.size();
  }
};

}  // namespace bsp::detail::graph
