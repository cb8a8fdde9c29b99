#include "coordinator/control/progress_reporter.h"

#include <algorithm>

#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {

ProgressReporter::ProgressReporter(Env& env, LeaderLoop& leader_loop, const Heartbeats& heartbeats,
                                   Duration job_age)
    : env_(env),
      leader_loop_(leader_loop),
      heartbeats_(heartbeats),
      job_started_(env.control.loop.now() - job_age),
      timer_(env.control.loop.timer([this] { tick(); })) {}

void ProgressReporter::tick() {
  timer_->start(interval());
  const Time now = env_.control.loop.now();
  if (asked_at_) {
    proto::JobStatus status = newest_;
    if (status.step() < env_.step) {
      status.set_step(env_.step);
      status.set_phase(proto::JobStatus::STEPPING);
    }
    status.set_wait(proto::JobStatus::MASTER);
    status.set_waited_us((now - *asked_at_).count());
    for (proto::JobStatus::Worker& worker : *status.mutable_workers()) worker.clear_owes();
    return report(std::move(status));
  }
  asked_at_ = now;
  const auto on_answer = io::relay(env_.control.loop, lifetime_, [this](proto::JobStatus status) {
    asked_at_.reset();
    report(std::move(status));
  });
  leader_loop_.post([on_answer](Leader& leader) { on_answer(leader.status()); });
}

void ProgressReporter::report(proto::JobStatus status) {
  *status.mutable_leader() = env_.member;
  status.set_interval_us(interval().count());
  heartbeats_.add_counters(status);
  newest_ = status;
  const Time now = env_.control.loop.now();
  event::Sample sample = sample_of(status);
  if (commit_began_) sample.committing_seconds = to_seconds(now - *commit_began_);
  if (now < next_stored_at_) return env_.events.emit(event::Progress{std::move(sample)});
  // So the stored samples grow with the logarithm of the job's length.
  next_stored_at_ = now + (now - job_started_) * std::clamp(status.workers_size(), 16, 100) / 1600;
  sample.partition_seconds.clear();
  env_.events.emit(std::move(sample));
}

Duration ProgressReporter::interval() const {
  // Many jobs are over in a second.
  const Duration usual = env_.control.loop.now() - job_started_ < 5s ? 100ms : 250ms;
  return usual * std::max<int64_t>(32, static_cast<int64_t>(heartbeats_.workers())) / 32;
}

proto::JobStatus ProgressReporter::status_for_znode() const {
  constexpr int kMaxListed = 256;
  proto::JobStatus status = newest_;
  if (const int excess = status.workers_size() - kMaxListed; excess > 0)
    status.mutable_workers()->DeleteSubrange(kMaxListed, excess);
  return status;
}

}  // namespace bsp::coord
