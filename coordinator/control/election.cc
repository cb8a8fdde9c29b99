#include "coordinator/control/election.h"

#include <fmt/core.h>

namespace bsp::coord {
namespace {

// A standby reads the pulse at most this often, however fast commits come.
constexpr Duration kPulseReadInterval = 40ms;

// Watches one leader, and wakes the election if it seems dead.
class LeaderWatch {
 public:
  LeaderWatch(Membership& membership, const Leadership& leader, Signal& wake)
      : membership_(membership),
        leader_(leader),
        wake_(wake),
        redial_(membership.env().control.loop.timer([this] { dial(); })),
        silence_(await_silence(), [this](const std::exception_ptr&) { wake_.notify(); }) {
    dial();
  }

  bool hung_up() const { return hung_up_; }
  // The pulse's version, if it has not changed for --peer-timeout.
  std::optional<int32_t> stalled_pulse() const { return stalled_pulse_; }

 private:
  // Nothing is sent after the greeting, so the link cannot time out during a network fault.
  void dial() {
    link_ = membership_.env().control.network.connect(leader_.record.control());
    link_->set_handlers(
        {.message = [this](const proto::Message&, const io::Payload&) { welcomed_ = true; },
         .closed = [this](io::Closure closure) { on_closed(closure); }});
    link_->send(membership_.hello(leader_.epoch));
  }

  void on_closed(io::Closure closure) {
    // From another host, a refusal may be a firewall's.
    const bool on_this_host = leader_.record.holder().host() == membership_.env().member.host();
    hung_up_ = (closure == io::Closure::kByPeer && welcomed_) ||
               (closure == io::Closure::kRefused && on_this_host);
    if (hung_up_) return wake_.notify();
    welcomed_ = false;
    redial_->start(redials_++ == 0 ? Duration() : membership_.heartbeat_interval());
  }

  Task<> await_silence() {
    io::Loop& loop = membership_.env().control.loop;
    const Duration limit = membership_.peer_timeout();
    for (bool had_grace = false;;) {
      Signal changed(loop);
      const Reply before = co_await membership_.znodes().get("pulse", &changed);
      const Time since = loop.now();
      const bool beat = co_await changed.wait_for(limit);
      if (beat) {
        had_grace = false;
        co_await sleep(loop, kPulseReadInterval);
        continue;
      }
      const Reply after = co_await membership_.znodes().get("pulse");
      if (after.version != before.version) continue;
      // If ZooKeeper or this machine has stalled, then so has the leader: give it another turn.
      if (loop.now() - since > limit + limit / 8 && !std::exchange(had_grace, true)) continue;
      stalled_pulse_ = after.version;
      wake_.notify();
      co_return;
    }
  }

  Membership& membership_;
  const Leadership& leader_;
  Signal& wake_;
  std::unique_ptr<io::Link> link_;
  std::unique_ptr<io::Timer> redial_;
  int redials_ = 0;
  bool welcomed_ = false;
  bool hung_up_ = false;
  std::optional<int32_t> stalled_pulse_;
  Fiber silence_;
};

std::vector<Op> ops_to_take_over(const Leadership& old, const proto::Member& member,
                                 const proto::Address& control, int32_t pulse_version,
                                 const std::string& reason) {
  proto::LeaderRecord record;
  record.set_state(proto::LeaderRecord::HELD);
  *record.mutable_holder() = member;
  *record.mutable_control() = control;
  record.set_failovers(old.record.failovers() +
                       (old.record.state() == proto::LeaderRecord::HELD ? 1 : 0));
  record.set_reason(reason);
  proto::Pulse pulse;
  pulse.set_epoch((old.epoch + 1).value());
  return ops(Op::set("leader", record.SerializeAsString(), old.epoch.value()),
             Op::set("pulse", pulse.SerializeAsString(), pulse_version));
}

}  // namespace

Task<Leadership> win_election(Membership& membership, proto::Address control, Epoch last_epoch) {
  const proto::Member& member = membership.env().member;
  for (;;) {
    Signal wake(membership.env().control.loop);
    const Reply node = co_await membership.znodes().get("leader", &wake);
    const Leadership current{Epoch(node.version), parse<proto::LeaderRecord>(node.data)};
    const bool held = current.record.state() == proto::LeaderRecord::HELD;
    const bool ours = held && current.record.holder().id() == member.id();
    // This read tells whether our attempt to take over has succeeded, even if its reply was lost.
    if (ours && current.epoch > last_epoch) co_return current;
    if (ours || !node.ok() || current.record.state() == proto::LeaderRecord::CLOSED) {
      co_await wake.wait();
      continue;
    }
    int32_t pulse_version = Op::kAnyVersion;
    std::string reason = "there was no leader";
    if (held) {
      LeaderWatch watch(membership, current, wake);
      co_await wake.wait();
      if (!watch.hung_up() && !watch.stalled_pulse()) continue;
      if (!watch.hung_up()) pulse_version = *watch.stalled_pulse();
      reason = fmt::format("master {} {}", current.record.holder().pid(),
                           watch.hung_up() ? "hung up"
                                           : fmt::format("was silent for {} s",
                                                         to_seconds(membership.peer_timeout())));
    }
    co_await membership.znodes().write_with_retry(
        ops_to_take_over(current, member, control, pulse_version, reason));
  }
}

}  // namespace bsp::coord
