#pragma once

namespace bsp {

// What a vertex program asks for (see graph.h).
struct GraphTraits {
  // Edges have weights, if the input has a column for them.
  bool weighted = false;
  // Every edge leads both ways, even without --undirected.
  bool undirected = false;
  // The app takes --source, and round 0 is for that vertex alone.
  bool from_source = false;
  // For programs whose values only fall, and whose Message is a Min<Value>. Values start as the
  // greatest, and but for round 0 a vertex is called only with a message that is less than its
  // value. Within a partition, messages arrive in the same round, the least first, so that a long
  // path need not take a round for each edge. Great messages may be held back for
  // some rounds. Negative weights are refused.
  bool least_first = false;
  // Edges have weights only if --columns names three columns. Negative ones are refused.
  bool weighted_if_named = false;
  // Ids may be text. Vertex::id() is then the place of a name among all, in the order of their
  // bytes.
  bool text_ids = false;
  // Every Value is the id of a vertex, and so is written as its name if ids are text.
  bool value_is_id = false;
};

}  // namespace bsp
