#include "deploy/backends/cluster/member_links.h"

#include <algorithm>

#include "deploy/job/line_buffer.h"

namespace bsp::deploy {
namespace {

void send(io::Link& link, proto::Message::Kind kind) {
  proto::Message message;
  message.set_kind(kind);
  link.send(message);
}

}  // namespace

MemberLinks::MemberLinks(io::UvLoop& loop, io::TcpOptions options, Hooks hooks)
    : hooks_(std::move(hooks)),
      network_(loop, std::move(options)),
      address_(network_.listen([this](auto link) { admit(std::move(link)); })) {}

uint32_t MemberLinks::count(proto::Member::Role role) const {
  return std::ranges::count_if(connections_, [role](const Connection& connection) {
    return connection.member && connection.member->role() == role;
  });
}

void MemberLinks::stop_masters() {
  stopping_ = true;
  for (Connection& connection : connections_) stop_if_master(connection);
}

void MemberLinks::stop_if_master(Connection& connection) const {
  if (stopping_ && connection.member && connection.member->role() == proto::Member::MASTER)
    send(*connection.link, proto::Message::HEARTBEAT);
}

void MemberLinks::admit(std::unique_ptr<io::Link> link) {
  const auto connection = connections_.insert(connections_.end(), Connection{std::move(link)});
  const auto on_message = [this, connection](const proto::Message& message,
                                             const io::Payload& lines) {
    if (message.kind() != proto::Message::HELLO) return hear(connection, *lines);
    connection->member = message.hello().member();
    send(*connection->link, proto::Message::WELCOME);
    stop_if_master(*connection);
  };
  connection->link->set_handlers(
      {on_message, [this, connection](io::Closure) { dismiss(connection, std::nullopt); }});
}

void MemberLinks::hear(Seat connection, std::string_view lines) {
  std::optional<event::Exiting> last_words;
  LineBuffer().add(lines, [&](std::string_view line) {
    const auto event = coord::Event::parse(line);
    if (!event) return;
    if (event->is<event::Over>()) {
      connection->saw_outcome = true;
    } else if (const auto* exiting = event->as<event::Exiting>()) {
      last_words = *exiting;
    } else {
      hooks_.heard(*event, line);
    }
  });
  if (last_words) dismiss(connection, last_words);
}

void MemberLinks::dismiss(Seat connection, const std::optional<event::Exiting>& last_words) {
  const Connection gone = std::move(*connection);
  connections_.erase(connection);
  if (gone.member && !gone.saw_outcome && !stopping_) hooks_.lost(*gone.member, last_words);
  hooks_.left();
}

}  // namespace bsp::deploy
