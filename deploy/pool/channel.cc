#include "deploy/pool/channel.h"

#include <fmt/core.h>

namespace bsp::deploy::pool {

Channel::Channel(io::Loop& loop, std::unique_ptr<io::Link> link, Duration patience,
                 Handlers handlers)
    : handlers_(std::move(handlers)),
      link_(std::move(link)),
      silence_(
          loop, patience,
          [this, patience] { close(fmt::format("was silent for {} s", to_seconds(patience))); }),
      beat_(loop.timer([this] {
        beat_->start(interval_);
        send({});
      })) {
  const auto on_message = [this, take = handlers_.note](const proto::Message&,
                                                        const io::Payload& payload) {
    silence_.feed();
    wire::Note note;
    if (!note.ParseFromArray((*payload).data(), static_cast<int>(payload.size())))
      return close("sent something that is no message");
    if (note.kind() != wire::Note::BEAT) take(note);
  };
  const auto on_closed = [this](io::Closure closure) {
    close(closure == io::Closure::kByPeer ? "hung up" : "could not be reached");
  };
  link_->set_handlers({on_message, on_closed, [this] { backlog_ = 0; }});
}

std::unique_ptr<Channel> Channel::dial(io::UvLoop& loop, const Directory& directory,
                                       const wire::Registration& agent, Duration patience,
                                       Handlers handlers) {
  proto::Address address;
  address.set_host(agent.address());
  address.set_port(agent.port());
  io::TcpNetwork network(loop, {directory.link_key(agent.id())});
  return std::make_unique<Channel>(loop, network.connect(address), patience, std::move(handlers));
}

void Channel::beat_every(Duration interval) {
  interval_ = interval;
  beat_->start(interval);
}

void Channel::send(const wire::Note& note) {
  proto::Message envelope;
  envelope.set_kind(proto::Message::HEARTBEAT);
  const io::Payload payload = io::Payload::of(note.SerializeAsString());
  link_->send(envelope, payload);
  if (link_->congested()) backlog_ += payload.size();
}

void Channel::close(const std::string& fate) {
  if (const auto closed = std::exchange(handlers_.closed, nullptr)) closed(fate);
}

wire::Note note_of(wire::Note::Kind kind, uint64_t reservation, int64_t number,
                   std::string_view bytes) {
  wire::Note note;
  note.set_kind(kind);
  note.set_reservation(reservation);
  note.set_number(number);
  note.set_bytes(bytes.data(), bytes.size());
  return note;
}

}  // namespace bsp::deploy::pool
