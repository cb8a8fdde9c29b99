// Connections as the coordinator sees them. The simulator implements these too.
#pragma once

#include <functional>
#include <memory>

#include "io/base/loop.h"
#include "io/base/payload.h"
#include "proto/wire.pb.h"

namespace bsp::io {

enum class Closure {
  kByPeer,   // Its process has ended, or has hung up.
  kRefused,  // Nothing listens there.
  kBroken,   // Anything else, which says nothing about the peer.
};

struct LinkHandlers {
  // The message lasts only for the call, and so does the payload unless it converts to true.
  std::function<void(const proto::Message&, const Payload& payload)> message;
  std::function<void(Closure)> closed;
  Callback drained;  // Optional: congested() has become false.
};

// An authenticated, ordered stream of messages. Destroying it closes it, and is allowed in its
// handlers. No handler is ever called from within send().
class Link {
 public:
  virtual ~Link() = default;
  virtual void set_handlers(LinkHandlers handlers) = 0;
  virtual void send(const proto::Message& message, const Payload& payload = nullptr) = 0;
  // Earlier sends still wait for the peer to read them.
  virtual bool congested() const = 0;
};

// The links of one loop.
class Network {
 public:
  using Acceptor = std::function<void(std::unique_ptr<Link>)>;

  virtual ~Network() = default;
  // Only peers that have shown the job's key reach `accept`.
  virtual proto::Address listen(Acceptor accept) = 0;
  // The link takes messages at once, and delivers them when it is up.
  virtual std::unique_ptr<Link> connect(const proto::Address& address) = 0;
};

}  // namespace bsp::io
