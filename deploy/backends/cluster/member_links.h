#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "deploy/job/job_request.h"
#include "io/uv/tcp_network.h"

namespace bsp::deploy {

// The steward's end of the links on which masters and workers report. See steward_link.h.
class MemberLinks {
 public:
  struct Hooks {
    std::function<void(const coord::Event& event, std::string_view line)> heard;
    // Not for a process that has seen the job end. `last_words` is none if it just died.
    std::function<void(const proto::Member&, const std::optional<event::Exiting>& last_words)> lost;
    io::Callback left;
  };

  MemberLinks(io::UvLoop& loop, io::TcpOptions options, Hooks hooks);

  const proto::Address& address() const { return address_; }
  uint32_t count(proto::Member::Role role) const;
  // The leader commits first. It holds for masters that come later too.
  void stop_masters();

 private:
  struct Connection {
    std::unique_ptr<io::Link> link;
    std::optional<proto::Member> member;
    bool saw_outcome = false;
  };
  using Seat = std::list<Connection>::iterator;

  void admit(std::unique_ptr<io::Link> link);
  void hear(Seat connection, std::string_view lines);
  void dismiss(Seat connection, const std::optional<event::Exiting>& last_words);
  void stop_if_master(Connection& connection) const;

  Hooks hooks_;
  io::TcpNetwork network_;
  proto::Address address_;
  std::list<Connection> connections_;
  bool stopping_ = false;
};

}  // namespace bsp::deploy
