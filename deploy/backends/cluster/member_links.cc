#include "deploy/backends/cluster/member_links.h"

#include <stdexcept>

#include "deploy/job/line_buffer.h"

namespace bsp::deploy {
namespace {

template <class Body>
void send(io::Link& link, Body* (proto::Message::*kind)()) {
  proto::Message message;
  (message.*kind)();
  link.send(message);
}

}  // namespace

MemberLinks::MemberLinks(io::UvLoop& loop, io::TcpOptions options, Supervisor::Hooks hooks,
                         OnEvent on_event)
    : on_event_(std::move(on_event)),
      // No heartbeats come over these links, so the timeout is never used.
      supervisor_(loop, *this, /*peer_timeout=*/{}, std::move(hooks)),
      network_(loop, std::move(options)),
      address_(network_.listen([this](auto link) { accept(std::move(link)); })) {}

void MemberLinks::start(InstanceId, Role, uint32_t, bool) {
  throw std::logic_error("a steward starts no process");
}

void MemberLinks::stop(InstanceId id) {
  stops_masters_ = true;
  for (const Member& member : members_) {
    if (member.id == id) send(*member.link, &proto::Message::mutable_heartbeat);
  }
}

void MemberLinks::accept(std::unique_ptr<io::Link> link) {
  const auto member = members_.insert(members_.end(), Member{std::move(link)});
  const auto on_message = [this, member](const proto::Message& message, const io::Payload& lines) {
    if (member->id != 0) return on_events(member, *lines);
    if (message.has_hello()) on_hello(*member, message.hello().member());
  };
  member->link->set_handlers({on_message, [this, member](io::Closure) { hang_up(member); }});
}

void MemberLinks::on_hello(Member& member, const proto::Member& identity) {
  const Role role = identity.role() == proto::Member::MASTER ? Role::kMaster : Role::kWorker;
  member.id = supervisor_.adopt(role, identity.pid(), identity.host());
  send(*member.link, &proto::Message::mutable_welcome);
  if (stops_masters_ && role == Role::kMaster) stop(member.id);
}

void MemberLinks::on_events(MemberAt member, std::string_view lines) {
  bool is_exiting = false;
  LineBuffer().add(lines, [&](std::string_view line) {
    const auto event = coord::Event::parse(line);
    if (!event) return;
    supervisor_.on_event(member->id, *event);
    is_exiting |= event->is<event::Exiting>();
    if (!event->is<event::Exiting, event::Over>()) on_event_(*event, line);
  });
  if (is_exiting) hang_up(member);
}

void MemberLinks::hang_up(MemberAt member) {
  const Member gone = std::move(*member);
  members_.erase(member);
  if (gone.id != 0) supervisor_.on_exit(gone.id, /*wait_status=*/std::nullopt);
}

}  // namespace bsp::deploy
