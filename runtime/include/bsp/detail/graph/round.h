// One round of a vertex program in one partition.
#pragma once

#include <numeric>

#include "bsp/detail/graph/frontier.h"
#include "bsp/detail/graph/round_messages.h"

namespace bsp {
template <class Program>
class Vertex;
}

namespace bsp::detail::graph {

template <class Program>
struct VertexApp;

template <class Program>
inline constexpr GraphTraits kTraitsOf{};
template <class Program>
  requires(member::Traits::is_in<Program>())
inline constexpr GraphTraits kTraitsOf<Program> = Program::kTraits;

struct NoAggregate {};
template <class Program>
struct FindAggregate : std::type_identity<NoAggregate> {};
template <class Program>
  requires(member::Aggregate::is_in<Program>())
struct FindAggregate<Program> : std::type_identity<typename Program::Aggregate> {};
template <class Program>
using AggregateOf = typename FindAggregate<Program>::type;

template <class Program>
class Round {
  using App = VertexApp<Program>;
  using Value = typename Program::Value;
  using Message = typename Program::Message;
  static constexpr GraphTraits kTraits = kTraitsOf<Program>;
  static_assert(!kTraits.least_first || std::is_same_v<Message, Min<Value>>,
                "with least_first, Message is bsp::Min<Value>");

 public:
  Round(const Program& program, Partition<App>& here, const typename App::State& job_state,
        uint32_t partition, AggregateOf<Program>& total)
      : subgraph(here.base()),
        shard(here.shard()),
        state(job_state),
        aggregate(total),
        program_(program),
        here_(here),
        partition_(partition) {}

  // Returns how often it called the program.
  uint64_t run() {
    if (state.rounds == 0) start();
    inbox_.open(subgraph.ids.size());
    outbox_.open(subgraph.first_slot.back());
    here_.for_each_letter(
        [this](const Letter& letter) { RoundMessages<Message>::open(letter, subgraph, inbox_); });
    const std::vector<uint32_t> awake = std::exchange(shard.awake, {});
    if constexpr (kTraits.least_first) {
      call_least_first(awake);
    } else {
      call_in_order(awake);
    }
    inbox_.close();
    RoundMessages<Message>::post(here_, subgraph, outbox_);
    outbox_.close();
    if (shard.awake.empty() && shard.frontier.is_empty()) here_.vote_to_halt();
    return calls_;
  }

  template <class MessageFor>
  void send_along_edges(uint32_t vertex, const MessageFor& message_for) {
    const std::span<const uint32_t> slots = subgraph.slots_of(vertex);
    Message* const places = outbox_.use(slots);
    uint64_t edge = subgraph.first_edge[vertex];
    if constexpr (kTraits.least_first) {
      const std::span<const uint32_t> own = subgraph.inbound_from(partition_);
      const uint32_t first_own = subgraph.first_slot[partition_];
      sent_remote_ += slots.size();
      for (const uint32_t slot : slots) {
        if (slot - first_own < own.size()) {
          shard.frontier.offer(own[slot - first_own], message_for(edge++));
          --sent_remote_;
        } else {
          kReduce(places[slot], message_for(edge++));
        }
      }
    } else {
      for (const uint32_t slot : slots) kReduce(places[slot], message_for(edge++));
    }
  }

  void send(uint64_t id, const Message& message) {
    RoundMessages<Message>::post_addressed(here_, state.ranges.owner_of(id), id, message);
  }

  const Subgraph& subgraph;
  typename App::Shard& shard;
  const typename App::State& state;
  AggregateOf<Program>& aggregate;

 private:
  static MessageBuffer<Message>& buffer(size_t which) {
    thread_local std::array<MessageBuffer<Message>, 2> buffers;
    return buffers[which];
  }

  void start() {
    shard.values.resize(subgraph.ids.size());
    if constexpr (kTraits.least_first) {
      std::ranges::fill(shard.values, Message().value());
      shard.frontier.start(shard.values);
    }
    if (!kTraits.from_source) {
      shard.awake.resize(subgraph.ids.size());
      std::iota(shard.awake.begin(), shard.awake.end(), 0);
    } else if (subgraph.source != Subgraph::kNoVertex) {
      shard.awake = {subgraph.source};
    }
  }

  // Returns whether the vertex has voted to halt.
  bool call(uint32_t number, const Message& message) {
    bool has_voted = false;
    Vertex<Program> vertex(*this, number, has_voted);
    program_.compute(vertex, message);
    if constexpr (kTraits.least_first) shard.frontier.settle(number, vertex.value());
    ++calls_;
    return has_voted;
  }

  void call_in_order(const std::vector<uint32_t>& awake) {
    const std::span<const uint32_t> filled = inbox_.filled();
    std::vector<uint32_t> due(std::min(awake.size() + filled.size(), subgraph.ids.size()));
    due.erase(std::ranges::set_union(awake, filled, due.begin()).out, due.end());
    size_t still_awake = 0;
    for (const uint32_t vertex : due) {
      if (!call(vertex, inbox_.take(vertex))) due[still_awake++] = vertex;
    }
    due.resize(still_awake);
    shard.awake = std::move(due);
  }

  void call_least_first(const std::vector<uint32_t>& awake) {
    for (const uint32_t vertex : inbox_.filled()) shard.frontier.offer(vertex, inbox_.take(vertex));
    drain(send_limit());
    for (const uint32_t vertex : awake) {
      call(vertex, Message{});
      drain(UINT64_MAX);
    }
  }

  void drain(uint64_t limit) {
    while (!shard.frontier.is_empty() && sent_remote_ < limit)
      shard.frontier.take_least([this](uint32_t vertex, Value message) { call(vertex, message); });
  }

  // The messages that this round may send to other partitions; the greater ones wait. In a long
  // job most of those would be overtaken, and all their work done again. As the allowance falls
  // with the round, R rounds send about log R messages along each edge, and not R.
  uint64_t send_limit() const {
    constexpr uint64_t kRoundsWithoutLimit = 16;
    constexpr uint64_t kMinMessagesPerBatch = 16;
    constexpr uint64_t kFirstShare = 4;
    if (state.rounds <= kRoundsWithoutLimit) return UINT64_MAX;
    return std::max(subgraph.slots.size() / kFirstShare / (state.rounds - kRoundsWithoutLimit),
                    kMinMessagesPerBatch * state.ranges.partitions());
  }

  const Program& program_;
  Partition<App>& here_;
  const uint32_t partition_;
  MessageBuffer<Message>& inbox_ = buffer(0);
  MessageBuffer<Message>& outbox_ = buffer(1);
  uint64_t calls_ = 0;
  uint64_t sent_remote_ = 0;
};

}  // namespace bsp::detail::graph
