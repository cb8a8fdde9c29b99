// The letters of a round: from one partition's slots to another's vertices.
#pragma once

#include <string>

#include "bsp/detail/graph/message_buffer.h"
#include "bsp/detail/graph/subgraph.h"
#include "bsp/partition.h"

namespace bsp::detail::graph {

// A letter is a series of parts, each of which starts with its kind.
enum class Part : uint64_t {
  kEverySlot,  // A message for each slot that the sender has for the receiver.
  kSomeSlots,  // A count, that many places among those slots, and as many messages.
  kAddressed,  // An id and a message.
};

template <class Message>
class RoundMessages {
 public:
  template <class App>
  static void post_addressed(Partition<App>& here, uint32_t to, uint64_t id,
                             const Message& message) {
    here.post(to, std::tuple(Part::kAddressed, id, message));
  }

  // Empties the buffer, which has a place for each slot.
  template <class App>
  static void post(Partition<App>& here, const Subgraph& subgraph, MessageBuffer<Message>& outbox) {
    const std::vector<uint32_t>& firsts = subgraph.first_slot;
    if (outbox.is_listing()) {
      for (std::span<const uint32_t> rest = outbox.filled(); !rest.empty();) {
        const uint32_t to = std::ranges::upper_bound(firsts, rest[0]) - firsts.begin() - 1;
        const size_t count = std::ranges::lower_bound(rest, firsts[to + 1]) - rest.begin();
        post_some(here, to, outbox, rest.first(count), firsts[to]);
        rest = rest.subspan(count);
      }
      return;
    }
    for (uint32_t to = 0; to + 1 < firsts.size(); ++to) {
      const std::span<Message> messages = outbox.range(firsts[to], firsts[to + 1]);
      const auto is_none = [](const Message& message) {
        return MessageBuffer<Message>::is_none(message);
      };
      const size_t empty = std::ranges::count_if(messages, is_none);
      if (2 * empty < messages.size()) {
        here.post(to, Part::kEverySlot);
        post_messages(here, to, messages);
        std::ranges::fill(messages, Message{});
      } else if (empty < messages.size()) {
        post_some(here, to, outbox, outbox.filled_in(firsts[to], firsts[to + 1]), firsts[to]);
      }
    }
  }

  // Into a buffer with a place for each vertex.
  static void open(const Letter& letter, const Subgraph& subgraph, MessageBuffer<Message>& inbox) {
    const std::span<const uint32_t> inbound = subgraph.inbound_from(letter.from);
    std::vector<uint32_t> vertices;
    for (Reader in(letter.bytes); !in.is_done();) {
      const auto part = load_new<Part>(in);
      if (part == Part::kSomeSlots) {
        load(in, vertices);
        for (uint32_t& place : vertices) place = inbound[place];
      } else if (part == Part::kAddressed) {
        vertices.assign(1, addressee(subgraph, load_new<uint64_t>(in)));
      }
      deliver(in, part == Part::kEverySlot ? inbound : vertices, inbox);
    }
  }

 private:
  // Stored, such a message is its bytes.
  static constexpr bool kIsNumber = kIs<Message, Reduced>;

  template <class App>
  static void post_messages(Partition<App>& here, uint32_t to, std::span<const Message> messages) {
    if constexpr (kIsNumber) {
      here.letter_to(to).append(reinterpret_cast<const char*>(messages.data()),
                                messages.size_bytes());
    } else {
      for (const Message& message : messages) here.post(to, message);
    }
  }

  template <class App>
  static void post_some(Partition<App>& here, uint32_t to, MessageBuffer<Message>& outbox,
                        std::span<const uint32_t> slots, uint32_t first_slot) {
    std::vector<uint32_t> places(slots.size());
    std::vector<Message> messages(slots.size());
    for (size_t i = 0; i < slots.size(); ++i) {
      places[i] = slots[i] - first_slot;
      messages[i] = outbox.take(slots[i]);
    }
    here.post(to, Part::kSomeSlots);
    here.post(to, places);
    post_messages(here, to, messages);
  }

  static void deliver(Reader& in, std::span<const uint32_t> vertices,
                      MessageBuffer<Message>& inbox) {
    Message* const places = inbox.use(vertices);
    if constexpr (kIsNumber) {
      const char* bytes = in.take(vertices.size(), sizeof(Message)).data();
      for (size_t i = 0; i < vertices.size(); ++i) {
        decltype(places->value()) number;
        std::memcpy(&number, bytes + i * sizeof number, sizeof number);
        kReduce(places[vertices[i]], number);
      }
    } else {
      for (const uint32_t vertex : vertices) kReduce(places[vertex], load_new<Message>(in));
    }
  }

  static uint32_t addressee(const Subgraph& subgraph, uint64_t id) {
    const uint32_t vertex = subgraph.find(id);
    if (vertex == Subgraph::kNoVertex)
      throw std::out_of_range("a message was sent to " + std::to_string(id) +
                              ", which is no vertex");
    return vertex;
  }
};

}  // namespace bsp::detail::graph
