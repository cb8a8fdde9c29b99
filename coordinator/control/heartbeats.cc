#include "coordinator/control/heartbeats.h"

#include <fmt/core.h>

#include <numeric>
#include <set>

namespace bsp::coord {

void Heartbeats::admit(std::unique_ptr<io::Link> link, const proto::Member& member) {
  const WorkerId id = last_id_ = last_id_ + 1;
  Peer& peer = peers_[id];
  peer.member = member;
  peer.link = std::move(link);
  const auto on_message = [this, id, &peer](const proto::Message& message, const io::Payload&) {
    if (!peer.watchdog) return;
    if (message.has_crash()) return drop(id, {.crashed_in = message.crash()});
    peer.watchdog->feed();
    peer.counters = message.heartbeat();
    recent_silences_ = 0;
    proto::Message reply;
    reply.mutable_heartbeat();
    peer.link->send(reply);
  };
  peer.link->set_handlers(
      {.message = on_message, .closed = [this, id](io::Closure) { drop(id, {}); }});
  if (member.role() == proto::Member::WORKER) {
    peer.watchdog.emplace(membership_.env().control.loop, membership_.peer_timeout(), [this, id] {
      ++recent_silences_;
      drop(id, {.cause = fmt::format("was silent for {} s", to_seconds(membership_.peer_timeout())),
                .silent = true});
    });
    ++workers_;
    recent_silences_ = 0;
    changed_.notify();
  }
  proto::Message welcome;
  welcome.mutable_welcome()->set_session(id.value());
  *welcome.mutable_welcome()->mutable_data() = data_;
  peer.link->send(welcome);
}

void Heartbeats::drop(WorkerId id, const WorkerLoss& loss) {
  const auto peer = peers_.extract(id);
  if (!peer || !peer.mapped().watchdog) return;
  --workers_;
  changed_.notify();
  on_lost_(id, loss);
}

void Heartbeats::add_counters(proto::JobStatus& status) const {
  const auto total_time = [](const proto::Counters& counters) {
    return std::reduce(counters.spent_us().begin(), counters.spent_us().end());
  };
  std::set<WorkerId> joined;
  for (const proto::JobStatus::Worker& worker : status.workers()) joined.emplace(worker.session());
  // A worker cannot join while a long call of the app blocks its data loop. It is listed anyway.
  for (const auto& [id, peer] : peers_) {
    if (peer.counters.running().empty() || joined.contains(id)) continue;
    proto::JobStatus::Worker& worker = *status.add_workers();
    worker.set_session(id.value());
    *worker.mutable_member() = peer.member;
  }
  for (proto::JobStatus::Worker& worker : *status.mutable_workers()) {
    const auto peer = peers_.find(WorkerId(worker.session()));
    if (peer == peers_.end() || !peer->second.watchdog) continue;
    proto::Counters counters = peer->second.counters;
    // While steps are short, results bring newer times than heartbeats do.
    if (total_time(worker.counters()) > total_time(counters))
      *counters.mutable_spent_us() = worker.counters().spent_us();
    *worker.mutable_counters() = std::move(counters);
    worker.set_heartbeat_age_us(peer->second.watchdog->silence().count());
  }
}

}  // namespace bsp::coord
