#include "coordinator/protocol/worker/worker_session.h"

namespace bsp::coord {
namespace {

constexpr Duration kUsageInterval = 5ms;
// With more results than this in one interval, steps are so short that they would feel the reports.
constexpr uint32_t kManyMessages = 8;
constexpr Duration kUsageIntervalAmongMany = 50ms;

}  // namespace

void WorkerSession::connect(Epoch epoch, WorkerId id) {
  is_connected_ = true;
  epoch_ = epoch;
  id_ = id;
  newest_opened_.reset();
}

bool WorkerSession::accept_open(const proto::Message& message) {
  const proto::Round& round = message.round();
  if (message.open().has_session() && (!is_connected_ || Epoch(round.epoch()) != epoch_ ||
                                       WorkerId(message.open().session()) != id_))
    return false;
  const std::tuple order(round.generation(), round.step(), round.attempt());
  if (order <= newest_opened_) return false;
  newest_opened_ = order;
  return true;
}

void WorkerSession::add_timings(const std::vector<std::pair<uint32_t, Duration>>& timings,
                                Time now) {
  recent_time_ = now;
  for (const auto& [partition, time] : timings) {
    unreported_timings_.add_timed(partition);
    unreported_timings_.add_timed_us(time.count());
  }
}

void WorkerSession::add_usage_if_due() {
  const Time about_now = recent_time_ ? *recent_time_ : context_.actions.now();
  recent_time_.reset();
  // The leader paces the checkpoints of stateful partitions by these reports.
  const bool can_wait = ++messages_since_usage_ > kManyMessages && !context_.shape.is_stateful &&
                        out_.has_result() && context_.round.phase() == proto::COMPUTE;
  const Duration interval = can_wait ? kUsageIntervalAmongMany : kUsageInterval;
  if (usage_sent_at_ && about_now - *usage_sent_at_ < interval) return;
  usage_sent_at_ = context_.actions.now();
  proto::Usage& usage = *out_.mutable_usage() = context_.app.take_usage();
  usage.mutable_counters()->Swap(&unreported_timings_);
  activity_timer_.read(*usage_sent_at_, *usage.mutable_counters());
  is_timing_due_ = true;
  messages_since_usage_ = 0;
}

}  // namespace bsp::coord
