#pragma once

#include <functional>
#include <list>
#include <memory>

#include "deploy/job/supervisor.h"
#include "io/uv/tcp_network.h"

namespace bsp::deploy {

// The masters and workers that a cluster has started, under their supervisor. The steward knows
// them only by the links on which they report: see steward_link.h.
class MemberLinks final : ProcessControl {
 public:
  using OnEvent = std::function<void(const coord::Event& event, std::string_view line)>;

  MemberLinks(io::UvLoop& loop, io::TcpOptions options, Supervisor::Hooks hooks, OnEvent on_event);

  Supervisor& supervisor() { return supervisor_; }
  const proto::Address& address() const { return address_; }

 private:
  struct Member {
    std::unique_ptr<io::Link> link;
    InstanceId id = 0;  // 0 until it has said HELLO.
  };
  using MemberAt = std::list<Member>::iterator;

  // The cluster starts processes, and chooses their machines.
  void start(InstanceId, Role, uint32_t, bool) override;
  bool avoid_machine(const Outcome&) override { return false; }
  // Both are only for masters, and then hold for those that come later too.
  void stop(InstanceId id) override;
  void kill(InstanceId id) override { stop(id); }

  void accept(std::unique_ptr<io::Link> link);
  void on_hello(Member& member, const proto::Member& identity);
  void on_events(MemberAt member, std::string_view lines);
  void hang_up(MemberAt member);

  OnEvent on_event_;
  Supervisor supervisor_;
  io::TcpNetwork network_;
  proto::Address address_;
  std::list<Member> members_;
  bool stops_masters_ = false;
};

}  // namespace bsp::deploy
