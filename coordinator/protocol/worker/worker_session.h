#pragma once

#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "coordinator/protocol/worker/activity_timer.h"
#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

// A worker's connection to one leader. It knows which OPEN is the newest, and it adds a report of
// the worker's usage to a message every few milliseconds.
class WorkerSession {
 public:
  WorkerSession(const WorkerContext& context, const ActivityTimer& activity_timer)
      : context_(context), activity_timer_(activity_timer) {}

  void connect(Epoch epoch, WorkerId id);
  void disconnect() { is_connected_ = false; }
  bool is_connected() const { return is_connected_; }
  // False for one that another worker has passed on too late, or to an earlier session, and for the
  // second copy of one.
  bool accept_open(const proto::Message& message);

  // Starts the next message to the leader, in the open round.
  template <class Body>
  Body& compose(Body* (proto::Message::*kind)()) {
    Body& body = coord::compose(out_, context_.round, kind);
    if (is_connected_) add_usage_if_due();
    return body;
  }
  proto::Message& message() { return out_; }
  void send() { context_.actions.send(out_, nullptr); }

  // Partitions are timed in only one round for each report, because short steps would feel it.
  bool take_timing_due() { return std::exchange(is_timing_due_, false); }
  void add_timings(const std::vector<std::pair<uint32_t, Duration>>& timings, Time now);

 private:
  void add_usage_if_due();

  const WorkerContext& context_;
  const ActivityTimer& activity_timer_;
  bool is_connected_ = false;
  Epoch epoch_;
  WorkerId id_;
  // Generation, step and attempt.
  std::optional<std::tuple<uint32_t, uint64_t, uint32_t>> newest_opened_;
  proto::Message out_;

  std::optional<Time> usage_sent_at_;
  uint32_t messages_since_usage_ = 0;
  bool is_timing_due_ = true;
  proto::Counters unreported_timings_;
  std::optional<Time> recent_time_;  // Saves the next message a reading of the clock.
};

}  // namespace bsp::coord
