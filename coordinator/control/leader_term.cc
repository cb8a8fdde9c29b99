// The course of a term, and its commits. term_vigil.cc has what runs beside that, and
// term_ending.cc the end of the job.
#include "coordinator/control/leader_term.h"

#include <fmt/core.h>

#include "coordinator/control/run_admin.h"
#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {

LeaderTerm::LeaderTerm(Membership& membership, LeaderLoop& leader_loop, Leadership leadership,
                       Duration job_age, io::Callback on_open)
    : membership_(membership),
      host_(membership.host()),
      leader_loop_(leader_loop),
      leadership_(std::move(leadership)),
      job_age_(job_age),
      on_open_(std::move(on_open)),
      fence_(membership.znodes(), leadership_.epoch),
      commit_log_(membership, fence_),
      heartbeats_(membership, leader_loop.address(),
                  std::bind_front(&LeaderLoop::drop, &leader_loop)),
      reporter_(host_, leader_loop, heartbeats_, job_age),
      work_(host_.control.loop),
      ended_(host_.control.loop) {
  spawn(lead());
}

void LeaderTerm::spawn(Task<> task) {
  fibers_.emplace_back(std::move(task), [this](const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Deposed&) {
      end(End::kDeposed);
    } catch (...) {
      // Once there is a successor, it may have removed anything.
      if (end_) return;
      const Error error = to_error(thrown);
      // What has failed may be the fence itself, and then there is no way to record an outcome.
      if (fence_.is_broken()) return host_.exit(error);
      spawn(close(Failure::of(error)));
    }
  });
}

Task<LeaderTerm::End> LeaderTerm::await_end() {
  co_await ended_.wait();
  co_return *end_;
}

void LeaderTerm::end(End end) {
  if (!end_) end_ = end;
  ended_.notify();
}

void LeaderTerm::stop() {
  stop_requested_ = true;
  if (!open_) return;
  const auto stopped = io::relay(host_.control.loop, lifetime_, [this] {
    leader_stopped_ = true;
    work_.notify();
  });
  leader_loop_.post([stopped](Leader& leader) { leader.on_stop(stopped); });
}

Task<> LeaderTerm::lead() {
  co_await fence_.acquire();
  spawn(beat());
  const auto unfinished = co_await commit_log_.recover_ending();
  if (unfinished) {
    const bool completed = co_await complete(*unfinished);
    if (completed) co_return;
    co_await commit_log_.drop("ending");
  }
  co_await begin_stepping();
  spawn(watch_workers());
  spawn(watch_commit_requests());
  co_await commit_log_.remove_orphans();
  co_await keep_committing();
  if (failure_) co_return co_await close(*failure_);
  if (!ending_) co_return co_await step_down(End::kStopped);
  co_await commit_log_.commit_ending(*ending_);
  if (last_step_) commit_log_.announce(*last_step_);
  const bool completed = co_await complete(*ending_);
  if (!completed)
    throw Error(Status::kUnavailable, "the staged output has vanished from " + ending_->folder());
}

Task<> LeaderTerm::begin_stepping() {
  membership_.require_input_plan();
  Recovered recovered = co_await commit_log_.recover();
  recovered.failovers = leadership_.record.failovers();
  recovered.job_age = job_age_;
  host_.step = recovered.newest ? recovered.newest->progress.step() : 0;
  host_.events.emit(event::Leader{epoch(), process_of(host_.member), host_.step.load(),
                                  leadership_.record.reason()});

  const auto to_us = [this](auto function) {
    return io::relay(host_.control.loop, lifetime_, function);
  };
  LeaderLoop::Callbacks callbacks;
  callbacks.commit = to_us([this](Snapshot snapshot) {
    snapshots_.push_back(std::move(snapshot));
    work_.notify();
  });
  callbacks.discard = to_us([this](uint64_t step) {
    damaged_step_ = step;
    work_.notify();
  });
  callbacks.publish = to_us([this](proto::Ending ending, std::optional<proto::Progress> last_step) {
    ending_ = std::move(ending);
    last_step_ = std::move(last_step);
    work_.notify();
  });
  callbacks.fail = to_us([this](Failure failure) {
    failure_ = std::move(failure);
    leader_stopped_ = true;
    work_.notify();
  });
  leader_loop_.begin_term(epoch(), std::move(recovered), std::move(callbacks));

  const io::Callback open = to_us([this] {
    open_ = true;
    on_open_();
    reporter_.start();
    if (stop_requested_) stop();
  });
  leader_loop_.post([open](Leader&) { open(); });
}

// Until the output is staged, or the leader loop has stopped.
Task<> LeaderTerm::keep_committing() {
  io::Loop& loop = host_.control.loop;
  while (!snapshots_.empty() || !(ending_ || leader_stopped_)) {
    if (snapshots_.empty()) {
      if (damaged_step_) {
        co_await fall_back();
      } else {
        co_await work_.wait();
      }
      continue;
    }
    const Time began = loop.now();
    const uint64_t step = snapshots_.front().progress.step();
    reporter_.set_commit_began(began);
    const CommitLog::Cost cost = co_await commit_log_.commit(std::move(snapshots_.front()));
    reporter_.set_commit_began(std::nullopt);
    snapshots_.pop_front();
    leader_loop_.post([step, cost](Leader& leader) { leader.on_committed(step, cost.busy); });

    // A commit that cannot wait comes unasked, and cuts the pause short.
    if (!snapshots_.empty() || damaged_step_ || ending_ || leader_stopped_) continue;
    work_.reset();
    const bool cut_short = co_await work_.wait_for(began + cost.interval - loop.now());
    if (!cut_short) leader_loop_.post([](Leader& leader) { leader.on_commit_log_ready(); });
  }
}

Task<> LeaderTerm::fall_back() {
  const std::string name = fmt::format("steps/{}", *std::exchange(damaged_step_, std::nullopt));
  co_await commit_log_.drop_damaged(name);
  const Recovered recovered = co_await commit_log_.recover();
  leader_loop_.post([newest = recovered.newest](Leader& leader) {
    leader.on_commit_discarded(newest);
    leader.on_commit_log_ready();
  });
}

Task<> LeaderTerm::watch_commit_requests() {
  for (;;) {
    Signal changed(host_.control.loop);
    const Reply request = co_await membership_.znodes().get(kCommitRequest, &changed);
    if (request.ok()) {
      Signal granted(host_.control.loop);
      const io::Lifetime lifetime;
      const io::Callback grant =
          io::relay(host_.control.loop, lifetime, [&granted] { granted.notify(); });
      leader_loop_.post([grant](Leader& leader) { leader.on_commit_requested(grant); });
      co_await granted.wait();
      const auto remove = ops(Op::remove(kCommitRequest));
      co_await membership_.znodes().write_with_retry(remove);
    }
    co_await changed.wait();
  }
}

Task<> LeaderTerm::step_down(End why) {
  proto::LeaderRecord vacant;
  vacant.set_failovers(leadership_.record.failovers() + (why == End::kResigned ? 1 : 0));
  const auto vacate = ops(Op::set("leader", vacant.SerializeAsString()));
  co_await fence_.write(vacate);
  end(why);
}

}  // namespace bsp::coord
