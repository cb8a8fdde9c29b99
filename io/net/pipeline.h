// A connection is a pipeline of small stages: socket, framing, authentication, ring, shared
// buffers, protobuf, handler. Reads travel towards the handler, and writes towards the socket. No
// stage touches libuv.
#pragma once

#include <stdexcept>
#include <string_view>

#include "io/net/link.h"

namespace bsp::io {

// The peer has broken the protocol, and is dropped.
class ProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A stage that has frames of its own ends every header with a byte that tells them apart.
template <class Tag>
Tag take_tag(std::string_view& header) {
  if (header.empty()) throw ProtocolError("a header has no tag");
  const auto tag = static_cast<Tag>(header.back());
  header.remove_suffix(1);
  return tag;
}

class Stage {
 public:
  virtual ~Stage() = default;

  // The stages nearer the socket are ready.
  virtual void opened() { next_->opened(); }
  virtual void read(std::string_view header, const Payload& payload) {
    next_->read(header, payload);
  }
  virtual void write(std::string_view header, const Payload& payload) {
    previous_->write(header, payload);
  }

  // Returns `next`, so that calls chain.
  Stage& then(Stage& next) {
    next_ = &next;
    next.previous_ = this;
    return next;
  }

 private:
  Stage* previous_ = nullptr;
  Stage* next_ = nullptr;
};

}  // namespace bsp::io
