#include "deploy/cluster/audience.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "deploy/job/line_buffer.h"

namespace bsp::deploy {
namespace {

void send(io::Link& link, proto::Message::Kind kind) {
  proto::Message message;
  message.set_kind(kind);
  link.send(message);
}

}  // namespace

Audience::Audience(io::UvLoop& loop, io::TcpOptions options, Hooks hooks)
    : hooks_(std::move(hooks)),
      network_(loop, std::move(options)),
      address_(network_.listen([this](auto link) { admit(std::move(link)); })) {}

uint32_t Audience::count(proto::Member::Role role) const {
  return std::ranges::count_if(
      guests_, [role](const Guest& guest) { return guest.member && guest.member->role() == role; });
}

void Audience::stop_masters() {
  stopping_ = true;
  for (Guest& guest : guests_) stop_if_master(guest);
}

void Audience::stop_if_master(Guest& guest) const {
  if (stopping_ && guest.member && guest.member->role() == proto::Member::MASTER)
    send(*guest.link, proto::Message::HEARTBEAT);
}

void Audience::admit(std::unique_ptr<io::Link> link) {
  const auto guest = guests_.insert(guests_.end(), Guest{std::move(link)});
  const auto on_message = [this, guest](const proto::Message& message, const io::Payload& lines) {
    if (message.kind() != proto::Message::HELLO) return hear(guest, *lines);
    guest->member = message.hello().member();
    send(*guest->link, proto::Message::WELCOME);
    stop_if_master(*guest);
  };
  guest->link->set_handlers(
      {on_message, [this, guest](io::Closure) { dismiss(guest, std::nullopt); }});
}

void Audience::hear(Seat guest, std::string_view lines) {
  std::optional<Outcome> last_words;
  LineBuffer().add(lines, [&](std::string_view line) {
    const auto event = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!event.is_object()) return;
    const std::string name = event.value("event", "");
    if (name == "over") {
      guest->saw_outcome = true;
    } else if (name == "exiting") {
      last_words = {static_cast<Status>(event.value("status", 1)), event.value("cause", "")};
    } else {
      hooks_.heard(event, line);
    }
  });
  if (last_words) dismiss(guest, last_words);
}

void Audience::dismiss(Seat guest, const std::optional<Outcome>& last_words) {
  const Guest gone = std::move(*guest);
  guests_.erase(guest);
  if (gone.member && !gone.saw_outcome && !stopping_) hooks_.lost(*gone.member, last_words);
  hooks_.left();
}

}  // namespace bsp::deploy
