#include "deploy/backends/pool/channel.h"

#include <fmt/core.h>

namespace bsp::deploy::pool {

Channel::Channel(io::Loop& loop, std::unique_ptr<io::Link> link, Duration timeout,
                 Handlers handlers)
    : handlers_(std::move(handlers)),
      link_(std::move(link)),
      silence_(loop, timeout,
               [this, timeout] { close(fmt::format("was silent for {} s", to_seconds(timeout))); }),
      heartbeat_(loop.timer([this] {
        heartbeat_->start(interval_);
        send({});
      })) {
  const auto on_message = [this, take = handlers_.message](const proto::Message&,
                                                           const io::Payload& payload) {
    silence_.feed();
    wire::PoolMessage message;
    if (!message.ParseFromArray((*payload).data(), static_cast<int>(payload.size())))
      return close("sent something that is no message");
    if (message.kind() != wire::PoolMessage::BEAT) take(message);
  };
  const auto on_closed = [this](io::Closure closure) {
    close(closure == io::Closure::kByPeer ? "hung up" : "could not be reached");
  };
  link_->set_handlers({on_message, on_closed, [this] { backlog_ = 0; }});
}

std::unique_ptr<Channel> Channel::dial(io::UvLoop& loop, const Registry& registry,
                                       const wire::Registration& agent, Duration timeout,
                                       Handlers handlers) {
  proto::Address address;
  address.set_host(agent.address());
  address.set_port(agent.port());
  io::TcpNetwork network(loop, {registry.link_key(agent.id())});
  return std::make_unique<Channel>(loop, network.connect(address), timeout, std::move(handlers));
}

void Channel::send_heartbeats_every(Duration interval) {
  interval_ = interval;
  heartbeat_->start(interval);
}

void Channel::send(const wire::PoolMessage& message) {
  proto::Message envelope;
  envelope.mutable_heartbeat();
  const io::Payload payload = io::Payload::of(message.SerializeAsString());
  link_->send(envelope, payload);
  if (link_->congested()) backlog_ += payload.size();
}

void Channel::close(const std::string& cause) {
  if (const auto closed = std::exchange(handlers_.closed, nullptr)) closed(cause);
}

wire::PoolMessage message_of(wire::PoolMessage::Kind kind, uint64_t reservation, int64_t number,
                             std::string_view bytes) {
  wire::PoolMessage message;
  message.set_kind(kind);
  message.set_reservation(reservation);
  message.set_number(number);
  message.set_bytes(bytes.data(), bytes.size());
  return message;
}

}  // namespace bsp::deploy::pool
