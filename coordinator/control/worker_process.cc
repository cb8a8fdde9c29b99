#include "coordinator/control/worker_process.h"

#include <fmt/core.h>

#include <algorithm>
#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr Duration kFirstRedial = 5ms;
// However long --peer-timeout is, people should soon see that a worker has frozen.
constexpr Duration kLongestHeartbeatInterval = 375ms;

}  // namespace

void WorkerProcess::start_parsing(const JobSpec& job_spec, Range partitions) {
  worker_loop_.prepare(job_spec);
  worker_loop_.post([partitions](Worker& worker) { worker.claim(PartitionSet(partitions)); });
}

void WorkerProcess::stop() {
  if (!prepared_) return env_.exit({Status::kUnavailable, ""});
  worker_loop_.post([](Worker& worker) { worker.on_leave(); });
}

void WorkerProcess::report_crash(const std::string& crashed_in, io::Callback done) {
  if (leader_link_ == nullptr) return done();
  on_crash_reported_ = std::move(done);
  Message message;
  message.set_crash(crashed_in);
  leader_link_->send(message);
}

Task<> WorkerProcess::run() {
  co_await membership_.join();
  if (membership_.lacks_input_plan())
    co_await sleep(env_.control.loop, 2 * membership_.peer_timeout());
  membership_.require_input_plan();
  worker_loop_.prepare(membership_.job_spec());
  prepared_ = true;
  membership_.spawn(watch_leader());
  if (const Duration limit(membership_.spec().settings().step_timeout_us()); limit > Duration())
    membership_.spawn(watch_app_code(limit));
  if (membership_.spec().has_input_plan()) membership_.spawn(fetch_layout());
  give_up_timer_.emplace(env_.control.loop, membership_.give_up_after(), [this] {
    const proto::Address& address = leader_.record.control();
    env_.exit({Status::kUnavailable,
               fmt::format(
                   "no leader has answered for {} s{}", to_seconds(membership_.give_up_after()),
                   address.has_host()
                       ? fmt::format("; the last was at {} port {}", address.host(), address.port())
                       : "")});
  });
  for (Duration backoff = kFirstRedial;;) {
    while (leader_.record.state() != proto::LeaderRecord::HELD) co_await wake_.wait();
    const Epoch epoch = leader_.epoch;
    const bool was_welcomed = co_await follow(leader_);
    if (on_crash_reported_) co_return on_crash_reported_();
    worker_loop_.disconnect();
    backoff = was_welcomed && !data_port_unreachable_
                  ? kFirstRedial
                  : std::min(2 * backoff, membership_.heartbeat_interval());
    wake_.reset();
    if (leader_.epoch == epoch) co_await wake_.wait_for(backoff);
  }
}

Task<> WorkerProcess::watch_leader() {
  for (;;) {
    Signal changed(env_.control.loop);
    const Reply node = co_await membership_.znodes().get("leader", &changed);
    if (Epoch(node.version) > leader_.epoch) {
      leader_ = Leadership{Epoch(node.version), parse<proto::LeaderRecord>(node.data)};
      wake_.notify();
    }
    co_await changed.wait();
  }
}

Task<> WorkerProcess::fetch_layout() {
  for (;;) {
    Signal changed(env_.control.loop);
    const Reply node = co_await membership_.znodes().get("layout", &changed);
    if (!node.ok()) {
      co_await changed.wait();
      continue;
    }
    const auto layout = co_await membership_.read(parse<proto::Blob>(node.data));
    if (layout) {
      worker_loop_.post([bytes = layout->body](Worker& worker) { worker.on_layout(bytes); });
      co_return;
    }
    // A new leader finds the damage too, and agrees the layout again.
    const bool replaced = co_await changed.wait_for(2 * membership_.peer_timeout());
    if (!replaced)
      throw Error(Status::kUnavailable,
                  "cannot read the layout in " + membership_.spec().checkpoints());
  }
}

// A thread cannot be interrupted, so a call of the app that hangs ends the process. If the call
// runs on the data loop, that loop stops answering, which has the same effect.
Task<> WorkerProcess::watch_app_code(Duration limit) {
  const Duration interval = limit / 4;
  io::Watchdog watchdog(env_.control.loop, limit + interval, [this, limit] {
    env_.exit(
        {Status::kFailed,
         fmt::format("the app's code ran for longer than --step-timeout ({} s)", to_seconds(limit)),
         ErrorKind::kStepTimeout});
  });
  uint64_t watched = 0;
  const io::Lifetime lifetime;
  const auto on_answer = io::relay(env_.control.loop, lifetime, [&](uint64_t call) {
    if (std::exchange(watched, call) != call || call == 0) watchdog.feed();
  });
  for (;;) {
    worker_loop_.post([on_answer](Worker& worker) { on_answer(worker.oldest_call()); });
    co_await sleep(env_.control.loop, interval);
  }
}

// Follows that leader until it changes, hangs up or falls silent. True if it has admitted us.
Task<bool> WorkerProcess::follow(Leadership leader) {
  io::Loop& loop = env_.control.loop;
  bool welcomed = false;
  bool over = false;
  const io::Callback give_up = [&] {
    over = true;
    wake_.notify();
  };
  const io::Lifetime lifetime;
  io::Watchdog silence(loop, membership_.peer_timeout(), give_up);
  const auto on_message = [&](const Message& message, const io::Payload&) {
    silence.feed();
    if (!data_port_unreachable_) give_up_timer_->feed();
    if (!message.has_welcome()) return;
    welcomed = true;
    env_.events.emit(event::Following{leader.epoch.value(), process_of(leader.record.holder())});
    proto::Join join;
    join.set_epoch(leader.epoch.value());
    join.set_session(message.welcome().session());
    *join.mutable_member() = env_.member;
    worker_loop_.connect(message.welcome().data(), join,
                         io::relay(loop, lifetime, [this] { data_port_unreachable_ = false; }),
                         io::relay(loop, lifetime, [&](bool unreachable) {
                           data_port_unreachable_ = unreachable;
                           give_up();
                         }));
  };
  const auto link = env_.control.network.connect(leader.record.control());
  link->set_handlers({.message = on_message, .closed = [&](io::Closure) { give_up(); }});
  Message message = membership_.hello(leader.epoch);
  link->send(message);
  leader_link_ = link.get();

  const Duration interval = std::min(membership_.heartbeat_interval(), kLongestHeartbeatInterval);
  while (!over && leader_.epoch == leader.epoch) {
    const bool woken = co_await wake_.wait_for(interval);
    if (woken) continue;
    message.Clear();
    worker_loop_.read_counters(*message.mutable_heartbeat());
    message.mutable_heartbeat()->set_rss_bytes(env_.resident_bytes());
    link->send(message);
  }
  leader_link_ = nullptr;
  co_return welcomed;
}

}  // namespace bsp::coord
