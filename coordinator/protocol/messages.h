#pragma once

#include <string_view>

#include "proto/wire.pb.h"

namespace bsp::coord {

inline bool same_round(const proto::Round& a, const proto::Round& b) {
  return a.epoch() == b.epoch() && a.step() == b.step() && a.attempt() == b.attempt() &&
         a.phase() == b.phase() && a.generation() == b.generation();
}

// Makes `message` an empty one of this round and kind, such as &Message::mutable_open. If it was of
// that kind before, it keeps its memory, so an ordinary step allocates nothing.
template <class Body>
Body& compose(proto::Message& message, const proto::Round& round, Body* (proto::Message::*kind)()) {
  *message.mutable_round() = round;
  message.clear_usage();
  Body& body = *(message.*kind)();
  body.Clear();
  return body;
}

// Whether it is of a kind that one worker may send to another.
bool is_between_workers(const proto::Message& message);
// For traces. `kind` is a proto::Message::KindCase.
std::string_view message_name(uint32_t kind);

}  // namespace bsp::coord
