// Makes an app with stateful partitions of a vertex program. Four steps build the graph, or six if
// ids are text, and each later one is a round.
#pragma once

#include "bsp/detail/graph/round.h"
#include "bsp/detail/graph/text_ids.h"

namespace bsp::detail::graph {

// In the order of a job. Those that ask and give are for text ids.
enum class Step : uint8_t {
  kSurvey,
  kAskForIds,
  kGiveIds,
  kDivide,
  kTakeEdges,
  kTakeInbound,
  kRound,
  kAskForNames,
  kGiveNames,
};

// What the master knows of a graph whose ids are text.
struct TextIds {
  Names cuts;
  NamedEdges top_rows;       // Those of the EdgeFormat, until partition 0 has added them.
  Step step = Step::kRound;  // Once the graph is built.
  Next ending = Next::kContinue;
};

template <class Program>
struct VertexApp {
  using Aggregate = AggregateOf<Program>;
  using Here = Partition<VertexApp>;
  static constexpr Input kInput = Input::kEdges;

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
    std::optional<bool> is_symmetric;
    std::optional<TextIds> text;
  };
  struct Partial {
    std::optional<EdgeFormat> format;
    std::vector<uint64_t> numbers;  // Samples of ids, or how many names each owner has.
    Names names;                    // Samples.
    Sum<uint64_t> count;            // Of edges, of vertices or of calls, as the step has it.
    Aggregate aggregate;
  };

  Partial compute(Here& here, const State& state, Context& context) const {
    Partial out;
    const Step step = step_of(state, context);
    if (step == Step::kSurvey) {
      survey(here.input(), out, context);
    } else if (step == Step::kAskForIds) {
      const TextIds& text = *state.text;
      ask_for_ids(here, context.partition == 0 ? text.top_rows : NamedEdges(), text.cuts);
    } else if (step == Step::kGiveIds) {
      if (context.partition <= state.text->cuts.size()) out.numbers = {give_ids(here)};
    } else if (step == Step::kDivide) {
      divide(here, state);
    } else if (context.partition >= state.ranges.partitions()) {
      here.vote_to_halt();
    } else if (step == Step::kTakeEdges) {
      Edges edges;
      here.template collect<Edges>([&](uint32_t, const Edges& more) { edges.append(more); });
      post_each(here, take_edges(here.edit_base(), std::move(edges), state.ranges));
    } else if (step == Step::kTakeInbound) {
      out.count = complete(here, state, context);
    } else if (step == Step::kRound) {
      out.count = Round(options.program, here, state, context.partition, out.aggregate).run();
    } else if constexpr (kTraits.value_is_id) {
      if (step == Step::kAskForNames) ask_for_names(here, state.ranges);
      if (step == Step::kGiveNames) give_names(here, state.ranges.first_of(context.partition));
    }
    return out;
  }

  void combine(Partial& into, const Partial& next) const {
    if (next.format) into.format = next.format;
    into.numbers.insert(into.numbers.end(), next.numbers.begin(), next.numbers.end());
    into.names.insert(into.names.end(), next.names.begin(), next.names.end());
  }

  Next update(State& state, Partial& total, Context& context) const {
    const Step step = step_of(state, context);
    if (step == Step::kSurvey) plan(state, total, context);
    if (step == Step::kAskForIds) state.text->top_rows = {};
    if (step == Step::kGiveIds) state.ranges = Ranges::of_sizes(total.numbers);
    if (step == Step::kTakeInbound) state.vertices = total.count;
    if (step == Step::kAskForNames) state.text->step = Step::kGiveNames;
    if (step == Step::kGiveNames) return state.text->ending;
    if (step != Step::kRound) return Next::kSetUp;

    const Next next = end_round(state, total, context);
    if (!kTraits.value_is_id || !state.text) return next;
    // Two steps must follow the last round, so neither the votes nor --steps may end the job.
    Next& ending = state.text->ending;
    if (context.step + 2 == context.step_limit) ending = Next::kLimit;
    if (total.count == 0) ending = Next::kConverged;
    if (next != Next::kContinue && next != Next::kSetUp) ending = next;
    if (ending != Next::kContinue) state.text->step = Step::kAskForNames;
    return Next::kSetUp;
  }

  void write(Here& here, const State& state, PartFile& file, Context&) const {
    file.row("vertex", "value");
    if constexpr (kTraits.value_is_id) {
      if (state.text) return write_named_values(here, file);
    }
    const Subgraph& subgraph = here.base();
    const auto& values = here.shard().values;
    for (size_t vertex = 0; vertex < subgraph.ids.size(); ++vertex) {
      state.text ? file.cell(subgraph.named->names[vertex]) : file.cell(subgraph.ids[vertex]);
      if constexpr (kHasCell) {
        file.row(options.program.cell(values[vertex]));
      } else {
        file.row(values[vertex]);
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
  static constexpr GraphTraits kTraits = kTraitsOf<Program>;
  static_assert(!kTraits.value_is_id || std::is_same_v<typename Program::Value, uint64_t>,
                "with value_is_id, Value is uint64_t");

  static Step step_of(const State& state, const Context& context) {
    const uint64_t passed_over = context.step > 1 && !state.text ? 2 : 0;
    const uint64_t place = context.step - 1 + passed_over;
    if (place < static_cast<uint64_t>(Step::kRound)) return static_cast<Step>(place);
    return state.text ? state.text->step : Step::kRound;
  }

  static void survey(const EdgeTable& table, Partial& out, const Context& context) {
    out.format = table.format;
    out.numbers = sample_ids(table.edges, context);
    for (const uint64_t place : sample_ids(table.named.edges, context))
      out.names.push_back(table.named.names[place]);
    out.count = table.edges.sources.size() + table.named.edges.sources.size();
  }

  void plan(State& state, Partial& total, const Context& context) const {
    if (!total.format) throw InputError("the job must read its input again: run it without --from");
    EdgeFormat& format = *total.format;
    state.notes = std::move(format.notes);
    state.is_symmetric = format.is_symmetric;
    state.edges = total.count;
    if (!format.top_rows) {
      // So that a bad --source is refused before anything is built.
      options.graph.source_id();
      state.ranges = Ranges::between(std::move(total.numbers), count_owners(context));
      return;
    }
    state.edges += format.top_rows->edges.sources.size();
    total.names.insert(total.names.end(), format.top_rows->names.begin(),
                       format.top_rows->names.end());
    state.text = {cut_names(std::move(total.names), count_owners(context)),
                  std::move(*format.top_rows)};
  }

  void divide(Here& here, const State& state) const {
    const Edges numbered = state.text ? take_numbered_edges(here, state.ranges) : Edges();
    const Edges& edges = state.text ? numbered : here.input().edges;
    const bool both_ways = options.graph.leads_both_ways() || state.is_symmetric.value_or(false);
    if (!edges.empty()) post_each(here, divide_edges(edges, state.ranges, both_ways));
    here.drop_input();
  }

  // Returns the number of vertices.
  uint64_t complete(Here& here, const State& state, const Context& context) const {
    std::vector<PackedIds> from_each(state.ranges.partitions());
    here.template collect<PackedIds>(
        [&](uint32_t from, const PackedIds& ids) { from_each[from] = ids; });
    Subgraph& subgraph = here.edit_base();
    take_inbound(subgraph, from_each);
    if constexpr (kTraits.from_source) find_source(subgraph, state, context.partition);
    return subgraph.ids.size();
  }

  void find_source(Subgraph& subgraph, const State& state, uint32_t partition) const {
    const std::string& source = options.graph.source;
    if (state.text) {
      if (owner_of_name(state.text->cuts, source) != partition) return;
      subgraph.source = find_name(subgraph.named->names, source).value_or(Subgraph::kNoVertex);
    } else {
      const uint64_t id = options.graph.source_id().value();
      if (state.ranges.owner_of(id) != partition) return;
      subgraph.source = subgraph.find(id);
    }
    if (subgraph.source == Subgraph::kNoVertex)
      throw InputError("--source " + source + ": the input has no such vertex");
  }

  Next end_round(State& state, Partial& total, Context& context) const {
    context.metric("active", static_cast<double>(total.count));
    state.last = total.aggregate;
    [[maybe_unused]] auto all_reduced =
        visit_reductions(state.of_all_rounds, total.aggregate, kReduce);
    static_assert(decltype(all_reduced)::value, "Aggregate has a field that is no Sum, Min or Max");
    ++state.rounds;
    if constexpr (kUpdates) return options.program.update(state.last, state.rounds - 1, context);
    return Next::kContinue;
  }
};

}  // namespace bsp::detail::graph
