// A connection is a pipeline of small stages: socket, framing, authentication, lending, protobuf,
// handler. Reads travel towards the handler, and writes towards the socket. No stage touches libuv.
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

class Stage {
 public:
  virtual ~Stage() = default;

  // The stages nearer the socket are ready.
  virtual void opened() { next_->opened(); }
  virtual void read(std::string_view header, std::string_view payload) {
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
