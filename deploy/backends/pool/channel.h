#pragma once

#include <functional>
#include <memory>
#include <string>

#include "deploy/backends/pool/registry.h"
#include "io/base/watchdog.h"

namespace bsp::deploy::pool {

// A link between a launcher and an agent, on which silence counts as death.
class Channel {
 public:
  // Both may destroy the channel.
  struct Handlers {
    std::function<void(const wire::PoolMessage&)> message;
    // "hung up", "was silent for 3 s".
    std::function<void(const std::string& cause)> closed;
  };

  // `timeout` is the longest silence of the peer.
  Channel(io::Loop& loop, std::unique_ptr<io::Link> link, Duration timeout, Handlers handlers);
  static std::unique_ptr<Channel> dial(io::UvLoop& loop, const Registry& registry,
                                       const wire::Registration& agent, Duration timeout,
                                       Handlers handlers);

  void send_heartbeats_every(Duration interval);
  void send(const wire::PoolMessage& message);
  // What has been sent since the peer last kept up.
  size_t backlog() const { return backlog_; }

 private:
  void close(const std::string& cause);

  Handlers handlers_;
  std::unique_ptr<io::Link> link_;
  io::Watchdog silence_;
  std::unique_ptr<io::Timer> heartbeat_;
  Duration interval_{};
  size_t backlog_ = 0;
};

wire::PoolMessage message_of(wire::PoolMessage::Kind kind, uint64_t reservation = 0,
                             int64_t number = 0, std::string_view bytes = {});

}  // namespace bsp::deploy::pool
